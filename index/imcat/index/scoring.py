"""Every item's one score for each of B users. Ranking and explanation both get their numbers from here.

The best items by the blend are the user's *pool*, which the ranker's network scores. Any other item has
its blend, shifted to lie below the pool. Nothing depends on what is then asked, or on the rest of the batch.
"""

from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.blend import SEEN, Blend, scale
from imcat.index.model import Predictor
from imcat.index.ranker import BLENDED, features
from imcat.index.tastes import Tastes

POOL = 100
_BELOW_POOL = 1e-3


class Pool(NamedTuple):
    """P items for each user. Seen ones fill the places that a small catalogue leaves."""

    items: Ints
    unseen: Flags
    sources: Floats
    """(B, P, S), scaled."""
    features: Floats
    """(B, P, F)."""
    scores: Floats
    contributions: Floats
    """(B, P, K)."""


class Scorer:
    def __init__(self, model: Predictor, tastes: Tastes) -> None:
        self.blend = blend = Blend(model, tastes)
        self._rows = np.arange(tastes.count)[:, None]
        items, self._pool_blends = blend.best(POOL)
        unseen = self._pool_blends > SEEN

        parts = blend.by_intent(items)
        sources = np.einsum("sbpk->sbp", parts)
        scales = np.array([*blend.scales, *(scale(source * unseen) for source in sources[len(BLENDED) :])])
        scaled = np.moveaxis(sources * scales, 0, 2)
        users = tastes.features(blend.neighbours.sums)
        described = features(scaled, model.item_features.take(items, axis=0), users)
        gates, offsets = model.ranker.reweigh(described, tastes.likes)
        self._pool_gates = np.moveaxis(gates, 2, 0) * scales
        contributions = np.einsum("sbp,sbpk->bpk", self._pool_gates, parts)
        scores = np.einsum("bpk->bp", contributions) + model.baselines.take(items) + offsets
        self.pool = Pool(items, unseen, scaled, described, scores, contributions)

    def scores(self, items: Ints) -> Floats:
        """(B, N) -> (B, N)."""
        edge, floor = (
            np.where(self.pool.unseen, values, values.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
            for values in (self._pool_blends, self.pool.scores)
        )
        below = floor - _BELOW_POOL + np.minimum(self.blend.scores(items) - edge, 0)
        places = self._places(items)
        return np.where(places >= 0, self.pool.scores[self._rows, places], below)

    def contributions(self, items: Ints) -> Floats:
        """(B, N) distinct items -> (B, N, K). With the baseline, these add up to `scores`."""
        return np.asarray(np.einsum("sbn,sbnk->bnk", self._gates(items), self.blend.by_intent(items)))

    def terms(self, item: int) -> Floats:
        """(H, K), for a batch of one: the item's `contributions`, split by the items of the history."""
        gates = self._gates(np.array([[item]]))[:, 0, 0]
        return np.asarray(np.einsum("s,shk->hk", gates, self.blend.by_like(item)))

    def _places(self, items: Ints) -> Ints:
        """(B, N). Where each item is in its user's pool, or -1."""
        pool, places = self.pool, np.full(self.blend.seen.shape, -1, np.int8)
        places[self._rows, pool.items] = np.where(pool.unseen, np.arange(pool.items.shape[1]), -1)
        return np.asarray(places[self._rows, items])

    def _gates(self, items: Ints) -> Floats:
        """(S, B, N). What each unscaled source is multiplied by."""
        places = self._places(items)
        pooled: Floats = self._pool_gates[:, self._rows, places]
        return np.where(places >= 0, pooled, self.blend.gates(items))
