"""Recall and NDCG of ranked lists, and choosing a setting by them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints

CUTOFF = 20
RECALL, NDCG = f"recall@{CUTOFF}", f"ndcg@{CUTOFF}"


class Accuracy(NamedTuple):
    """A value for each user."""

    recalls: Floats
    ndcgs: Floats

    @property
    def quality(self) -> Floats:
        """What settings are chosen by. Recall alone tells nothing apart in a catalogue of about 20 items."""
        return self.recalls + self.ndcgs

    def named(self) -> dict[str, float]:
        return {RECALL: float(self.recalls.mean()), NDCG: float(self.ndcgs.mean())}


def accuracy(hits: Flags, relevant: Ints) -> Accuracy:
    """hits (U, 20 or fewer): which ranks hold one of the user's (U,) relevant items."""
    gains = 1 / np.log2(np.arange(CUTOFF) + 2)
    ideal = gains.cumsum()[relevant.clip(max=CUTOFF) - 1]
    return Accuracy(hits.sum(axis=1) / relevant, hits @ gains[: hits.shape[1]] / ideal)


def is_gain(differences: Floats, errors: float = 1) -> bool:
    """Whether the users' mean difference is above zero by more than so many standard errors."""
    return len(differences) > 1 and bool(
        differences.mean() > errors * differences.std() / len(differences) ** 0.5
    )


def choose(default: float, others: Iterable[float], measure: Callable[[float], Accuracy]) -> float:
    """The best value, unless its lead over the default could well be noise."""
    qualities = {value: measure(value).quality for value in dict.fromkeys([default, *others])}
    best = max(qualities, key=lambda value: qualities[value].sum())
    return best if is_gain(qualities[best] - qualities[default]) else default
