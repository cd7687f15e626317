"""The time of an import, and the median time of one lone, uncached request to each route."""

import json
import tempfile
import time
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median

from bench.harness import IMCAT, arguments, imcat, import_split, listening, print_header, print_row
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.table import Table

REQUESTS = 200


def milliseconds(connection: HTTPConnection, path: str, body: object = None) -> float:
    payload = None if body is None else json.dumps(body).encode()
    started = time.perf_counter()
    connection.request("GET" if body is None else "POST", path, payload)
    answer = connection.getresponse()
    content = answer.read()
    assert answer.status == 200, content
    return 1000 * (time.perf_counter() - started)


def time_split(split: Path, home: Path) -> dict[str, str]:
    started = time.perf_counter()
    import_split(split, home)
    times = {"`imcat import`, likes and tags": f"{time.perf_counter() - started:.1f} s"}
    # A request costs the same however long the model has trained.
    imcat("train", "--home", home, "--set", "max_rounds=1")
    rows = list(InteractionFile(Table(split / "train.csv.gz")))
    pairs = list(islice({row.user: row.item for row in rows}.items(), REQUESTS))
    items = [row.item for row in rows[:1000]]
    routes = {
        "`GET /recommend/{user}`": lambda user, _: (f"/recommend/{user}?n=20",),
        "the same, with `intent`": lambda user, _: (f"/recommend/{user}?n=20&intent=1",),
        "the same, with `n=1000`": lambda user, _: (f"/recommend/{user}?n=1000",),
        "`POST /recommend`, 20 items": lambda *_: ("/recommend", {"history": items[:20], "n": 20}),
        "`GET /explain`, an item": lambda user, item: (f"/explain?user={user}&item={item}",),
        "`GET /explain`, a user": lambda user, _: (f"/explain?user={user}",),
        "`GET /intents`": lambda *_: ("/intents",),
        "`POST /interactions`, one": lambda user, item: ("/interactions", {"user": f"a{user}", "item": item}),
        "`POST /interactions`, 1,000": lambda user, _: (
            "/interactions",
            [{"user": f"b{user}-{n // 10}", "item": item} for n, item in enumerate(items)],
        ),
    }
    with listening([IMCAT, "serve", "--home", home]) as port:
        connection = HTTPConnection("127.0.0.1", port)
        for name, request in routes.items():
            times[name] = f"{median(milliseconds(connection, *request(*pair)) for pair in pairs):.2f} ms"
        connection.close()
    return times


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
