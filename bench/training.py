"""Training on the CPU until LightFM's best validation recall."""

import os
import time

import numpy as np
import torch

from bench.harness import arguments, print_header, print_row
from bench.matrices import Matrices, recall
from bench.peers import lightfm
from bench.racing import Point, against, best_of, dataset, until
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import sessions
from imcat.trainer.isolation import one_fitter
from imcat.trainer.judging import top_lists
from imcat.trainer.learning import Lesson, learn
from imcat.trainer.splitting import Cases

# Where `bench.peers` starts its search.
SETTINGS = {"components": 128, "own_vectors": True, "tag_weight": 0.3, "rate": 0.05}
PATIENCE = 8


def briefest(data: Matrices) -> Point:
    """A whole model, ready to save, after one round and with nothing chosen or fitted by validation."""
    lesson, config = Lesson(dataset(data), Cases([], []), None, "given"), TrainConfig(max_rounds=1)
    with one_fitter():
        # The first pays for importing torch, which LightFM's clock leaves out too.
        for _ in range(2):
            started = time.perf_counter()
            model = learn(lesson, config, "cpu", lambda _: None).model
            seconds = time.perf_counter() - started

    def listed(users: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(users), len(data.items)))
        for row, ids in zip(
            scores, top_lists(model, sessions(lesson.data.likes[users], model.items)), strict=True
        ):
            row[model.items.numbers(ids)] = 1
        return scores

    return Point(recall(listed, data.train, data.valid), seconds)


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "goodbooks"]).parse_args()
    print_header(
        *("Split", "LightFM's best recall", "Its time", "Intents alone", "Ratio"),
        *("One round's model", "Ratio", "Its recall"),
    )
    for name in options.splits:
        data, threads = Matrices.read(options.data / "splits" / name), len(os.sched_getaffinity(0))
        peer = best_of(lightfm(data.train, data.tags, **SETTINGS, stride=1, threads=threads), data, PATIENCE)
        alone, whole = until(peer.recall, data, torch.device("cpu")), briefest(data)
        print_row(name, *peer.cells(), *against(peer, alone), *against(peer, whole), whole.cells()[0])


if __name__ == "__main__":
    main()
