"""The first stage of scoring, for B users: the sources with constant weights, and the candidates by that.

Each source is scaled by the mean of its top 20 among the user's unseen items, so that the same weights
serve a user with one like and a user with a thousand.
"""

from functools import lru_cache

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.model import Predictor
from imcat.index.ranker import PARENTS
from imcat.index.sources import IntentSource, NeighbourSource, TagSource
from imcat.index.tastes import Tastes

SEEN = -1e30
_NEAREST = 64
_SCALE_TOP = 20
# Below this a source's best scores are rounding error.
_FAINTEST = 1e-6


class Blend:
    def __init__(self, model: Predictor, tastes: Tastes) -> None:
        self._model, self._tastes = model, tastes
        self._rows = np.arange(tastes.count)[:, None]
        self._intents = IntentSource(model, tastes)
        self._tags = TagSource(model, tastes)
        self.neighbours = NeighbourSource(model, tastes)
        self.seen: Flags = np.zeros((tastes.count, len(model.items)), np.bool_)
        """(B, I)."""
        self.seen[tastes.seen] = True

        self._nearest = self.nearest(_NEAREST)
        self._cosines = self._intents.scores(self._nearest)
        self.scales = [scale(np.where(self.seen[self._rows, self._nearest], 0, self._cosines))]
        """Of each of the three blended sources, (B, 1)."""
        for source in (self.neighbours, self._tags):
            sums = source.sums - _tie_breakers(len(model.items))
            sums[tastes.seen] = 0
            self.scales.append(scale(sums))
        self._constants = np.array(self.scales).take(PARENTS, axis=0) * model.ranker.blends[:, None]
        """(S, B, 2). What the unscaled sources are multiplied by, for most items and for new ones."""
        self._rest = self._without_intents(self.neighbours.sums, self._tags.sums)
        if len(model.new_items):
            lengths = self._tags.lengths(model.new_item_tags)
            self._rest[:, model.new_items] += self._constants[-1, :, 1:] * lengths

    def nearest(self, count: int, intent: int | None = None) -> Ints:
        """(B, count or I). The best by intents alone, in order, with any seen items last."""
        return self._model.indexes.best_unseen(self._tastes.vectors, self.seen, count, intent)

    def best(self, count: int) -> tuple[Ints, Floats]:
        """(B, count or I) items in no order, and their blends, which are `SEEN` if too few are unseen."""
        others = self._others(self._nearest, count, self._rest.copy())
        items = np.concatenate([self._nearest, others], axis=1)
        blends = self._scores(items, np.concatenate([self._cosines, self._intents.scores(others)], axis=1))
        blends[self.seen[self._rows, items]] = SEEN
        chosen = self._rows, best_places(blends, count)
        return items[chosen], blends[chosen]

    def candidates(self, count: int, intent: int | None) -> Ints:
        """(B, 2 x count or I). Distinct items, among them `count` unseen ones if there are so many."""
        nearest = self.nearest(count, intent)
        if intent is None:
            rest = self._rest.copy()
        else:
            rest = self._without_intents(self.neighbours.within(intent), self._tags.within(intent))
        return np.concatenate([nearest, self._others(nearest, count, rest)], axis=1)

    def scores(self, items: Ints) -> Floats:
        """(B, N) -> (B, N)."""
        return self._scores(items, self._intents.scores(items))

    def merits(self, items: Ints, intent: int) -> Floats:
        """(B, N) distinct items -> their blends if only this intent counted."""
        weighted = self.gates(items) * self.by_intent(items)[..., intent]
        return np.asarray(weighted.sum(axis=0) + self._model.baselines.take(items))

    def gates(self, items: Ints, sources: int | slice = slice(None)) -> Floats:
        """(S, B, N). What each unscaled source is multiplied by."""
        constants = self._constants[sources]
        return np.where(self._model.embeddings.likes.take(items) > 0, constants[..., :1], constants[..., 1:])

    def by_intent(self, items: Ints) -> Floats:
        """(B, N) distinct items -> (S, B, N, K), unscaled."""
        intents = self._intents.by_intent(items)
        return _in_order(intents, self.neighbours.by_intent(items), self._tags.by_intent(items))

    def by_like(self, item: int) -> Floats:
        """(S, H, K), unscaled, for a batch of one."""
        return _in_order(self._intents.by_like(item), self.neighbours.by_like(item), self._tags.by_like(item))

    def _without_intents(self, votes: Floats, tags: Floats) -> Floats:
        """(B, I). The baselines, and what these two sources add."""
        blends = votes * self._constants[1, :, :1]
        blends += tags * self._constants[2, :, :1]
        if len(new := self._model.new_items):
            blends[:, new] = tags[:, new] * self._constants[2, :, 1:]
        blends += self._model.baselines
        return blends

    def _scores(self, items: Ints, cosines: Floats) -> Floats:
        return np.asarray(self._rest[self._rows, items] + self.gates(items, 0) * cosines)

    def _others(self, taken: Ints, count: int, merits: Floats) -> Ints:
        """The best items apart from those `taken`. This overwrites the (B, I) `merits`."""
        merits[self._tastes.seen] = SEEN
        merits[self._rows, taken] = -np.inf
        return best_places(merits, min(count, merits.shape[1] - taken.shape[1]))


def best_places(scores: Floats, count: int) -> Ints:
    """(B, N) -> (B, count or N), in no order."""
    rest = max(scores.shape[1] - count, 0)
    return np.argpartition(scores, min(rest, scores.shape[1] - 1), axis=1)[:, rest:]


def scale(scores: Floats) -> Floats:
    """(B, N) -> (B, 1): one over the mean of the best, or 0 if none is positive. This reorders `scores`."""
    rest = max(scores.shape[1] - _SCALE_TOP, 0)
    scores.partition(rest, axis=1)
    sizes = np.maximum(scores[:, rest:], 0).sum(axis=1, keepdims=True) / _SCALE_TOP
    return np.asarray((sizes > _FAINTEST) / np.maximum(sizes, _FAINTEST))


@lru_cache(2)
def _tie_breakers(count: int) -> Floats:
    """Too small to change a score. Most sums are exactly 0, and NumPy partitions ties far more slowly."""
    return np.random.default_rng(0).random(count, np.float32) * 1e-20


def _in_order(intents: Floats, neighbours: tuple[Floats, Floats], tags: tuple[Floats, Floats]) -> Floats:
    """That of `SOURCES`."""
    return np.array([intents, neighbours[0], tags[0], neighbours[1], tags[1]])
