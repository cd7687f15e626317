"""Scoring the overlay's V items for B users.

Learnt weights would bury them, since they have no likes yet. So each is placed by its *affinity* alone: the
mean of the intents and the strongest tags, scaled so that the user's best items have about 1. That gives new
items roughly their share of the lists, among the users whom they suit, until they have likes.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints
from imcat.index.blend import Blend
from imcat.index.overlay import Shelf
from imcat.index.tiers import Tiers

_SHARES = np.array([0.5, 0, 0, 0, 0.5], np.float32)
# The affinity that earns the pool's lowest merit. One of 1 earns the mean of its best.
_ADMISSION = 0.35
_LEAST_SPREAD = 0.1
_MAX_SCALE = 20
_STEPS = 254
_ROUNDING = 1e-3


class Newcomers:
    def __init__(self, blend: Blend, scales: Floats) -> None:
        """`scales` (S, B, 1) are the sources'."""
        self._blend = blend
        self._weights = scales * _SHARES[:, None, None]
        # The scale is 0 for a user who has met all that suits them, and who most wants what is new.
        self._weights[0] = _SHARES[0] * np.where(scales[0] > 0, np.minimum(scales[0], _MAX_SCALE), _MAX_SCALE)

    def merits(self, shelf: Shelf, tiers: Tiers, intent: int | None) -> Floats:
        """(B, V)."""
        affinities = self._weights[0] * self._blend.intents.sweep(shelf, intent)
        affinities += self._weights[-1] * self._blend.tags.lengths(shelf.ridge, intent)
        return np.asarray(tiers.floor + _slope(tiers) * (affinities - _ADMISSION))

    def gates(self, tiers: Tiers) -> Floats:
        """(S, B, 1). What each unscaled source is multiplied by."""
        return self._weights * _slope(tiers)

    def reaches(self, intent: int | None) -> list[bytes]:
        """What `Arrivals` needs of each user. The tags' coefficients are rounded up to a byte."""
        weights, (vectors, offsets) = self._weights, self._blend.intents.query(intent)
        in_favour = np.maximum(self._blend.tags.coefficients(intent), 0)
        steps = in_favour.max(axis=1, keepdims=True, initial=1e-30) / _STEPS
        terms = [_ADMISSION - _ROUNDING + weights[0] * offsets, weights[-1] * steps, weights[0] * vectors]
        floats, votes = np.concatenate(terms, axis=1, dtype=np.float32), np.ceil(in_favour / steps)
        return [
            row.tobytes() for row in np.concatenate([floats.view(np.uint8), votes.astype(np.uint8)], axis=1)
        ]


class Arrivals(NamedTuple):
    """Some of an overlay's items, held ready to be tried against cached lists."""

    vectors: Floats
    marks: csr_array

    @classmethod
    def of(cls, shelf: Shelf, rows: Ints) -> Self:
        return cls(shelf.vectors[rows].reshape(len(rows), -1), shelf.ridge.marks[rows])

    def within(self, reach: bytes) -> bool:
        """False only if none of them can enter that user's pool."""
        floats = np.frombuffer(reach, np.float32, 2 + self.vectors.shape[1])
        bar, step, vector = floats[0], floats[1], floats[2:]
        squares = np.square(np.frombuffer(reach, np.uint8, offset=floats.nbytes), dtype=np.float32)
        return bool((self.vectors @ vector + step * np.sqrt(self.marks @ squares)).max() >= bar)


def _slope(tiers: Tiers) -> Floats:
    return np.asarray(np.maximum(tiers.top - tiers.floor, _LEAST_SPREAD) / (1 - _ADMISSION))
