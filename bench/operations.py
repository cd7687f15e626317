"""How long the operator's commands and routes take, on both databases."""

import os
import tempfile
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from time import perf_counter

from bench.harness import IMCAT, arguments, imcat, import_split, listening, print_header, print_row
from bench.routes import seconds, send, timed
from bench.servers import PostgresServer

REQUESTS = 100


def measure(split: Path, home: Path) -> Iterator[tuple[str, str]]:
    yield "`imcat --help`", f"{median(seconds('--help') for _ in range(5)):.2f} s"
    started = perf_counter()
    import_split(split, home)
    yield "`imcat import`, likes and tags", f"{perf_counter() - started:.1f} s"
    # What follows costs the same however long the model has trained.
    imcat("train", "--home", home, "--set", "max_rounds=2", "--set", "tag_trust=1")
    yield "`imcat backup`", timed("backup", home / "backup.zip", "--home", home)
    yield "`imcat restore --replace`", timed("restore", home / "backup.zip", "--replace", "--home", home)
    for words in (["doctor"], ["models"], ["models", "compare"], ["models", "rollback"]):
        yield f"`imcat {' '.join(words)}`", timed(*words, "--home", home)

    with listening([IMCAT, "serve", "--no-retrain", "--home", home]) as port:
        connection = HTTPConnection("127.0.0.1", port)
        live = send(connection, "POST", "/models/release")[1]["live"]
        items = [entry["item"] for entry in send(connection, "GET", "/popular?n=1000")[1]["items"]]
        routes = {
            "`POST /interactions`": lambda n: (
                "POST",
                "/interactions",
                {"user": f"new {n}", "item": items[n]},
            ),
            "`GET /recommend`, uncached": lambda n: ("GET", f"/recommend/new%20{n}"),
            "the same, cached": lambda n: ("GET", f"/recommend/new%20{n}"),
            "`POST /tokens`": lambda n: ("POST", "/tokens", {"user": n}),
            "`GET /metrics`": lambda _: ("GET", "/metrics"),
            "`GET /models`": lambda _: ("GET", "/models"),
            "`POST /models/{model}/activate`": lambda _: ("POST", f"/models/{live}/activate"),
        }
        for name, request in routes.items():
            yield name, f"{median(send(connection, *request(n))[0] for n in range(REQUESTS)):.2f} ms"
        connection.close()


def main() -> None:
    options, columns = arguments(__doc__, ["movielens", "goodbooks"]).parse_args(), {}
    with PostgresServer() as postgres:
        for name in options.splits:
            for kind, url in {"SQLite": "", "PostgreSQL": postgres.new_database()}.items():
                os.environ["IMCAT_DATABASE_URL"] = url
                with tempfile.TemporaryDirectory() as home:
                    columns[f"{name}, {kind}"] = dict(measure(options.data / "splits" / name, Path(home)))
    print_header("", *columns)
    for name in next(iter(columns.values())):
        print_row(name, *(column[name] for column in columns.values()))


if __name__ == "__main__":
    main()
