"""Training until a peer's best validation recall. Judging is off the clock."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from bench.matrices import Matrices, Scorer, recall
from imcat.index.memory import keep_scratch_memory
from imcat.index.vocabulary import Vocabulary
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.intent_learner import IntentLearner


class Point(NamedTuple):
    recall: float
    seconds: float

    def cells(self) -> list[str]:
        return [f"{100 * self.recall:.2f}", f"{self.seconds:.1f} s"]


def dataset(data: Matrices) -> Dataset:
    tags = Vocabulary(map(str, range(data.tags.shape[1])))
    return Dataset(
        Vocabulary(data.items), tags, csr_array(data.tags), csr_array(data.train), np.zeros(data.train.nnz)
    )


def curve(run: Iterator[Scorer], data: Matrices) -> Iterator[Point]:
    seconds, started = 0.0, time.perf_counter()
    for scorer in run:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds += time.perf_counter() - started
        yield Point(recall(scorer, data.train, data.valid), seconds)
        started = time.perf_counter()


def best_of(run: Iterator[Scorer], data: Matrices, patience: int) -> Point:
    points = []
    for point in curve(run, data):
        points.append(point)
        if len(points) - np.argmax([one.recall for one in points]) > patience:
            break
    return max(points, key=lambda one: one.recall)


def intents(data: Matrices, device: torch.device) -> Iterator[Scorer]:
    """The default model's first source alone, after each round. The others and the ranker only add to it."""
    keep_scratch_memory()
    learner = IntentLearner(learnt := dataset(data), config := TrainConfig(), device)
    learner.warm_up()
    for _ in range(config.max_rounds):
        learner.run_round()
        yield lambda users: learner.scorer()(learnt.likes[users]).cpu().numpy()


def until(wanted: float, data: Matrices, device: torch.device) -> Point | None:
    return next((point for point in curve(intents(data, device), data) if point.recall >= wanted), None)


def against(peer: Point, ours: Point | None) -> list[str]:
    """imcat's time, and how many times sooner that is."""
    if ours is None or ours.recall < peer.recall:
        return ["never", ""]
    return [ours.cells()[1], f"{peer.seconds / ours.seconds:.1f}"]
