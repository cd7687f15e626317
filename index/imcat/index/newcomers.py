"""Scoring the overlay's V items for B users.

Learnt weights would bury them, since they have no likes yet. So each is placed by its *affinity* alone: the
mean of the intents and the strongest tags, scaled so that the user's best items have about 1. That gives new
items roughly their share of the lists, among the users whom they suit, until they have likes.
"""

from math import hypot
from typing import NamedTuple, Self

import numpy as np

from imcat.index.arrays import Floats, Ints, entries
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

    def reaches(self, tiers: Tiers, intent: int | None, replaced: Ints) -> list[bytes]:
        weights, (vectors, offsets) = self._weights, self._blend.intents.query(intent)
        admission = _ADMISSION - _ROUNDING + weights[0] * offsets
        ladder = admission + (tiers.ladder(replaced) - tiers.floor) / _slope(tiers) * (1 - _ROUNDING)
        votes = weights[-1] * np.maximum(self._blend.tags.coefficients(intent), 0)
        return encode_reaches(admission, weights[0] * vectors, votes, ladder)


def encode_reaches(admission: Floats, vectors: Floats, votes: Floats, ladder: Floats) -> list[bytes]:
    """What `Arrivals` needs of each user.

    An item's affinity is its product with the (B, d) `vectors`, plus the length of its tags' (B, M) `votes`,
    which are rounded up to a byte. It needs `admission` (B, 1) to enter the head, and `ladder` (B, P) for
    each place.
    """
    steps = votes.max(axis=1, keepdims=True, initial=1e-30) / _STEPS
    floats = np.concatenate([admission, steps, vectors, ladder], 1, dtype=np.float32)
    rounded = np.ceil(votes / steps).astype(np.uint8)
    return [row.tobytes() for row in np.concatenate([floats.view(np.uint8), rounded], axis=1)]


class Arrivals(NamedTuple):
    """Some of an overlay's items, held ready to be tried against cached lists."""

    vectors: Floats
    tags: Ints
    owners: Ints
    """Each tag's item."""
    width: int
    """M."""
    any_tags: list[int]
    """Each tag once, counted back from the end of a reach."""

    @classmethod
    def of(cls, shelf: Shelf, rows: Ints) -> Self:
        marks = shelf.ridge.marks
        owners, places = entries(marks, rows)
        tags, width = marks.indices[places], marks.shape[1]
        any_tags = (np.unique(tags) - width).tolist()
        return cls(shelf.vectors[rows].reshape(len(rows), -1), tags, owners, width, any_tags)

    def unmoved(self, reach: bytes) -> int | None:
        """How many places of that user's head are sure to stay as they are, or None if all are."""
        floats = np.frombuffer(reach, np.float32, (len(reach) - self.width) // 4)
        (count, dimensions), admission, step = self.vectors.shape, floats.item(0), floats.item(1)
        products = self.vectors.dot(floats[2 : 2 + dimensions])
        # For most users, not even an item with all these tags would come near.
        if (
            products.item(products.argmax()) + step * hypot(*map(reach.__getitem__, self.any_tags))
            < admission
        ):
            return None
        votes = np.frombuffer(reach, np.uint8, offset=floats.nbytes).take(self.tags)
        lengths = np.sqrt(np.bincount(self.owners, np.square(votes, dtype=np.float64), count))
        most = (products + step * lengths).max()
        return None if most < admission else int(np.count_nonzero(floats[2 + dimensions :] > most))


def _slope(tiers: Tiers) -> Floats:
    return np.asarray(np.maximum(tiers.top - tiers.floor, _LEAST_SPREAD) / (1 - _ADMISSION))
