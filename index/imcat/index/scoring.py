"""Every item's one score for each of B users. Ranking and explanation both get their numbers from here.

1. Each source is scaled by the mean of its top 20 among the user's unseen items.
2. Candidates come from FAISS and from the other sources, and the best of them by the blend are the pool.
3. The ranker's network scores the pool. Any other item has its blend, shifted to lie below the pool.

Nothing here depends on what is then asked, or on the other users in the batch.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.model import Predictor
from imcat.index.ranker import BLENDED, PARENTS, features
from imcat.index.sources import IntentSource, NeighbourSource, TagSource
from imcat.index.tastes import Tastes

POOL = 100
_NEAREST = 64
_SCALE_TOP = 20
# Below this a source's best scores are rounding error.
_FAINTEST = 1e-6
_SEEN = -1e30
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
        self._model, self._tastes = model, tastes
        self._rows = np.arange(tastes.count)[:, None]
        self._intents = IntentSource(model, tastes)
        self.neighbours = NeighbourSource(model, tastes)
        self.tags = TagSource(model, tastes)
        self.seen: Flags = np.zeros((tastes.count, len(model.items)), np.bool_)
        """(B, I)."""
        self.seen[tastes.seen] = True

        nearest = self.nearest(_NEAREST)
        cosines = self._intents.scores(nearest)
        scales = [_scale(np.where(self.seen[self._rows, nearest], 0, cosines))]
        for source in (self.neighbours, self.tags):
            sums = source.sums - _tie_breakers(len(model.items))
            sums[tastes.seen] = 0
            scales.append(_scale(sums))
        self._constants = np.array(scales).take(PARENTS, axis=0) * model.ranker.blends[:, None]
        """(S, B, 2). What the blend multiplies the unscaled sources by, for most items and for new ones."""
        self._rest = self._without_intents(self.neighbours.sums, self.tags.sums)
        if len(model.new_items):
            self._rest[:, model.new_items] += self._constants[-1, :, 1:] * self.tags.lengths(
                model.new_item_tags
            )

        others = self._others(nearest, POOL, self._rest.copy())
        candidates = np.concatenate([nearest, others], axis=1)
        blends = self._blends(candidates, np.concatenate([cosines, self._intents.scores(others)], axis=1))
        blends[self.seen[self._rows, candidates]] = _SEEN
        chosen = self._rows, best_places(blends, POOL)
        items, self._pool_blends = candidates[chosen], blends[chosen]
        unseen = self._pool_blends > _SEEN

        parts = self._by_intent(items)
        sources = np.einsum("sbpk->sbp", parts)
        scaling = np.array([*scales, *(_scale(lengths * unseen) for lengths in sources[len(BLENDED) :])])
        scaled = np.moveaxis(sources * scaling, 0, 2)
        users = tastes.features(self.neighbours.sums)
        described = features(scaled, model.item_features.take(items, axis=0), users)
        activations = model.ranker.network(described)
        self._pool_gates = np.moveaxis(model.ranker.gates(activations.factors), 2, 0) * scaling
        """(S, B, P). What each unscaled source is multiplied by."""
        contributions = np.einsum("sbp,sbpk->bpk", self._pool_gates, parts)
        scores = np.einsum("bpk->bp", contributions) + model.baselines.take(items) + activations.offset
        self.pool = Pool(items, unseen, scaled, described, scores, contributions)

    def nearest(self, count: int, intent: int | None = None) -> Ints:
        """(B, count or I). The best by intents alone, in order, with any seen items last."""
        return self._model.indexes.best_unseen(self._tastes.vectors, self.seen, count, intent)

    def candidates(self, count: int, intent: int | None) -> Ints:
        """(B, 2 x count or I). Distinct items, among them `count` unseen ones if there are so many."""
        nearest = self.nearest(count, intent)
        votes, tags = (s.sums if intent is None else s.within(intent) for s in (self.neighbours, self.tags))
        return np.concatenate(
            [nearest, self._others(nearest, count, self._without_intents(votes, tags))], axis=1
        )

    def scores(self, items: Ints) -> Floats:
        """(B, N) -> (B, N)."""
        edge, floor = (
            np.where(self.pool.unseen, values, values.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
            for values in (self._pool_blends, self.pool.scores)
        )
        below = floor - _BELOW_POOL + np.minimum(self._blends(items, self._intents.scores(items)) - edge, 0)
        places = self._places(items)
        return np.where(places >= 0, self.pool.scores[self._rows, places], below)

    def contributions(self, items: Ints) -> Floats:
        """(B, N) distinct items -> (B, N, K). With the baseline, these add up to `scores`."""
        return np.asarray(np.einsum("sbn,sbnk->bnk", self._gates(items), self._by_intent(items)))

    def merits(self, items: Ints, intent: int) -> Floats:
        """(B, N) distinct items -> their blends if only this intent counted."""
        weighted = self._blend_gates(items) * self._by_intent(items)[..., intent]
        return np.asarray(weighted.sum(axis=0) + self._model.baselines.take(items))

    def terms(self, item: int) -> Floats:
        """(H, K), for a batch of one: the item's `contributions`, split by the items of the history."""
        terms = _in_order(self._intents.by_like(item), self.neighbours.by_like(item), self.tags.by_like(item))
        return np.asarray(np.einsum("s,shk->hk", self._gates(np.array([[item]]))[:, 0, 0], terms))

    def _by_intent(self, items: Ints) -> Floats:
        """(S, B, N, K), unscaled."""
        return _in_order(
            self._intents.by_intent(items), self.neighbours.by_intent(items), self.tags.by_intent(items)
        )

    def _without_intents(self, votes: Floats, tags: Floats) -> Floats:
        """(B, I). The baselines, and what the blend adds for these two sources."""
        blends = votes * self._constants[1, :, :1]
        blends += tags * self._constants[2, :, :1]
        if len(new := self._model.new_items):
            blends[:, new] = tags[:, new] * self._constants[2, :, 1:]
        blends += self._model.baselines
        return blends

    def _blends(self, items: Ints, cosines: Floats) -> Floats:
        return np.asarray(self._rest[self._rows, items] + self._blend_gates(items, 0) * cosines)

    def _blend_gates(self, items: Ints, sources: int | slice = slice(None)) -> Floats:
        constants = self._constants[sources]
        return np.where(self._model.embeddings.likes.take(items) > 0, constants[..., :1], constants[..., 1:])

    def _places(self, items: Ints) -> Ints:
        """(B, N). Where each item is in its user's pool, or -1."""
        places = np.full(self.seen.shape, -1, np.int8)
        places[self._rows, self.pool.items] = np.where(
            self.pool.unseen, np.arange(self.pool.items.shape[1]), -1
        )
        return np.asarray(places[self._rows, items])

    def _gates(self, items: Ints) -> Floats:
        """(S, B, N). What each unscaled source is multiplied by."""
        places = self._places(items)
        pooled: Floats = self._pool_gates[:, self._rows, places]
        return np.where(places >= 0, pooled, self._blend_gates(items))

    def _others(self, taken: Ints, count: int, merits: Floats) -> Ints:
        """The best items apart from those `taken`. This overwrites the (B, I) `merits`."""
        merits[self._tastes.seen] = _SEEN
        merits[self._rows, taken] = -np.inf
        return best_places(merits, min(count, merits.shape[1] - taken.shape[1]))


@lru_cache(2)
def _tie_breakers(count: int) -> Floats:
    """Too small to change a score. Most sums are exactly 0, and NumPy partitions ties ten times as slowly."""
    return np.random.default_rng(0).random(count, np.float32) * 1e-20


def _in_order(intents: Floats, neighbours: tuple[Floats, Floats], tags: tuple[Floats, Floats]) -> Floats:
    """That of `SOURCES`."""
    return np.array([intents, neighbours[0], tags[0], neighbours[1], tags[1]])


def best_places(scores: Floats, count: int) -> Ints:
    """(B, N) -> (B, count or N), in no order."""
    rest = max(scores.shape[1] - count, 0)
    return np.argpartition(scores, min(rest, scores.shape[1] - 1), axis=1)[:, rest:]


def _scale(scores: Floats) -> Floats:
    """(B, N) -> (B, 1): one over the mean of the best, or 0 if none is positive. This reorders `scores`."""
    rest = max(scores.shape[1] - _SCALE_TOP, 0)
    scores.partition(rest, axis=1)
    sizes = np.maximum(scores[:, rest:], 0).sum(axis=1, keepdims=True) / _SCALE_TOP
    return np.asarray((sizes > _FAINTEST) / np.maximum(sizes, _FAINTEST))
