"""Runs both papers' experiments, or those not yet done. Then prints the tables and draws the plots."""

import argparse
import re
import sys
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path

from bench.harness import print_header, print_row
from bench.papers.experiments import Table, tables
from bench.papers.plots import draw
from bench.papers.runs import Figures, Results, Run, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds splits/NAME/")
    parser.add_argument("--out", type=Path, default=Path("imcat-papers"), help="for runs.jsonl and the plots")
    parser.add_argument("--seeds", type=int, default=1, help="of Table III and IMCAT's sweeps")
    parser.add_argument("--jobs", type=int, default=2, help="trainings at once")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--large", action="store_true", help="also gowalla and yelp2018, which need a GPU")
    parser.add_argument("--report", action="store_true", help="train nothing")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results(options.out / "runs.jsonl")

    def survey() -> list[Table]:
        results.missing.clear()
        return list(tables(results, options.seeds, options.large))

    running: dict[Future[Figures], Run] = {}
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        while (found := survey()) and results.missing and not options.report:
            started = [run.name() for run in running.values()]
            waiting = [run for run in results.missing.values() if run.name() not in started]
            for run in sorted(waiting, key=lambda run: run.config.seed)[: options.jobs - len(running)]:
                running[pool.submit(measure, run, options.data, options.device)] = run
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                results.add(run := running.pop(future), figures := future.result())
                print(
                    run.split,
                    run.config.overrides(),
                    f"valid {figures['valid']:.2f}, {figures['seconds']:.0f} s",
                    file=sys.stderr,
                )

    for table in found:
        print(f"\n## {table.title}\n")
        print_header(*table.header)
        for row in table.rows:
            print_row(*row)
        if table.plot:
            draw(table.plot, options.out / (re.sub(r"\W+", "-", table.title.lower()) + ".png"))
    print(f"\nRuns that are still to do: {len(results.missing)}")


if __name__ == "__main__":
    main()
