"""One order of a model's I items, for each of B users, whose start is known without scoring them all.

The best candidates are the user's *pool*. A seen item is never a candidate, so it joins the pool if its blend
would have earned it a place. Any other item has its blend, shifted to lie below the pool.
"""

from functools import cached_property

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.blend import SEEN

_BELOW_POOL = 1e-3
_TOP = 20


class Tiers:
    def __init__(self, items: Ints, blends: Floats, merits: Floats, seen: Flags) -> None:
        """The pool's (B, P) `items` have those `blends`, and are ordered by `merits`. `seen` is (B, N)."""
        self.items, self._blends, self._seen = items, blends, seen
        self._rows, self._unseen = np.arange(len(items))[:, None], blends > SEEN
        self.merits = np.where(self._unseen, merits, -np.inf)

    @cached_property
    def floor(self) -> Floats:
        """(B, 1). The pool's lowest merit."""
        return self._lowest(self.merits)

    @cached_property
    def top(self) -> Floats:
        """(B, 1). The mean of its best."""
        return _top(self.merits)

    def ladder(self, gone: Ints) -> Floats:
        """(B, P). The pool's merits, rising, with -inf for items that are `gone`."""
        return np.sort(
            np.where(np.isin(self.items, gone), -np.inf, self.merits) if len(gone) else self.merits
        )

    def places(self, items: Ints) -> Ints:
        """(B, P). Where each item is in its user's pool, or -1."""
        places = np.full(self._seen.shape, -1, np.min_scalar_type(-self.items.shape[1]))
        places[self._rows, self.items] = np.where(self._unseen, np.arange(self.items.shape[1]), -1)
        return np.asarray(places[self._rows, items])

    def of(self, items: Ints, blends: Floats) -> Floats:
        """(B, P). The merits of any items."""
        places, outside = self.places(items), self._outside(blends, self._seen[self._rows, items])
        return np.where(places >= 0, self.merits[self._rows, places], outside)

    def of_all(self, blends: Floats) -> Floats:
        """(B, I)."""
        merits, pool = self._outside(blends, self._seen[:, : blends.shape[1]]), (self._rows, self.items)
        merits[pool] = np.where(self._unseen, self.merits, merits[pool])
        return merits

    def _outside(self, blends: Floats, seen: Flags) -> Floats:
        edge = self._lowest(self._blends)
        merits = self.floor - _BELOW_POOL + np.minimum(blends - edge, 0)
        if (joining := seen & (blends >= edge)).any():
            merits[joining] = np.maximum(blends + (self.top - _top(self._blends)), self.floor)[joining]
        return np.asarray(merits)

    def _lowest(self, values: Floats) -> Floats:
        lowest = values.min(axis=1, keepdims=True, where=self._unseen, initial=np.inf)
        return np.where(lowest < np.inf, lowest, 0)


def _top(values: Floats) -> Floats:
    """(B, 1). The mean of the best that are not a seen item's, or 0."""
    best = np.sort(values, axis=1)[:, -_TOP:]
    counts = (unseen := best > SEEN).sum(axis=1, keepdims=True, dtype=np.float32)
    return np.asarray(np.where(unseen, best, 0).sum(axis=1, keepdims=True) / np.maximum(counts, 1))


def sort_keys(merits: Floats, items: Ints) -> Ints:
    """Integers that rise as `merits` fall. The items are their low half, and so break ties."""
    bits = np.subtract(0, merits, dtype=np.float32).view(np.int32)
    return np.asarray((bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | items)
