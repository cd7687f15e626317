"""Training's time and memory on goodbooks, and on a generated log of ten times its users, items and likes."""

import tempfile
import time
from pathlib import Path

import torch

from bench.generated import Shape, dataset, import_generated
from bench.harness import arguments, cost_of, imcat, import_split, print_header, print_row
from imcat.index.memory import keep_scratch_memory
from imcat.index.versions import Versions
from imcat.trainer.config import TrainConfig
from imcat.trainer.intent_learner import IntentLearner

TEN_TIMES = Shape(180_330, 98_610, 6_100_000, 1622, 24)
STEPS = 50


def step_milliseconds(items: int) -> float:
    data = dataset(Shape(100_000, items, 3_400_000, 1622, 24))
    learner = IntentLearner(data, TrainConfig(warmup_steps=0), torch.device("cpu"))
    learner.warm_up()
    learner.step()
    started = time.perf_counter()
    for _ in range(STEPS):
        learner.step()
    return 1000 * (time.perf_counter() - started) / STEPS


def train(name: str, home: Path) -> float:
    seconds, memory = cost_of("train", "--home", home, "--device", "cpu")
    training = Versions(home / "models").manifest().training
    print_row(
        name, f"{training.basis.likes:,}", training.rounds, f"{seconds:,.0f} s", f"{memory / 1e9:.1f} GB"
    )
    return seconds


def main() -> None:
    split = arguments(__doc__, []).parse_args().data / "splits/goodbooks"
    print_header("Log", "Likes", "Best round", "`imcat train`", "Memory")
    with tempfile.TemporaryDirectory() as once, tempfile.TemporaryDirectory() as tenfold:
        import_split(split, Path(once))
        imcat("import", "interactions", split / "valid.csv.gz", split / "test.csv.gz", "--home", once)
        import_generated(TEN_TIMES, Path(tenfold))
        first = train("goodbooks", Path(once))
        print(f"Ratio: {train('ten times', Path(tenfold)) / first:.1f}")
    keep_scratch_memory()
    print_header("Items", "A step")
    for items in (10_000, 100_000, 300_000, 1_000_000):
        print_row(f"{items:,}", f"{step_milliseconds(items):.0f} ms")


if __name__ == "__main__":
    main()
