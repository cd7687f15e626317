"""The time and memory that `imcat train` takes, and whether the model's explanations are true to it.

For each of a user's top 20 items, take the intent with the largest contribution in /explain. It agrees if its
cluster holds most of the TF-IDF weight of the tags that the item shares with the user's history. Chance is
what the two marginal distributions alone would give.

Then the leading intent's first `because` item is taken out of the history, and so is another like at random.
The removal test is passed if the first lowers the score more.
"""

import math
import random
import tempfile
from collections import Counter
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import httpx

from bench.harness import IMCAT, arguments, cost_of, import_split, listening, print_header, print_row
from imcat.core.files.columns import INTERACTIONS, ITEMS
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.table import Table


class Agreement(NamedTuple):
    rate: float
    chance: float
    cluster_shares: list[float]
    removal: float


def measure_agreement(client: httpx.Client, split: Path, users: int) -> Agreement:
    """Tags, weights and histories come from the split's files; clusters and reasons from the service."""

    def get(path: str, **params: object) -> dict:
        return client.get(path, params=params).raise_for_status().json()

    tags = {
        id_: entry.item.tags
        for id_, entry in read_catalogue([ItemFile(Table.at(split / "tags.csv.gz", ITEMS))]).items()
    }
    frequency = Counter(tag for names in tags.values() for tag in names)
    likes: dict[str, list[str]] = {}
    for row in InteractionFile(Table.at(split / "train.csv.gz", INTERACTIONS)):
        likes.setdefault(row.user, []).append(row.item)
    clusters = [get(f"/intents/{intent['intent']}")["tags"] for intent in get("/intents")["intents"]]
    cluster_of = {tag: number for number, names in enumerate(clusters) for tag in names}

    def score_without(user: str, gone: str, item: str) -> float:
        body = {"history": [like for like in likes[user] if like != gone], "item": item}
        return client.post("/explain", json=body).raise_for_status().json()["score"]

    pairs, removals, rng = [], [], random.Random(0)
    for user in rng.sample(sorted(likes), min(users, len(likes))):
        tags_liked = set().union(*(tags.get(item, ()) for item in likes[user]))
        for place, entry in enumerate(get("/recommend", user=user, n=20)["items"]):
            item, weights = entry["item"], Counter()
            leading = max(get("/explain", user=user, item=item)["intents"], key=itemgetter("contribution"))
            for tag in sorted(tags.get(item, set()) & tags_liked):
                weights[cluster_of[tag]] += math.log(len(tags) / frequency[tag])
            if weights:
                pairs.append((leading["intent"], weights.most_common(1)[0][0]))
            if place % 4 == 0 and len(likes[user]) > 1:
                cause = leading["because"][0]["item"]
                other = rng.choice([like for like in likes[user] if like != cause])
                removals.append(score_without(user, cause, item) < score_without(user, other, item))
    given, expected = (Counter(column) for column in zip(*pairs, strict=True))
    return Agreement(
        sum(a == b for a, b in pairs) / len(pairs),
        sum(given[intent] * expected[intent] for intent in given) / len(pairs) ** 2,
        [len(names) / len(cluster_of) for names in clusters],
        sum(removals) / len(removals),
    )


def main() -> None:
    parser = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"])
    options, passed_on = parser.parse_known_args()
    print_header(
        "Split", "`imcat train`", "Memory", "Agreement", "Chance", "Removal", "Smallest and largest cluster"
    )
    for name in options.splits:
        split = options.data / "splits" / name
        with tempfile.TemporaryDirectory() as home:
            import_split(split, Path(home))
            seconds, memory = cost_of("train", "--home", home, *passed_on)
            with (
                listening([IMCAT, "serve", "--home", home]) as port,
                httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
            ):
                rate, chance, shares, removal = measure_agreement(client, split, users=500)
        sizes = f"{min(shares):.0%}, {max(shares):.0%}"
        rates = (f"{value:.2f}" for value in (rate, chance, removal))
        print_row(name, f"{seconds:.0f} s", f"{memory / 1e9:.1f} GB", *rates, sizes)


if __name__ == "__main__":
    main()
