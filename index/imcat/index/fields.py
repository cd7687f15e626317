"""The items that are looked at for each of B users: all of a small catalogue, or a part of a large one.

Values for a field have its `shape`. A *cell* is a place in those, counted straight through.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, TagRidge, row_lengths
from imcat.index.model import Predictor
from imcat.index.selection import best_places, distinct, in_rows


class Whole:
    """Every user with each of the model's items, as (B, I)."""

    def __init__(self, model: Predictor, count: int) -> None:
        self._model, self.shape = model, (count, len(model.items))
        self.users: Ints = np.arange(count)[:, None]
        self.items = slice(None)

    def cells(self, users: Ints, items: Ints) -> Ints:
        """-1 for a pair that is not in the field."""
        return np.where(items < self.shape[1], users * self.shape[1] + items, -1)

    def tag_sums(self, coefficients: Floats) -> Floats:
        return self._model.tag_ridge.scores(coefficients)

    def new(self) -> tuple[Ints, "Part"] | None:
        """Where along the last axis the items that nobody had liked are, and those alone."""
        items = self._model.new_items
        return (items, Part(self.users, self._model.new_item_tags)) if len(items) else None

    def rows(self, values: Floats, _filler: float) -> Floats:
        return values

    def best(self, values: Floats, count: int) -> Ints:
        """(B, count) items."""
        return best_places(values, count)


class Pairs:
    """Any users with any of the model's items, end to end."""

    def __init__(self, model: Predictor, count: int, users: Ints, items: Ints) -> None:
        self._model, self._count, self.shape = model, count, items.shape
        self.users, self.items = users, items

    def tag_sums(self, coefficients: Floats) -> Floats:
        return self._ridge.scores(coefficients)

    def new(self) -> tuple[Ints, "Part"] | None:
        places = np.flatnonzero(self._model.is_new.take(self.items))
        some = Pairs(self._model, self._count, self.users.take(places), self.items.take(places))
        return (places, Part(some.users, some._ridge)) if len(places) else None

    @cached_property
    def _ridge(self) -> "_PairRidge":
        ridge = self._model.tag_ridge
        marks, width = ridge.marks[self.items], ridge.marks.shape[1]
        columns = marks.indices + np.repeat((self.users * width).astype(np.int32), row_lengths(marks))
        marks = csr_array((marks.data, columns, marks.indptr), (len(self.items), self._count * width))
        return _PairRidge(ridge.intents, marks, ridge.inverse, ridge.gains.take(self.items))


class Vicinity(Pairs):
    """The items that some source has named for each user."""

    def __init__(self, model: Predictor, count: int, named: Sequence[tuple[Ints, Ints]]) -> None:
        """Of users and items that broadcast together. An overlay's items are left out."""
        keys = distinct(np.concatenate([(users << 32 | items).ravel() for users, items in named]))
        keys = keys[keys & 0xFFFFFFFF < len(model.items)]
        super().__init__(model, count, keys >> 32, keys & 0xFFFFFFFF)
        self._keys, self._starts = keys, self.users.searchsorted(np.arange(count))[:, None]

    def cells(self, users: Ints, items: Ints) -> Ints:
        keys = users << 32 | items
        # Searching in order is several times as fast.
        order, found = keys.argsort(None), np.empty(keys.shape, np.intp)
        found.put(order, self._keys.searchsorted(keys.take(order)))
        return np.where(self._keys.take(found, mode="clip") == keys, found, -1)

    def rows(self, values: Floats, filler: float) -> Floats:
        return in_rows(self.users, values, self._count, filler)

    def best(self, values: Floats, count: int) -> Ints:
        return self.items.take(self._starts + best_places(self.rows(values, -np.inf), count))


class Part(NamedTuple):
    users: Ints
    ridge: TagRidge


class _PairRidge(TagRidge):
    """Each row's marks are in the columns of its own user."""

    def scores(self, coefficients: Floats) -> Floats:
        return np.asarray(self.marks @ coefficients.ravel() * self.gains)


Field = Whole | Vicinity
