"""Test accuracy and time of warm starts, beside training afresh on the same likes."""

from pathlib import Path

import numpy as np

from bench.harness import arguments, print_header, print_row
from imcat.core.settings import Settings
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.inheritance import Parent
from imcat.trainer.isolation import one_fitter
from imcat.trainer.judging import judge_model
from imcat.trainer.learning import Learnt, Lesson, learn, relearn
from imcat.trainer.splitting import Division
from imcat.trainer.trials import read_split

FIRST_SHARE = 0.8
STEPS = 12


def quiet(_progress: object) -> None:
    pass


def measure(name: str, folder: Path) -> None:
    train, valid, test, tags = read_split(folder, Settings().type_weights)
    histories = [first.joined(later) for first, later in zip(train, valid, strict=True)]
    cases = Division(histories, test, "given").cases()
    rng = np.random.default_rng(0)
    arrivals = [rng.random(len(history.items)) for history in histories]

    def until(share: float) -> list:
        return [
            history.only((times < share).tolist()) for history, times in zip(histories, arrivals, strict=True)
        ]

    def recall(learnt: Learnt) -> str:
        return f"{100 * judge_model(learnt.model, cases).recalls.mean():.2f}"

    warm = first = learn(Lesson.of(until(FIRST_SHARE), tags, 0), TrainConfig(), "auto", quiet)
    for share in np.linspace(FIRST_SHARE, 1, STEPS + 1)[1:]:
        warm = relearn(Parent(*warm[:3]), Dataset.build(until(share), tags), "auto", quiet)
    afresh, heir = (
        learn(Lesson.of(histories, tags, 0), TrainConfig(), "auto", quiet, parent)
        for parent in (None, Parent(*first[:3]))
    )
    clusters = [learnt.model.embeddings.tag_intents for learnt in (first, heir, afresh)]
    uses = first.model.embeddings.item_tags.indices
    kept = (f"{(clusters[0] == found)[uses].mean():.0%}" for found in clusters[1:])
    seconds = f"{warm.training.seconds:.0f} s, {heir.training.seconds:.0f} s"
    print_row(name, *map(recall, (first, warm, heir, afresh)), seconds, ", ".join(kept))


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "movielens"]).parse_args()
    print_header(
        "Split",
        "On 80%",
        f"Then {STEPS} warm starts",
        "Afresh, as a successor",
        "Afresh, alone",
        "A warm fit, a fresh one",
        "Tag uses that keep their number: successor, alone",
    )
    with one_fitter():
        for name in options.splits:
            measure(name, options.data / "splits" / name)


if __name__ == "__main__":
    main()
