"""`imcat export` of every user's top ten, beside implicit's ALS, which only multiplies two tables."""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from bench.harness import arguments, imcat, import_split, print_header, print_row
from bench.matrices import Matrices


def seconds(work) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def compare(split: Path, home: Path) -> list[str]:
    import_split(split, home)
    # A list costs the same however long the model has trained.
    imcat("train", "--home", home, "--set", "max_rounds=3", "--set", "tag_trust=1")
    likes = Matrices.read(split).train
    # As implicit asks. It has threads of its own.
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(128, iterations=3, random_state=0)
        als.fit(likes, show_progress=False)
        theirs = seconds(lambda: als.recommend(np.arange(likes.shape[0]), likes, N=10))
    ours = [
        seconds(lambda kind=kind: imcat("export", home / kind, "--format", kind, "--home", home))
        for kind in ("csv", "parquet")
    ]
    return [*(f"{one:.1f} s" for one in (*ours, theirs)), f"{theirs / min(ours):.2f}"]


def main() -> None:
    options = arguments(__doc__, ["goodbooks"]).parse_args()
    print_header("Split", "CSV", "Parquet", "ALS `recommend`", "Ratio")
    for name in options.splits:
        with tempfile.TemporaryDirectory() as home:
            print_row(name, *compare(options.data / "splits" / name, Path(home)))


if __name__ == "__main__":
    main()
