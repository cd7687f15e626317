"""Every item's one score for each of B users. Ranking and explanation both get their numbers from here.

The ranker's network scores each user's pool, and `Tiers` and `Newcomers` place the other items around
it. Nothing depends on what is then asked, or on the rest of the batch.
"""

from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.blend import SEEN, Blend, scale
from imcat.index.newcomers import Newcomers
from imcat.index.ranker import BLENDED, features
from imcat.index.tastes import Tastes
from imcat.index.tiers import Tiers

POOL = 100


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
    def __init__(self, tastes: Tastes) -> None:
        self.blend = blend = Blend(tastes)
        self._stock, self._seen, model = tastes.stock, tastes.seen, tastes.stock.model
        self._rows = np.arange(tastes.count)[:, None]
        items, self._pool_blends = blend.best(POOL)
        unseen = self._pool_blends > SEEN

        parts = blend.by_intent(items)
        sources = np.einsum("sbpk->sbp", parts)
        scales = np.array([*blend.scales, *(scale(source * unseen) for source in sources[len(BLENDED) :])])
        scaled = np.moveaxis(sources * scales, 0, 2)
        users = tastes.features(blend.neighbours.own_votes())
        described = features(scaled, model.item_features.take(items, axis=0), users)
        gates, offsets = model.ranker.reweigh(described, tastes.likes)
        self._pool_gates = np.moveaxis(gates, 2, 0) * scales
        contributions = np.einsum("sbp,sbpk->bpk", self._pool_gates, parts)
        scores = np.einsum("bpk->bp", contributions) + model.baselines.take(items) + offsets
        self.pool = Pool(items, unseen, scaled, described, scores, contributions)
        self._newcomers = Newcomers(blend, scales)
        self._tiers: dict[int | None, Tiers] = {}

    def tiers(self, intent: int | None = None) -> Tiers:
        """Merits are scores or, with an intent, blends as if only that intent counted."""
        if intent not in self._tiers:
            if intent is None:
                items, blends, merits = self.pool.items, self._pool_blends, self.pool.scores
            else:
                items, blends = self.blend.best(POOL, intent)
                merits = blends
            self._tiers[intent] = Tiers(items, blends, merits, self._seen)
        return self._tiers[intent]

    def scores(self, items: Ints, intent: int | None = None) -> Floats:
        """(B, P) -> (B, P). With an intent, their merits in its order."""
        late = items - self._stock.learnt
        learnt = np.where(late < 0, items, 0)
        scores = self.tiers(intent).of(learnt, self.blend.scores(learnt, intent))
        if (late < 0).all():
            return scores
        return np.where(late < 0, scores, self.added_merits(intent)[self._rows, late.clip(min=0)])

    def added_merits(self, intent: int | None) -> Floats:
        """(B, V). Of the overlay's items."""
        return self._newcomers.merits(self._stock.shelves[1], self.tiers(intent), intent)

    def named(self, user: int, listed: Flags, count: int, intent: int | None) -> Ints:
        return self.blend.named(user, listed, count, intent)

    def reaches(self, intent: int | None) -> list[bytes]:
        return self._newcomers.reaches(self.tiers(intent), intent, self._stock.replaced)

    def contributions(self, items: Ints) -> Floats:
        """(B, P) distinct items -> (B, P, K). With the baseline, these add up to `scores`."""
        return np.asarray(np.einsum("sbn,sbnk->bnk", self._gates(items), self.blend.by_intent(items)))

    def terms(self, item: int) -> Floats:
        """(H, K), for a batch of one: the item's `contributions`, split by the items of the history."""
        gates = self._gates(np.array([[item]]))[:, 0, 0]
        return np.asarray(np.einsum("s,shk->hk", gates, self.blend.by_like(item)))

    def _gates(self, items: Ints) -> Floats:
        """(S, B, P). What each unscaled source is multiplied by."""
        places = self.tiers().places(items)
        pooled: Floats = self._pool_gates[:, self._rows, places]
        gates = np.where(places >= 0, pooled, self.blend.gates(items))
        if self._stock.added:
            return np.where(items < self._stock.learnt, gates, self._newcomers.gates(self.tiers()))
        return gates
