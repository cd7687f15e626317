"""Requests a second for /recommend, cached and uncached, beside the baseline.

Each service has one worker on one core; wrk and Redis share another. An uncached run never asks for a user
twice: the store holds many copies of the split's users, and each run has a new process and an empty Redis.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import redis

from bench.harness import IMCAT, arguments, imcat, import_split, listening, print_header, print_row
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from imcat.index.versions import Versions

USERS = 60_000
CACHED_USERS = 2_000
SECONDS = 5
KEY = "bench"
CHANGING = "Cached, while the catalogue changes"
PATH = "/recommend/copy-%d?n=20"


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


def load(port: int, users: int, core: int) -> dict[str, float]:
    script = Path(__file__).with_name("users.lua")
    command = f"taskset -c {core} wrk -t1 -c32 -d{SECONDS}s".split()
    command += ["-H", f"X-API-Key: {KEY}", "-s", str(script), f"http://127.0.0.1:{port}", str(users), PATH]
    result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    if result["errors"] or (users == USERS and result["requests"] > USERS):
        sys.exit(f"the run had errors, or repeated a user: {result}")
    return result


@contextmanager
def changing_catalogue(port: int, items: list[str]) -> Iterator[None]:
    """Ten writes a second: a listed item is hidden, another repriced, and a third copied as a new one."""
    done, touched = threading.Event(), []
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": KEY})

    def write() -> None:
        for n, item in enumerate(np.random.default_rng(0).permutation(items).tolist()):
            started = time.monotonic()
            if n % 3 == 2:
                change = client.get("/items", params={"item": item}).json() | {"item": f"new-{time.time()}"}
                touched.append({"item": change["item"], "deleted": True})
            else:
                change = (
                    {"item": item, "hidden": True} if n % 3 else {"item": item, "attributes": {"price": n}}
                )
                touched.append({"item": item, "hidden": False})
            client.post("/items", json=change).raise_for_status()
            if done.wait(started + 0.1 - time.monotonic()):
                return

    with client, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()
        client.post("/items", json=touched).raise_for_status()


def compare(home: Path, repeats: int) -> None:
    server_core, client_core = sorted(os.sched_getaffinity(0))[:2]
    services = {
        "baseline": [
            sys.executable,
            *["-m", "uvicorn", "--factory", "bench.baseline:create_app", "--no-access-log"],
        ],
        "imcat": [IMCAT, "serve", "--no-retrain", "--home", home],
    }
    runs, lists = defaultdict(list), {}
    with listening(
        ["taskset", "-c", client_core, "redis-server", "--bind", "127.0.0.1", "--save", ""]
    ) as redis_port:
        url = f"redis://127.0.0.1:{redis_port}"
        env = {
            "BASELINE_FOLDER": str(home),
            "BASELINE_REDIS_URL": url,
            "IMCAT_REDIS_URL": url,
            "IMCAT_API_KEY": KEY,
        }
        for _ in range(repeats):
            for name, command in services.items():
                with redis.Redis.from_url(url) as cache:
                    cache.flushall()
                with listening(["taskset", "-c", server_core, *command], env) as port:
                    runs[name, "Uncached"].append(load(port, USERS, client_core))
                    with httpx.Client(
                        base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": KEY}
                    ) as client:
                        answers = [client.get(PATH % n).json()["items"] for n in range(CACHED_USERS)]
                    lists[name] = [{entry["item"] for entry in answer} for answer in answers]
                    runs[name, "Cached"].append(load(port, CACHED_USERS, client_core))
                    if name == "imcat":
                        with changing_catalogue(port, sorted(set().union(*lists[name]))):
                            runs[name, CHANGING].append(load(port, CACHED_USERS, client_core))
    if np.mean([len(ours & theirs) for ours, theirs in zip(*lists.values(), strict=True)]) < 5:
        sys.exit("the two services' lists have little in common, so one of them is broken")
    runs["baseline", CHANGING] = runs["baseline", "Cached"]
    for case in ("Cached", CHANGING, "Uncached"):
        ours, theirs = (
            median(r["requests"] / r["seconds"] for r in runs[name, case]) for name in ("imcat", "baseline")
        )
        p99 = (f"{median(r['p99_ms'] for r in runs[name, case]):.1f} ms" for name in ("imcat", "baseline"))
        print_row(home.name, case, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}", *p99)


def main() -> None:
    parser = arguments(__doc__, ["citeulike-t", "movielens"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_header("Split", "Case", "imcat", "Baseline", "Ratio", "imcat p99", "Baseline p99")
    for name in options.splits:
        with tempfile.TemporaryDirectory() as folder:
            prepare(options.data / "splits" / name, Path(folder) / name)
            compare(Path(folder) / name, options.repeats)


if __name__ == "__main__":
    main()
