"""Durable writes, alone and among reads, on both databases, beside the baseline and a bare `executemany`."""

import json
import os
import random
import time
from collections import defaultdict
from pathlib import Path

from bench.harness import arguments, imcat, print_header, print_row
from bench.load import SERVER_CORE, Load, Result, beside_wrk, imcat_service, service
from bench.servers import PostgresServer
from bench.serving import BASELINE, USERS, prepared, print_comparison
from imcat.core.settings import load_settings
from imcat.core.store import Database

SKEWED_USERS = 10_000
BATCH = 1000
MIXED, SINGLE = "90% reads, 10% writes", "`POST /interactions`"


def bare_batches(home: Path, items: list[str], env: dict[str, str], seconds: float = 5) -> float:
    """Commits a second, straight through the driver into imcat's table. The rows are made off the clock."""
    settings, spent, batches = load_settings(home=home, database_url=env.get("IMCAT_DATABASE_URL")), 0.0, 0
    marks = ", ".join(["%s" if env else "?"] * 6)
    insert = (
        f"INSERT INTO interactions (user_id, identity, item_id, type, received, revision) VALUES ({marks})"
    )
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {SERVER_CORE})
    with Database(settings) as database, database.connect() as connection:
        cursor = connection.connection.driver_connection.cursor()
        while spent < seconds:
            rows = [
                (
                    f"copy-{(batches * BATCH + n) % USERS}",
                    random.getrandbits(63),
                    random.choice(items),
                    "like",
                    time.time(),
                    1,
                )
                for n in range(BATCH)
            ]
            spent -= time.perf_counter()
            cursor.execute("BEGIN")
            cursor.executemany(insert, rows)
            cursor.execute("COMMIT")
            spent, batches = spent + time.perf_counter(), batches + 1
    os.sched_setaffinity(0, cores)
    return batches / spent


def compare(database: str, home: Path, env: dict[str, str], repeats: int) -> None:
    items, runs = json.loads((home / "names.json").read_text())["items"], defaultdict(list)
    mixed, single = (
        Load(SKEWED_USERS, skewed=True, writes=0.1, items=items),
        Load(USERS, writes=1, items=items),
    )
    for _ in range(repeats):
        for name, command in {"baseline": BASELINE, "imcat": imcat_service(home)}.items():
            with service(command, env | {"BASELINE_FOLDER": str(home)}) as port:
                # Everyone has asked before, as in a service that has been running.
                Load(SKEWED_USERS, seconds=8).on(port)
                runs[name, MIXED].append(mixed.on(port))
                runs[name, SINGLE].append(single.on(port))
    for case in (MIXED, SINGLE):
        print_comparison(f"{case}, {database}", runs["imcat", case], runs["baseline", case])
    for _ in range(repeats):
        with service(imcat_service(home), env) as port:
            runs["imcat"].append(single._replace(batch=BATCH, connections=4, seconds=3).on(port))
        runs["bare"].append(Result(bare_batches(home, items, env, 3), 0))
    ours, theirs = (BATCH * Result.typical(runs[name]).rate for name in ("imcat", "bare"))
    case = f"Likes in batches of {BATCH:,}, beside `executemany`, {database}"
    print_row(case, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}", "", "")


def compare_both(home: Path, repeats: int) -> None:
    print_header(home.name, "imcat", "Peer", "Ratio", "imcat p99", "Peer p99")
    imcat("backup", backup := home / "backup.zip", "--home", home)
    compare("SQLite", home, {}, repeats)
    with beside_wrk(PostgresServer()) as postgres:
        env = {"IMCAT_DATABASE_URL": postgres.new_database()}
        imcat("restore", backup, "--replace", "--home", home, env=env)
        compare("PostgreSQL", home, env, repeats)


def main() -> None:
    parser = arguments(__doc__, ["citeulike-t"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.splits:
        with prepared(options.data / "splits" / name) as home:
            compare_both(home, options.repeats)


if __name__ == "__main__":
    main()
