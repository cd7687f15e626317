"""Kills, model swaps, outages and a full disk under load, on the demo's shop. Fails if any does harm."""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

from bench.faults import scenarios
from bench.faults.load import loaded
from bench.faults.rig import running
from bench.harness import imcat, print_header, print_row
from bench.servers import PostgresServer, RedisServer, S3Server
from imcat.core.settings import load_settings
from imcat.index.versions import Versions

COUNTS = ["reads", "acknowledged", "unanswered", "refused reads", "refused writes"]
HARMS = ["other errors", "stale", "lost", "twice"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgres"], help="postgres has its models in S3")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--swaps", type=int, default=50)
    parser.add_argument("--retrainings", type=int, default=20)
    options, harms = parser.parse_args(), []

    @contextmanager
    def row(name: str, *also_harm: str):
        with loaded(rig) as load:
            yield load
        print_row(name, *(f"{load.counts[count]:,}" for count in COUNTS + HARMS))
        harms.extend(f"{name}: {harm}" for harm in [*HARMS, *also_harm] if load.counts[harm])
        notes.extend(f"{name}: {detail}" for detail in load.refusals)

    with ExitStack() as stack:
        folder, notes = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        redis = stack.enter_context(RedisServer())
        variables = {"IMCAT_REDIS_URL": redis.url}
        if options.database == "postgres":
            postgres, bucket = stack.enter_context(PostgresServer()), stack.enter_context(S3Server())
            variables |= {"IMCAT_DATABASE_URL": postgres.new_database(), **bucket.variables}
        os.environ.update(variables, IMCAT_HOME=str(folder / "imcat-data"))
        imcat("demo", "--load")
        imcat("train")
        rig = stack.enter_context(running(folder, variables))

        print_header("Retraining", "Memory, MiB", "Redis keys", "Redis, MiB", "Disk, MiB")
        for number, found in enumerate(scenarios.retrainings(rig, redis, options.retrainings, 300), 1):
            if number == 1 or number % 5 == 0:
                print_row(
                    number, f"{found.memory:.0f}", found.keys, f"{found.redis:.1f}", f"{found.disk:.1f}"
                )
        print()

        print_header("Fault", *(name.capitalize() for name in COUNTS + HARMS))
        with row(f"{options.swaps} model swaps", *COUNTS[2:]):
            slowest = scenarios.swaps(rig, Versions.of(load_settings()), options.swaps)
        with row("Redis flushed, frozen and stopped", *COUNTS[2:]) as load:
            scenarios.redis_trouble(load, redis, 10)
        if options.database == "postgres":
            with row("PostgreSQL crashed and restarted") as load:
                scenarios.postgres_restart(rig, load, postgres, 10)
        else:
            with row("A full disk", "unanswered", "refused reads") as load:
                scenarios.full_disk(rig, load, 10)
        with row(f"{options.kills} kills") as load:
            scenarios.kills(rig, load, islice(cycle(scenarios.VICTIMS), options.kills), 5)
        print(f"\nSlowest swap: {slowest:.1f} s. Trainings cut short: {load.counts['trainings cut short']}.")
        print("The next training: {state}; {reason}".format(**rig.retrain()), *notes, sep="\n")
    if harms:
        sys.exit("\n".join(harms))


if __name__ == "__main__":
    main()
