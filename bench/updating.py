"""A whole retraining after 1% more likes, with its gate, beside a whole training afresh on the same store."""

import csv
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.harness import arguments, imcat, print_header, print_row
from bench.matrices import read_pairs
from imcat.core.settings import load_settings
from imcat.trainer.config import TrainConfig
from imcat.trainer.job import train
from imcat.trainer.judging import judge_model
from imcat.trainer.splitting import Division
from imcat.trainer.trials import read_split

TRIES = 3
"""Each adds another 1% to the same first model."""


def add(likes: list[list[str]], home: Path) -> None:
    with (home / "likes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("user", "item"), *likes])
    imcat("import", "interactions", home / "likes.csv", "--home", home)


def compare(split: Path, folder: Path) -> list[str]:
    learnt, valid, test, _ = read_split(split, load_settings(home=folder).type_weights)
    cases = Division(
        [first.joined(later) for first, later in zip(learnt, valid, strict=True)], test, "given"
    ).cases()
    likes = read_pairs(split / "train.csv.gz") + read_pairs(split / "valid.csv.gz")
    likes = [likes[n] for n in np.random.default_rng(0).permutation(len(likes))]
    size = len(likes) // (100 + TRIES)

    def run(home: Path, config: TrainConfig | None) -> tuple[float, float] | None:
        started = time.perf_counter()
        model = train(load_settings(home=home), config, "cpu", lambda _: None).model
        seconds = time.perf_counter() - started
        assert not model or bool(model.manifest.training.parent) == (config is None)
        return model and (seconds, 100 * judge_model(model, cases).recalls.mean())

    imcat("import", "items", split / "tags.csv.gz", "--home", first := folder / "first")
    add(likes[TRIES * size :], first)
    run(first, TrainConfig())
    published = []
    for n in range(TRIES):
        add(likes[n * size :][:size], home := shutil.copytree(first, folder / str(n)))
        published += filter(None, [run(home, None)])
    shutil.rmtree(home / "models")
    (warm, warm_recall), (full, full_recall) = np.mean(published, axis=0), run(home, TrainConfig())
    times = f"{warm:.0f} s", f"{full:.0f} s", f"{warm / full:.2f}"
    return [*times, f"{warm_recall:.2f}", f"{full_recall:.2f}", f"{len(published)} of {TRIES}"]


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t"]).parse_args()
    print_header(
        "Split", "Retraining", "Afresh", "Ratio", "Recall@20, retrained", "Afresh", "Passed the gate"
    )
    for name in options.splits:
        with tempfile.TemporaryDirectory() as folder:
            print_row(name, *compare(options.data / "splits" / name, Path(folder)))


if __name__ == "__main__":
    main()
