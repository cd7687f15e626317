"""One order of a model's I items, for each of B users, whose start is known without scoring them all.

The best candidates are the user's *pool*. A seen item is never a candidate, so it joins the pool if its blend
would have earned it a place. Any other item has its blend, shifted to lie below the pool.
"""

from functools import cached_property

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.blend import SEEN
from imcat.index.selection import PairSet

_BELOW_POOL = 1e-3
_TOP = 20


class Tiers:
    def __init__(self, items: Ints, blends: Floats, merits: Floats, seen: PairSet) -> None:
        """The pool's (B, P) `items` have those `blends`, and are ordered by `merits`."""
        self.items, self.width, self._blends, self._seen = items, items.shape[1], blends, seen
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
        found = self._pairs.places(items)
        return np.where((found >= 0) & self._unseen.take(found), found % self.width, -1)

    def of(self, items: Ints, blends: Floats) -> Floats:
        """(B, P). The merits of any items."""
        edge = self._lowest(self._blends)
        merits = self.floor - _BELOW_POOL + np.minimum(blends - edge, 0)
        # Only those whose blends come near the pool's can be in it, or join it.
        close = np.flatnonzero((blends >= edge - _BELOW_POOL * (1 + abs(edge))).any(axis=0))
        items, blends, near = items[:, close], blends[:, close], merits[:, close]
        if (joining := self._seen.has(items) & (blends >= edge)).any():
            near[joining] = np.maximum(blends + (self.top - _top(self._blends)), self.floor)[joining]
        places = self.places(items)
        merits[:, close] = np.where(places >= 0, self.merits[self._rows, places], near)
        return np.asarray(merits)

    @cached_property
    def _pairs(self) -> PairSet:
        return PairSet(len(self.items), self._rows, self.items)

    def _lowest(self, values: Floats) -> Floats:
        lowest = values.min(axis=1, keepdims=True, where=self._unseen, initial=np.inf)
        return np.where(lowest < np.inf, lowest, 0)


def _top(values: Floats) -> Floats:
    """(B, 1). The mean of the best that are not a seen item's, or 0."""
    best = np.sort(values, axis=1)[:, -_TOP:]
    counts = (unseen := best > SEEN).sum(axis=1, keepdims=True, dtype=np.float32)
    return np.asarray(np.where(unseen, best, 0).sum(axis=1, keepdims=True) / np.maximum(counts, 1))
