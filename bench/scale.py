"""Serving a million items and a million users, beside 12,000 items from the same generator."""

import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median
from urllib.parse import urlencode

import psutil

from bench.generated import Shape, import_generated
from bench.harness import imcat, listening, print_header, print_row
from bench.load import CLIENT_CORE, SERVER_CORE, Load, Result, client, imcat_service, service
from bench.routes import send
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.pages import pages
from imcat.index.ranking import Orders
from imcat.index.search import Indexes
from imcat.index.tastes import Tastes
from imcat.index.versions import Versions
from imcat.service.listings import Place, listing_of
from imcat.service.schemas.requests import ListOptions

SHAPES = {
    "12,000 items": Shape(60_000, 12_000, 660_000, 1500, 9),
    "1,000,000 items": Shape(1_000_000, 1_000_000, 11_000_000, 10_000, 9),
}
USERS = 100
RULES = {
    "no rule": {},
    "`where`, half the items": {"where": "price<=500"},
    "`where`, 5%": {"where": "price<=50"},
    "`where`, 0.1%": {"where": "price=7"},
    "the commonest `tag`": {"tag": "tag-0"},
    "a middling `tag`": {"tag": "tag-20"},
    "a rare `tag`": {"tag": "tag-1400"},
    "`max_per`": {"max_per": "brand:1"},
    "`intent`": {"intent": 3},
}


def prepare(shape: Shape, home: Path) -> None:
    if not (home / "models/CURRENT").exists():
        import_generated(shape, home)
        # A request costs the same however long the model has trained.
        imcat("train", "--home", home, "--set", "max_rounds=3", "--set", "tag_trust=1")


def memory(home: Path, shape: Shape, workers: int) -> float:
    """MB that all the server's processes hold, with shared pages counted once, after caches have filled."""
    both = f"{SERVER_CORE},{CLIENT_CORE}"
    with service([*imcat_service(home), "--workers", workers], cores=both) as port:
        time.sleep(10)
        Load(shape.users, name="user-%d", seconds=30).on(port, both)
        [server] = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        return sum(one.memory_full_info().pss for one in (server, *server.children(recursive=True))) / 1e6


def under_load(home: Path, shape: Shape) -> Iterator[tuple[str, str]]:
    results, seconds = [], []
    for _ in range(3):
        with service(imcat_service(home)) as port:
            results.append(Load(shape.users, name="user-%d").on(port))
        started = time.perf_counter()
        with listening(imcat_service(home)) as port, client(port) as asking:
            asking.get("/recommend/user-0").raise_for_status()
            seconds.append(time.perf_counter() - started)
    rate, p99 = Result.typical(results)
    yield "Uncached `/recommend`, a second", f"{rate:,.0f}"
    yield "Its p99", f"{p99:.0f} ms"
    yield "From starting to the first list", f"{median(seconds):.1f} s"
    one, two = (memory(home, shape, workers) for workers in (1, 2))
    yield "Memory of one worker, and what a second adds", f"{one:,.0f} MB, {two - one:,.0f} MB"


def under_rules(home: Path) -> Iterator[tuple[str, str]]:
    """The median time of a lone request, and the share of the exact top 20 that it lists."""
    versions = Versions.of(settings := load_settings(home=home))
    model = versions.load(versions.current())
    yield "Index", model.manifest.training.search.index
    with Database(settings) as database, Reader(database) as reader, listening(imcat_service(home)) as port:
        exact = Catalogue(replace(model, indexes=Indexes.build(model.embeddings), breadth=0), reader)
        for number, (name, rules) in enumerate(RULES.items()):
            users = [f"user-{n}" for n in range(number * USERS, (number + 1) * USERS)]
            connection, query = HTTPConnection("127.0.0.1", port), urlencode(rules | {"n": 20})
            times, answers = zip(
                *(send(connection, "GET", f"/recommend/{u}?{query}") for u in users), strict=True
            )
            connection.close()
            listing, shares = listing_of(exact, Place("recommend"), ListOptions(n=20, **rules), False), []
            for history, answer in zip(reader.histories_of(users), answers, strict=True):
                wanted = pages(exact, listing, Orders(Tastes(exact.stock, [history])))[0].ranking.items
                shares.append(len({entry["item"] for entry in answer["items"]} & {*wanted}) / len(wanted))
            yield f"Lone, with {name}", f"{median(times):.1f} ms, {mean(shares):.3f}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep the stores and models for another run"
    )
    options, columns = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in SHAPES.values():
            prepare(shape, home := (options.keep or Path(scratch)) / str(shape.items))
            columns.append(dict([*under_load(home, shape), *under_rules(home)]))
    print_header("", *SHAPES)
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
