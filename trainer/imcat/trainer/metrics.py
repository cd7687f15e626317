"""Recall and NDCG of ranked lists."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imcat.index.arrays import Ints

CUTOFF = 20


class Accuracy(NamedTuple):
    recall: float
    ndcg: float

    def named(self) -> dict[str, float]:
        return {f"recall@{CUTOFF}": self.recall, f"ndcg@{CUTOFF}": self.ndcg}


def accuracy(hits: NDArray[np.bool_], relevant: Ints) -> Accuracy:
    """Means over users. hits (U, 20 or fewer): which ranks hold one of the user's (U,) relevant items."""
    gains = 1 / np.log2(np.arange(CUTOFF) + 2)
    ideal = gains.cumsum()[relevant.clip(max=CUTOFF) - 1]
    recall, ndcg = hits.sum(axis=1) / relevant, hits @ gains[: hits.shape[1]] / ideal
    return Accuracy(float(recall.mean()), float(ndcg.mean()))
