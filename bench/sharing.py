"""The p99 of /recommend at half load, idle and while the service retrains, with everything on two cores."""

from itertools import count
from pathlib import Path

from bench.harness import IMCAT, arguments, eventually, listening, print_header, print_row
from bench.load import CLIENT_CORE, KEY, SERVER_CORE, Load, Result, client
from bench.servers import RedisServer
from bench.serving import CACHED_USERS, USERS, prepared

BOTH = f"{SERVER_CORE},{CLIENT_CORE}"
RUNS = 4


def measure(home: Path, case: str, users: int) -> None:
    command = ["taskset", "-c", BOTH, IMCAT, "serve", "--home", home]
    with (
        RedisServer() as redis,
        listening(
            command, {"IMCAT_RETRAIN_AFTER": "0", "IMCAT_REDIS_URL": redis.url, "IMCAT_API_KEY": KEY}
        ) as port,
        client(port) as asking,
    ):

        def training() -> dict:
            return asking.get("/models").json()["trainings"][0]

        def run(load: Load) -> Result:
            """An uncached run asks only for users whom both caches have dropped, or never had."""
            if users == USERS:
                redis.command("FLUSHALL")
            return load._replace(first=next(firsts)).on(port, BOTH)

        firsts = count(0, 15_000)
        run(Load(users, seconds=3))
        full = run(Load(users, seconds=3))
        # Pauses are whole milliseconds, so there are enough connections for them to be several.
        half = Load(users, pause=1000 * 128 / (full.rate / 2), connections=128)
        idle = Result.typical(run(half) for _ in range(RUNS))
        # After an erasure it trains afresh, which outlasts the runs.
        asking.delete("/users/nobody").raise_for_status()
        asking.post("/models").raise_for_status()
        eventually(lambda: "Learning" in (training()["progress"] or {}).get("stage", ""), 300)
        busy = Result.typical(run(half) for _ in range(RUNS))
        assert training()["state"] == "running"
    cells = (f"{result.p99:.1f} ms at {result.rate:,.0f}" for result in (idle, busy))
    print_row(case, f"{full.rate:,.0f}", *cells, f"{busy.p99 / idle.p99:.1f}")


def compare(home: Path) -> None:
    print_header(home.name, "Full load, a second", "p99, idle", "p99, retraining", "Ratio")
    measure(home, "Cached", CACHED_USERS)
    measure(home, "Uncached", USERS)


def main() -> None:
    options = arguments(__doc__, ["citeulike-t"]).parse_args()
    for name in options.splits:
        with prepared(options.data / "splits" / name) as home:
            compare(home)


if __name__ == "__main__":
    main()
