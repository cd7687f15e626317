"""The first stage of scoring, for B users: the sources with constant weights, and the candidates by that.

Each source is scaled by the mean of its top 20 among the user's unseen items, so that the same weights
serve a user with one like and a user with a thousand. Only the model's I items are blended, so a change
to the catalogue moves no other item's score.

With an `intent`, a blend is what it would be if only that intent counted.
"""

from functools import lru_cache

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.ranker import PARENTS
from imcat.index.sources import IntentSource, NeighbourSource, TagSource
from imcat.index.tastes import Tastes

SEEN = -1e30
_NEAREST = 64
_SCALE_TOP = 20
# Below this a source's best scores are rounding error.
_FAINTEST = 1e-6


class Blend:
    def __init__(self, tastes: Tastes) -> None:
        self._stock, self._tastes = tastes.stock, tastes
        self._rows, learnt = np.arange(tastes.count)[:, None], tastes.stock.learnt
        self.intents = IntentSource(tastes)
        self.tags = TagSource(tastes)
        self.neighbours = NeighbourSource(tastes)
        self.seen: Flags = np.zeros((tastes.count, self._stock.size), np.bool_)
        """(B, N)."""
        self.seen[tastes.seen] = True
        users, items = tastes.seen
        self._seen_learnt = users[items < learnt], items[items < learnt]

        self._nearest = self.nearest(_NEAREST)
        self._cosines = self.intents.scores(self._nearest)
        self.scales = [scale(np.where(self.seen[self._rows, self._nearest], 0, self._cosines))]
        """Of each of the three blended sources, (B, 1)."""
        for source in (self.neighbours, self.tags):
            sums = source.sums[:, :learnt] - _tie_breakers(learnt)
            sums[self._seen_learnt] = 0
            self.scales.append(scale(sums))
        self._constants = (
            np.array(self.scales).take(PARENTS, axis=0) * self._stock.model.ranker.blends[:, None]
        )
        """(S, B, 2). What the unscaled sources are multiplied by, for most items and for new ones."""
        self._rests: dict[int | None, Floats] = {}

    def nearest(self, count: int, intent: int | None = None) -> Ints:
        """(B, count or I). The best by intents alone, in order, with any seen items last."""
        seen = self.seen[:, : self._stock.learnt]
        return self._stock.model.indexes.best_unseen(self._tastes.vectors, seen, count, intent)

    def best(self, count: int, intent: int | None = None) -> tuple[Ints, Floats]:
        """(B, count or I) items in no order, and their blends, which are `SEEN` if too few are unseen."""
        nearest = self._nearest if intent is None else self.nearest(_NEAREST, intent)
        rest = self._rest(intent)
        merits = rest.copy()
        merits[self._seen_learnt] = SEEN
        merits[self._rows, nearest] = -np.inf
        others = best_places(merits, min(count, merits.shape[1] - nearest.shape[1]))
        items = np.concatenate([nearest, others], axis=1)
        known = self._cosines if intent is None else self.intents.scores(nearest, intent)
        cosines = np.concatenate([known, self.intents.scores(others, intent)], axis=1)
        blends = rest[self._rows, items] + self.gates(items, 0) * cosines
        blends[self.seen[self._rows, items]] = SEEN
        chosen = self._rows, best_places(blends, count)
        return items[chosen], blends[chosen]

    def scores(self, items: Ints) -> Floats:
        """(B, P) -> (B, P)."""
        return np.asarray(
            self._rest(None)[self._rows, items] + self.gates(items, 0) * self.intents.scores(items)
        )

    def sweep(self, intent: int | None) -> Floats:
        """(B, I)."""
        gates = self.gates(np.arange(self._stock.learnt), 0)
        return np.asarray(self._rest(intent) + gates * self.intents.sweep(self._stock.shelves[0], intent))

    def gates(self, items: Ints, sources: int | slice = slice(None)) -> Floats:
        """(S, B, P). What each unscaled source is multiplied by."""
        constants = self._constants[sources]
        return np.where(self._stock.is_new.take(items), constants[..., 1:], constants[..., :1])

    def by_intent(self, items: Ints) -> Floats:
        """(B, P) items -> (S, B, P, K), unscaled. Of an item that is there twice, only the last is right."""
        intents = self.intents.by_intent(items)
        return _in_order(intents, self.neighbours.by_intent(items), self.tags.by_intent(items))

    def by_like(self, item: int) -> Floats:
        """(S, H, K), unscaled, for a batch of one."""
        return _in_order(self.intents.by_like(item), self.neighbours.by_like(item), self.tags.by_like(item))

    def _rest(self, intent: int | None) -> Floats:
        """(B, I). All of each blend but the part from the vectors."""
        if intent not in self._rests:
            model, tags = self._stock.model, self.tags.within(intent)
            usual, new = self._constants[..., :1], self._constants[..., 1:]
            blends = self.neighbours.within(intent)[:, : self._stock.learnt] * usual[1]
            blends += tags * usual[2]
            if len(items := model.new_items):
                blends[:, items] = (
                    tags[:, items] * new[2] + self.tags.lengths(model.new_item_tags, intent) * new[-1]
                )
            blends += model.baselines if intent is None else model.intent_baselines[intent]
            self._rests[intent] = blends
        return self._rests[intent]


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
