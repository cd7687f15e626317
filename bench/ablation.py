"""Test Recall@20 without each part. The tables are fitted once, and the ranker afresh for every row."""

from dataclasses import replace

import numpy as np

from bench.harness import arguments, print_header, print_row
from imcat.core.interactions import TYPE_WEIGHTS
from imcat.index.ranker import Ranker
from imcat.trainer.calibration import assemble, calibrate
from imcat.trainer.config import TrainConfig
from imcat.trainer.isolation import fit_apart
from imcat.trainer.judging import judge_model
from imcat.trainer.trials import Trial

# Whether the intents, the neighbours and the tags count, and the ranker's hidden units.
VARIANTS = {
    "Everything": ([1, 1, 1], 16),
    "No intents": ([0, 1, 1], 16),
    "No neighbours": ([1, 0, 1], 16),
    "No tag regression": ([1, 1, 0], 16),
    "Constant gates": ([1, 1, 1], 0),
    "Intents alone": ([1, 0, 0], 0),
    "Neighbours alone": ([0, 1, 0], 0),
    "Tag regression alone": ([0, 0, 1], 0),
}


def quiet(_progress: object) -> None:
    pass


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"]).parse_args()
    columns = []
    for name in options.splits:
        lesson, test, _ = Trial.of_folder(options.data / "splits" / name, TYPE_WEIGHTS, 0, refit=False)
        fitted, cells = fit_apart(lesson.request(TrainConfig(), "auto"), quiet), []
        for counted, units in VARIANTS.values():
            # A gate is a multiple of its constant weight, so a weight of zero stays so.
            start = replace(
                Ranker.fixed("untrained"), weights=Ranker.untrained().weights * np.float32(counted)
            )
            config = replace(fitted.config, ranker_units=units)
            model = assemble(lesson.data, fitted.first, config, start)
            model = calibrate(model, lesson.data, lesson.cases, config, quiet).model
            cells.append(f"{100 * judge_model(model, test).recalls.mean():.2f}")
        columns.append(cells)
    print_header("", *options.splits)
    for variant, *cells in zip(VARIANTS, *columns, strict=True):
        print_row(variant, *cells)


if __name__ == "__main__":
    main()
