"""What counting costs /recommend: the same service, asked with and without `preview`."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from bench.harness import arguments, print_header, print_row
from bench.load import Load, client, imcat_service, service
from bench.serving import CACHED_USERS, USERS, prepared

PAIRS = 14
SECONDS = 1


def compare(home: Path) -> None:
    print_header(home.name, "Uncounted, a second", "Counted", "Cost")
    for in_experiment in (False, True):
        with service(imcat_service(home)) as port, client(port) as asking:
            if in_experiment:
                started = asking.post("/experiments", json={"treatment": "live"}).json()
            for case, users in {"Uncached": USERS, "Cached": CACHED_USERS}.items():
                rates, first = defaultdict(list), 0
                # The first pair only warms up.
                for preview in ("true", "false") * (PAIRS + 1):
                    load = Load(users, f"/recommend/%s?n=20&preview={preview}", seconds=SECONDS, first=first)
                    rates[preview].append(load.on(port).rate)
                    first += int(rates[preview][-1] * SECONDS * 1.05)
                assert users == CACHED_USERS or first < USERS, "some users asked twice"
                plain, counted = (found[1:] for found in rates.values())
                cost = median(one / other for one, other in zip(plain, counted, strict=True)) - 1
                name = case + ", in an experiment" * in_experiment
                print_row(name, f"{median(plain):,.0f}", f"{median(counted):,.0f}", f"{cost:.0%}")
            if in_experiment:
                asking.post(f"/experiments/{started['experiment']}/stop").raise_for_status()


def main() -> None:
    options = arguments(__doc__, ["citeulike-t"]).parse_args()
    for name in options.splits:
        with prepared(options.data / "splits" / name) as home:
            compare(home)


if __name__ == "__main__":
    main()
