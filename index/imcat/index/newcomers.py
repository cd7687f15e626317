"""Scoring the overlay's V items for B users.

Learnt weights would bury them, since they have no likes yet. So each is placed by its *affinity* alone: the
sources that tags feed, scaled so that the user's best items have about 1. That gives new items roughly
their share of the lists, among the users whom they suit, until a training has likes to judge them by.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints
from imcat.index.blend import Blend
from imcat.index.overlay import Shelf
from imcat.index.tiers import Tiers

_SHARES = np.array([0.5, 0, 0.25, 0, 0.35], np.float32)
# The affinity that earns the pool's lowest merit. One of 1 earns the mean of its best.
_ADMISSION = 0.5
_LEAST_SPREAD = 0.1
_STEPS = 126
_ROUNDING = 1e-3


class Newcomers:
    def __init__(self, blend: Blend, scales: Floats) -> None:
        """`scales` (S, B, 1) are the sources'."""
        self._blend = blend
        self._weights = scales * _SHARES[:, None, None]

    def merits(self, shelf: Shelf, tiers: Tiers, intent: int | None) -> Floats:
        """(B, V)."""
        blend, ridge, weights = self._blend, shelf.ridge, self._weights
        affinities = weights[0] * blend.intents.sweep(shelf, intent)
        affinities += weights[2] * ridge.scores(blend.tags.coefficients(intent))
        affinities += weights[-1] * blend.tags.lengths(ridge, intent)
        return np.asarray(tiers.floor + _slope(tiers) * (affinities - _ADMISSION))

    def gates(self, tiers: Tiers) -> Floats:
        """(S, B, 1). What each unscaled source is multiplied by."""
        return self._weights * _slope(tiers)

    def reaches(self, intent: int | None) -> list[bytes]:
        """What `Arrivals` needs of each user. The tags' coefficients are rounded up to a byte."""
        weights, (vectors, offsets) = self._weights, self._blend.intents.query(intent)
        coefficients = self._blend.tags.coefficients(intent)
        steps = np.abs(coefficients).max(axis=1, keepdims=True, initial=1e-30) / _STEPS
        bars = _ADMISSION - _ROUNDING + weights[0] * offsets
        terms = [bars, weights[2] * steps, weights[-1] * steps, weights[0] * vectors]
        floats, votes = np.concatenate(terms, axis=1, dtype=np.float32), np.ceil(coefficients / steps)
        return list(map(bytes, np.concatenate([floats.view(np.int8), votes.astype(np.int8)], axis=1)))


class Arrivals(NamedTuple):
    """Some of an overlay's items, held ready to be tried against cached lists."""

    vectors: Floats
    marks: csr_array

    @classmethod
    def of(cls, shelf: Shelf, rows: Ints) -> Self:
        return cls(shelf.vectors[rows].reshape(len(rows), -1), shelf.ridge.marks[rows])

    def within(self, reach: bytes) -> bool:
        """False only if none of them can enter that user's pool."""
        floats = np.frombuffer(reach, np.float32, 3 + self.vectors.shape[1])
        votes = np.frombuffer(reach, np.int8, offset=floats.nbytes).astype(np.float32)
        (bar, sum_weight, length_weight), vector = floats[:3], floats[3:]
        sums, lengths = self.marks @ votes, np.sqrt(self.marks @ np.square(np.maximum(votes, 0)))
        return bool((self.vectors @ vector + sum_weight * sums + length_weight * lengths).max() >= bar)


def _slope(tiers: Tiers) -> Floats:
    return np.asarray(np.maximum(tiers.top - tiers.floor, _LEAST_SPREAD) / (1 - _ADMISSION))
