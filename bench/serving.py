"""Requests a second for /recommend, cached and uncached, beside the baseline and Cornac's server.

An uncached run never asks for a user twice: the store holds many copies of the split's users, and each run
has a new process and an empty Redis.
"""

import csv
import json
import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bench.harness import arguments, imcat, import_split, print_header, print_row
from bench.load import CLIENT_CORE, Load, Result, client, imcat_service, service
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from imcat.index.versions import Versions

USERS = 60_000
CACHED_USERS = 2_000
CHANGING = "Cached, while the catalogue changes"
BASELINE = [sys.executable, "-m", "uvicorn", "--factory", "bench.baseline:create_app", "--no-access-log"]


def prepare(split: Path, home: Path) -> None:
    """Train, add the copies of users, and write what the baseline loads."""
    import_split(split, home)
    # A request costs the same however long the model has trained.
    imcat("train", "--home", home, "--set", "max_rounds=3", "--set", "tag_trust=1")
    settings = load_settings(home=home)
    with Database(settings) as database, Reader(database) as reader:
        histories = reader.snapshot().histories
    versions = Versions(settings.models)
    model = versions.load(versions.current())
    copied = np.random.default_rng(0).integers(len(histories), size=USERS).tolist()
    users = [f"copy-{n}" for n in range(USERS)]
    titles = [f"The title of item {item}, of a usual length" for item in model.items.ids]

    likes = [
        (user, item) for user, source in zip(users, copied, strict=True) for item in histories[source].liked
    ]
    for kind, rows in {
        "interactions": [("user", "item"), *likes],
        "items": [("item", "title"), *zip(model.items.ids, titles, strict=True)],
    }.items():
        with (home / "more.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        imcat("import", kind, home / "more.csv", "--home", home)

    tastes = Tastes(Stock(model), histories).vectors.reshape(len(histories), -1)
    np.save(home / "users.npy", np.c_[tastes, np.ones(len(tastes), np.float32)][copied])
    embeddings = model.embeddings
    np.save(home / "items.npy", np.c_[embeddings.vectors.reshape(len(titles), -1), embeddings.priors])
    seen = [model.items.numbers(histories[source].items) for source in copied]
    (home / "names.json").write_text(
        json.dumps({"items": model.items.ids, "titles": titles, "users": users, "seen": seen})
    )


@contextmanager
def prepared(split: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        prepare(split, home := Path(folder) / split.name)
        yield home


@contextmanager
def changing_catalogue(port: int, items: list[str]) -> Iterator[None]:
    """Ten writes a second: a listed item is hidden, another repriced, and a third copied as a new one."""
    done, touched = threading.Event(), []
    shop = client(port)

    def write() -> None:
        os.sched_setaffinity(0, {CLIENT_CORE})
        for n, item in enumerate(np.random.default_rng(0).permutation(items).tolist()):
            started = time.monotonic()
            if n % 3 == 2:
                change = shop.get("/items", params={"item": item}).json() | {"item": f"new-{time.time()}"}
                touched.append({"item": change["item"], "deleted": True})
            else:
                change = (
                    {"item": item, "hidden": True} if n % 3 else {"item": item, "attributes": {"price": n}}
                )
                touched.append({"item": item, "hidden": False})
            shop.post("/items", json=change).raise_for_status()
            if done.wait(started + 0.1 - time.monotonic()):
                return

    with shop, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()
        shop.post("/items", json=touched).raise_for_status()


def print_comparison(case: str, ours: list[Result], theirs: list[Result]) -> None:
    our, their = map(Result.typical, (ours, theirs))
    rates = f"{our.rate:,.0f}", f"{their.rate:,.0f}", f"{our.rate / their.rate:.1f}"
    print_row(case, *rates, f"{our.p99:.1f} ms", f"{their.p99:.1f} ms")


def compare(home: Path, repeats: int) -> None:
    runs, lists = defaultdict(list), {}
    for _ in range(repeats):
        for name, command in {"baseline": BASELINE, "imcat": imcat_service(home)}.items():
            with service(command, {"BASELINE_FOLDER": str(home)}) as port, client(port) as asking:
                runs[name, "Uncached"].append(Load(USERS).on(port))
                answers = [asking.get(f"/recommend/copy-{n}?n=20").json() for n in range(CACHED_USERS)]
                lists[name] = [{entry["item"] for entry in answer["items"]} for answer in answers]
                runs[name, "Cached"].append(Load(CACHED_USERS).on(port))
                if name == "imcat":
                    with changing_catalogue(port, sorted(set().union(*lists[name]))):
                        runs[name, CHANGING].append(Load(CACHED_USERS).on(port))
        with service([sys.executable, "-m", "bench.cornac_server", home]) as port:
            runs["Cornac"].append(Load(USERS, "/recommend?uid=%s&k=20&remove_seen=true").on(port))
    if np.mean([len(ours & theirs) for ours, theirs in zip(*lists.values(), strict=True)]) < 5:
        sys.exit("the two services' lists have little in common, so one of them is broken")
    runs["baseline", CHANGING] = runs["baseline", "Cached"]
    print_header(home.name, "imcat", "Peer", "Ratio", "imcat p99", "Peer p99")
    for case in ("Cached", CHANGING, "Uncached"):
        print_comparison(case, runs["imcat", case], runs["baseline", case])
    print_comparison("Uncached, beside Cornac", runs["imcat", "Uncached"], runs["Cornac"])


def main() -> None:
    parser = arguments(__doc__, ["citeulike-t", "movielens"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.splits:
        with prepared(options.data / "splits" / name) as home:
            compare(home, options.repeats)


if __name__ == "__main__":
    main()
