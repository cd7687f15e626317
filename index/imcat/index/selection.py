"""Picking from a batch's items, at a cost that does not grow with the catalogue or depend on the batch."""

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints

_ITEM_BITS = 0xFFFFFFFF
_LAST_KEY = np.iinfo(np.int64).max
_GROUPS_FOR_EACH = 4
_BUCKETS = 4096


def sort_keys(merits: Floats, items: Ints) -> Ints:
    """Integers that rise as `merits` fall. The items are their low half, and so break ties."""
    bits = np.subtract(0, merits, dtype=np.float32).view(np.int32)
    return np.asarray((bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | items)


def in_order(merits: Floats, items: Ints) -> Ints:
    """Those items, the best first."""
    return np.sort(sort_keys(merits, items)) & _ITEM_BITS


def best_places(scores: Floats, count: int) -> Ints:
    """(B, N) -> (B, count or N), the best first."""
    if not 0 < _GROUPS_FOR_EACH * count <= scores.shape[1] // 2:
        return in_order(scores, np.arange(scores.shape[1]))[:, :count]
    cells = _contenders(scores, count, -np.inf)
    rows, places = np.divmod(cells, scores.shape[1])
    keys = in_rows(rows, sort_keys(scores.take(cells), places), len(scores), _LAST_KEY)
    return np.asarray(np.sort(keys)[:, :count] & _ITEM_BITS)


def top_total(scores: Floats, count: int) -> Floats:
    """(B, N) -> (B, 1). The sum of the best `count`, of those that are positive."""
    if _GROUPS_FOR_EACH * count <= scores.shape[1] // 2:
        cells = _contenders(scores, count, 1e-30)
        scores = in_rows(cells // scores.shape[1], scores.take(cells), len(scores), 0, count)
    return np.asarray(np.maximum(np.sort(scores)[:, -count:], 0).sum(axis=1, keepdims=True))


def _contenders(scores: Floats, count: int, least: float) -> Ints:
    """Cells that include each row's best, found in two quick passes: a partition would cost three times that.

    If `count` groups of a row each have a score of so much, then so do its best.
    """
    size = min(scores.shape[1] // (_GROUPS_FOR_EACH * count), 16)
    groups = scores.shape[1] // size
    maxima = scores[:, : size * groups].reshape(len(scores), size, groups).max(axis=1)
    maxima.partition(groups - count)
    return np.flatnonzero(scores >= np.maximum(maxima[:, groups - count, None], least))


def in_rows(rows: Ints, values: np.ndarray, count: int, filler: float, width: int = 1) -> np.ndarray:
    """Values that lie end to end, as `count` rows that are filled up to one length of at least `width`."""
    lengths = np.diff(rows.searchsorted(np.arange(count + 1)))
    filled = np.arange(max(lengths.max(), width)) < lengths[:, None]
    table = np.full(filled.shape, filler, values.dtype)
    table[filled] = values
    return table


def distinct(numbers: Ints) -> Ints:
    """Of those that are not negative, in order. `np.unique` takes several times as long."""
    numbers = np.sort(numbers)
    return np.asarray(numbers[np.diff(numbers, prepend=-1) != 0])


def first_listed(order: Ints, listed: Flags, count: int) -> Ints:
    """The first `count` of an order that are `listed`, reading no more of it than needed."""
    length = 2 * count
    while len(found := order[:length][listed.take(order[:length])]) < count and length < len(order):
        length *= 8
    return found[:count]


class PairSet:
    """Pairs of one of B users and an item."""

    def __init__(self, count: int, users: Ints, items: Ints) -> None:
        keys = (users << 32 | items).ravel()
        self._order = keys.argsort()
        self._keys, self._rows = keys.take(self._order), np.arange(count)[:, None]
        # Most that are looked for are not there, and this rules those out far sooner than a search.
        self._buckets = np.zeros(count * _BUCKETS, np.bool_)
        self._buckets[users * _BUCKETS + (items & _BUCKETS - 1)] = True

    def places(self, items: Ints) -> Ints:
        """(B, P) -> (B, P). Where each pair came among those given, or -1."""
        maybe = np.flatnonzero(self._buckets.take(self._rows * _BUCKETS + (items & _BUCKETS - 1)))
        keys = maybe // items.shape[1] << 32 | items.take(maybe)
        found, places = self._keys.searchsorted(keys), np.full(items.shape, -1)
        is_there = self._keys.take(found, mode="clip") == keys if len(keys) else np.zeros(0, np.bool_)
        places.put(maybe[is_there], self._order.take(found[is_there]))
        return places

    def has(self, items: Ints) -> Flags:
        return self.places(items) >= 0
