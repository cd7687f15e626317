"""The time of an import and an export, and the median time of one lone, uncached request to each route."""

import csv
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from http.client import HTTPConnection
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

from bench.harness import IMCAT, arguments, imcat, import_split, listening, print_header, print_row
from bench.matrices import read_pairs

REQUESTS = 200
TURN = 50
PLAIN = "`GET /recommend/{user}`"
Request = Callable[[str, int], tuple[str, str] | tuple[str, str, object]]
"""From a user for whom nothing is cached, and the request's number."""


def send(connection: HTTPConnection, method: str, path: str, body: object = None) -> tuple[float, Any]:
    payload = None if body is None else json.dumps(body).encode()
    started = time.perf_counter()
    connection.request(method, path, payload)
    answer = connection.getresponse()
    content, seconds = answer.read(), time.perf_counter() - started
    assert answer.status < 300, content
    return 1000 * seconds, json.loads(content) if answer.getheader(
        "content-type"
    ) == "application/json" else None


def seconds(*words: object) -> float:
    started = time.perf_counter()
    imcat(*words)
    return time.perf_counter() - started


def timed(*words: object) -> str:
    return f"{seconds(*words):.1f} s"


def requests(items: list[str], tags: list[str], cursor: Callable[[str], str]) -> dict[str, Request]:
    """`items` and `tags` are the most used first. Lists have 20 items, and each rule's value varies."""

    def listed(rule: Callable[[int], str]) -> Request:
        return lambda user, n: ("GET", f"/recommend/{user}?n=20&{rule(n)}")

    def fields(n: int) -> dict[str, object]:
        return {
            "title": "A new item",
            "tags": tags[n % 50 :][:10],
            "attributes": {"brand": "new", "price": n},
        }

    return {
        PLAIN: lambda user, _: ("GET", f"/recommend/{user}?n=20"),
        "with `intent`": listed(lambda n: f"intent={n % 8}"),
        "with a common `tag`": listed(lambda n: f"tag={quote(tags[n % 10])}"),
        "with a rare `tag`": listed(lambda n: f"tag={quote(tags[-1 - n % 50])}"),
        "with `where`": listed(lambda n: f"where=price%3C{n + 1}"),
        "with 50 of `exclude`": listed(lambda n: "&".join(f"exclude={item}" for item in items[n : n + 50])),
        "with `max_per`": listed(lambda _: "max_per=brand:2"),
        "with `diversity`": listed(lambda _: "diversity=0.5"),
        "with `allow_seen`": listed(lambda _: "allow_seen=true"),
        "with a `cursor` past 980 items": lambda user, _: (
            "GET",
            f"/recommend/{user}?n=20&cursor={cursor(user)}",
        ),
        "with `n=1000`": lambda user, _: ("GET", f"/recommend/{user}?n=1000"),
        "`POST /recommend`, 20 items": lambda _, n: (
            "POST",
            "/recommend?n=20",
            {"history": items[n : n + 20]},
        ),
        "`POST /recommend`, 3 tags": lambda _, n: (
            "POST",
            "/recommend?n=20",
            {"liked_tags": tags[n % 50 :][:3]},
        ),
        "`GET /similar/{item}`": lambda _, n: ("GET", f"/similar/{items[n]}?n=20"),
        "the same, with `intent`": lambda _, n: ("GET", f"/similar/{items[n]}?n=20&intent={n % 8}"),
        "`GET /popular`, with a `tag`": lambda _, n: (
            "GET",
            f"/popular?n=20&tag={quote(tags[n % 50])}&exclude={n}",
        ),
        "`GET /trending`": lambda *_: ("GET", "/trending?n=20"),
        "`GET /rows/{user}`": lambda user, _: ("GET", f"/rows/{user}"),
        "`POST /rows`, 20 items": lambda _, n: ("POST", "/rows", {"history": items[n : n + 20]}),
        "`GET /explain`, an item": lambda user, n: ("GET", f"/explain?user={user}&item={items[n]}"),
        "`GET /explain`, a user": lambda user, _: ("GET", f"/explain?user={user}"),
        "`GET /intents`": lambda *_: ("GET", "/intents"),
        "`GET /items/{item}`": lambda _, n: ("GET", f"/items/{items[n]}"),
        "`GET /items`, 100": lambda *_: ("GET", "/items"),
        "`GET /items`, a search that reads every title": lambda _, n: ("GET", f"/items?q=none+{n}"),
        "`GET /users`, a search": lambda _, n: ("GET", f"/users?q=copy-{n}"),
        "`GET /traffic`": lambda *_: ("GET", "/traffic"),
        "`GET /users/{user}`": lambda user, _: ("GET", f"/users/{user}"),
        "`POST /interactions`, one": lambda user, n: (
            "POST",
            "/interactions",
            {"user": user, "item": f"new-{n}"},
        ),
        "`PUT /items/{item}`": lambda _, n: ("PUT", f"/items/new-{n}", fields(n)),
        "`PATCH /items/{item}`": lambda _, n: ("PATCH", f"/items/new-{n}", {"attributes": {"price": 0.5}}),
        "`POST /items`, 20": lambda _, n: (
            "POST",
            "/items",
            [{"item": i, "title": f"{n}"} for i in items[:20]],
        ),
        "`DELETE /items/{item}`": lambda _, n: ("DELETE", f"/items/new-{n}"),
        "`DELETE /users/{user}`": lambda user, _: ("DELETE", f"/users/{user}"),
    }


def time_split(split: Path, home: Path) -> dict[str, str]:
    started = time.perf_counter()
    import_split(split, home)
    figures = {"`imcat import`, likes and tags": f"{time.perf_counter() - started:.1f} s"}
    # A request costs the same however long the model has trained.
    imcat("train", "--home", home, "--set", "max_rounds=3", "--set", "tag_trust=1")
    figures["`imcat export`"] = timed("export", home / "export", "--home", home)
    likes, marks = list(read_pairs(split / "train.csv.gz")), read_pairs(split / "tags.csv.gz")
    items, tags = (
        [name for name, _ in Counter(name for _, name in pairs).most_common()] for pairs in (likes, marks)
    )
    with (home / "more.csv").open("w", newline="") as file:
        rows = [(item, f"Item {item}", f"brand {n % 30}", n * 7 % 500) for n, item in enumerate(items)]
        csv.writer(file).writerows([("item", "title", "brand", "price"), *rows])
    imcat("import", "items", home / "more.csv", "--home", home)
    histories = defaultdict(list)
    for user, item in likes:
        histories[user].append(item)

    with listening([IMCAT, "serve", "--no-retrain", "--home", home]) as port:
        connection = HTTPConnection("127.0.0.1", port)
        times = time_requests(connection, list(histories.values())[:REQUESTS], items, tags)
        connection.close()
    return figures | {name: f"{ms:.2f} ms ({ms / times[PLAIN]:.1f})" for name, ms in times.items()}


def time_requests(
    connection: HTTPConnection, histories: list[list[str]], items: list[str], tags: list[str]
) -> dict[str, float]:
    """The routes take turns, so that a slow moment weighs on all alike. Writes then have their own turns."""
    routes = requests(
        items, tags, lambda user: send(connection, "GET", f"/recommend/{user}?n=980")[1]["next"]
    )
    for n, history in enumerate(histories):
        copies = [{"user": f"copy-{n}-{k}", "item": item} for k in range(len(routes)) for item in history]
        for start in range(0, len(copies), 10_000):
            send(connection, "POST", "/interactions", copies[start : start + 10_000])
    times, turns = defaultdict(list), list(enumerate(routes.items()))
    first_write = list(routes).index("`POST /interactions`, one")
    for part in (turns[:first_write], turns[first_write:]):
        for start, (k, (name, request)) in product(range(0, len(histories), TURN), part):
            calls = [request(f"copy-{n}-{k}", n) for n in range(start, start + TURN)]
            times[name] += [send(connection, *call)[0] for call in calls]

    for n in range(20):
        batch = [{"user": f"batch-{n}-{k // 10}", "item": item} for k, item in enumerate(items[:1000])]
        times["`POST /interactions`, 1,000"].append(send(connection, "POST", "/interactions", batch)[0])
    for n in range(5):
        batch = [
            {"user": "heavy", "item": items[k % len(items) // 2], "id": f"{n}-{k}"} for k in range(10_000)
        ]
        send(connection, "POST", "/interactions", batch)
    for n in range(20):
        send(connection, "POST", "/interactions", {"user": "heavy", "item": items[0], "id": n})
        times["`/recommend`, a user with 50,000 interactions"].append(
            send(connection, "GET", "/recommend/heavy")[0]
        )
    return {name: median(values) for name, values in times.items()}


def main() -> None:
    options = arguments(__doc__, ["movielens", "citeulike-t"]).parse_args()
    columns = []
    for name in options.splits:
        with tempfile.TemporaryDirectory() as home:
            columns.append(time_split(options.data / "splits" / name, Path(home)))
    print_header("", *options.splits)
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
