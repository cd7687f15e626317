"""The time that `imcat train` takes, and whether the model's explanations follow its tags.

For each of a user's top 20 items, take the intent with the largest contribution in /explain. It agrees if its
cluster holds most of the TF-IDF weight of the tags that the item shares with the user's history. Chance is
what the two marginal distributions alone would give.
"""

import math
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import httpx

from bench.harness import IMCAT, arguments, imcat, import_split, listening, print_header, print_row
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.table import Table


class Agreement(NamedTuple):
    rate: float
    chance: float
    cluster_shares: list[float]


def measure_agreement(client: httpx.Client, split: Path, users: int) -> Agreement:
    """Tags, weights and histories come from the split's files; clusters and reasons from the service."""

    def get(path: str, **params: object) -> dict:
        return client.get(path, params=params).raise_for_status().json()

    tags = {id_: item.tags for id_, item in read_catalogue([ItemFile(Table(split / "tags.csv.gz"))]).items()}
    frequency = Counter(tag for names in tags.values() for tag in names)
    tags_liked: dict[str, set[str]] = {}
    for row in InteractionFile(Table(split / "train.csv.gz")):
        tags_liked.setdefault(row.user, set()).update(tags.get(row.item, ()))
    clusters = [get(f"/intents/{intent['intent']}")["tags"] for intent in get("/intents")["intents"]]
    cluster_of = {tag: number for number, names in enumerate(clusters) for tag in names}

    pairs = []
    for user in random.Random(0).sample(sorted(tags_liked), min(users, len(tags_liked))):
        for entry in get("/recommend", user=user, n=20)["items"]:
            weights: Counter[int] = Counter()
            for tag in sorted(tags.get(entry["item"], set()) & tags_liked[user]):
                weights[cluster_of[tag]] += math.log(len(tags) / frequency[tag])
            if weights:
                reasons = get("/explain", user=user, item=entry["item"])["intents"]
                given = max(reasons, key=lambda reason: reason["contribution"])["intent"]
                pairs.append((given, weights.most_common(1)[0][0]))
    given, expected = (Counter(column) for column in zip(*pairs, strict=True))
    return Agreement(
        sum(a == b for a, b in pairs) / len(pairs),
        sum(given[intent] * expected[intent] for intent in given) / len(pairs) ** 2,
        [len(names) / len(cluster_of) for names in clusters],
    )


def main() -> None:
    parser = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"])
    options, passed_on = parser.parse_known_args()
    print_header("Split", "`imcat train`", "Agreement", "Chance", "Smallest and largest cluster")
    for name in options.splits:
        split = options.data / "splits" / name
        with tempfile.TemporaryDirectory() as home:
            import_split(split, Path(home))
            started = time.perf_counter()
            imcat("train", "--home", home, *passed_on)
            seconds = time.perf_counter() - started
            with (
                listening([IMCAT, "serve", "--home", home]) as port,
                httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
            ):
                rate, chance, shares = measure_agreement(client, split, users=500)
        sizes = f"{min(shares):.0%}, {max(shares):.0%}"
        print_row(name, f"{seconds:.0f} s", f"{rate:.2f}", f"{chance:.2f}", sizes)


if __name__ == "__main__":
    main()
