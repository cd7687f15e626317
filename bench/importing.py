"""`imcat import` of a generated log beside a bare `executemany`, while a service takes live writes."""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import count, repeat
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
from pyarrow import csv

from bench.harness import IMCAT, imcat, listening, print_header, print_row
from imcat.core.interactions import identities

SHAPES = ("by user", "by time", "last month", "with ids")
_BLOCK = 500_000


def write_log(path: Path, rows: int, shape: str) -> None:
    """Ratings over ten years, or else one month, with a user for every 20 and an item for every 100."""
    rng, now = np.random.default_rng(0), int(time.time())
    span = 86400 * (28 if shape == "last month" else 3650)
    users, times = rng.integers(rows // 20, size=rows), rng.integers(now - span, now, rows)
    (users if shape == "by user" else times).sort()
    items = (rng.random(rows) ** 3 * rows / 100).astype(int)
    columns = {"user": users, "item": items, "rating": rng.integers(1, 6, rows), "timestamp": times}
    csv.write_csv(pa.table(columns | ({"event_id": np.arange(rows)} if shape == "with ids" else {})), path)


def bare(log: Path, home: Path) -> float:
    """Seconds in `executemany` and its one commit alone. The rows are read and hashed off the clock."""
    imcat("ratings", "--home", home)
    kinds = dict.fromkeys(("user", "item", "event_id"), "string") | dict.fromkeys(
        ("rating", "timestamp"), "float64"
    )
    table = csv.read_csv(log, convert_options=csv.ConvertOptions(column_types=kinds))
    seconds, revisions = 0.0, count(1)
    with closing(sqlite3.connect(home / "imcat.db")) as connection:
        for start in range(0, len(table), _BLOCK):
            users, items, ratings, times, *ids = (
                part.to_pylist() for part in table[start : start + _BLOCK].columns
            )
            fields = items, ["rating"] * len(users), ratings, times, ids[0] if ids else [None] * len(users)
            rows = list(
                zip(
                    users,
                    identities(*fields),
                    *fields,
                    repeat(None),
                    repeat(time.time()),
                    revisions,
                    strict=False,
                )
            )
            seconds -= time.monotonic()
            connection.executemany("INSERT OR IGNORE INTO interactions VALUES (?,?,?,?,?,?,?,?,?,?)", rows)
            seconds += time.monotonic()
        seconds -= time.monotonic()
        connection.commit()
    return seconds + time.monotonic()


def ours(log: Path, home: Path, kind: str = "interactions") -> tuple[float, float, float]:
    """Seconds for the whole command, its peak memory in MB, and the slowest live write's seconds."""
    with (
        listening([IMCAT, "serve", "--no-retrain", "--home", home]) as port,
        httpx.Client(timeout=60, trust_env=False) as http,
    ):
        command = [IMCAT, "import", kind, log, "--home", home]
        started, slowest = time.monotonic(), 0.0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                body = {"user": "live", "item": "1", "time": time.time()}
                answer = http.post(f"http://127.0.0.1:{port}/interactions", json=body).raise_for_status()
                slowest = max(slowest, answer.elapsed.total_seconds())
                time.sleep(0.05)
        if ended[1]:
            sys.exit("the import failed")
        return time.monotonic() - started, ended[2].ru_maxrss / 1024, slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    print_header("Log", "Rows", "imcat", "`executemany`", "Ratio", "Memory", "Slowest live write")
    for shape in options.shapes:
        # A child's peak memory starts at its parent's, so this process must stay small.
        with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as pool:
            folder = Path(name)
            pool.apply(write_log, (folder / "log.csv", options.rows, shape))
            seconds, memory, slowest = ours(folder / "log.csv", folder / "ours")
            floor = pool.apply(bare, (folder / "log.csv", folder / "bare"))
        cells = (
            f"{seconds:.0f} s",
            f"{floor:.0f} s",
            f"{seconds / floor:.2f}",
            f"{memory:.0f} MB",
            f"{slowest:.2f} s",
        )
        print_row(shape, f"{options.rows:,}", *cells)


if __name__ == "__main__":
    main()
