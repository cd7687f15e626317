"""The first stage of scoring, for B users: the sources with constant weights, and the candidates by that.

Each source is scaled by the mean of its top 20 among the user's unseen items, so that the same weights
serve a user with one like and a user with a thousand. Only the model's I items are blended, so a change
to the catalogue moves no other item's score.

With an `intent`, a blend is what it would be if only that intent counted.
"""

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.fields import Field, Pairs, Vicinity, Whole
from imcat.index.ranker import PARENTS
from imcat.index.search import NEAREST
from imcat.index.selection import best_places, first_listed, top_total
from imcat.index.sources import IntentSource, NeighbourSource, TagSource, neighbours_of
from imcat.index.tastes import Tastes

SEEN = -1e30
_SCALE_TOP = 20
# Below this a source's best scores are rounding error.
_FAINTEST = 1e-6
# What each source names in a large catalogue, for each unit of the model's breadth.
_NEAR, _TAGGED, _POPULAR = 256, 256, 256


class Blend:
    def __init__(self, tastes: Tastes) -> None:
        self._stock, self._tastes, self._model = tastes.stock, tastes, tastes.stock.model
        self._rows, breadth = np.arange(tastes.count)[:, None], self._model.breadth
        self.intents, self.tags = IntentSource(tastes), TagSource(tastes)
        self._near = tastes.nearest(tastes.vectors, max(NEAREST, _NEAR * breadth), None)
        if breadth:
            # Among so many close rivals, the index's own order is too rough.
            products = self.intents.scores(self._near) + self._model.embeddings.priors.take(self._near)
            products[tastes.seen.has(self._near)] = SEEN
            self._near = self._near[self._rows, best_places(products, products.shape[1])]
        self._field: Field = self._vicinity(breadth) if breadth else Whole(self._model, tastes.count)
        self.neighbours = NeighbourSource(tastes, self._field)
        self._tag_sums = self._field.tag_sums(self.tags.coefficients(None))
        cells = self._field.cells(*tastes.met)
        self._seen_cells = cells[cells >= 0]

        nearest = self._nearest(None)
        self._cosines = self.intents.scores(nearest)
        self.scales = [scale(np.where(tastes.seen.has(nearest), 0, self._cosines))]
        """Of each of the three blended sources, (B, 1)."""
        for sums in (self.neighbours.sums, self._tag_sums):
            kept = sums.take(self._seen_cells)
            sums.put(self._seen_cells, 0)
            self.scales.append(scale(self._field.rows(sums, 0)))
            sums.put(self._seen_cells, kept)
        self._constants = np.array(self.scales).take(PARENTS, axis=0) * self._model.ranker.blends[:, None]
        """(S, B, 2). What the unscaled sources are multiplied by, for most items and for new ones."""
        self._rests: dict[int | None, Floats] = {}

    def nearest_in_order(self) -> Ints:
        """(B, P). The best by intents alone, with their priors."""
        nearest = self._nearest(None)
        places = best_places(self._cosines + self._model.embeddings.priors.take(nearest), NEAREST)
        return nearest[self._rows, places]

    def most_voted(self, count: int) -> Ints:
        """(B, count or I). The best by neighbours alone, with any seen items last."""
        votes = self.neighbours.sums.copy()
        votes.put(self._seen_cells, SEEN)
        return self._field.best(votes, count)

    def best(self, count: int, intent: int | None = None) -> tuple[Ints, Floats]:
        """(B, count or I) items, and their blends, which are `SEEN` if too few are unseen."""
        nearest, rest = self._nearest(intent), self._field_rest(intent)
        cells = self._field.cells(self._rows, nearest)
        changed = np.concatenate([self._seen_cells, cells[cells >= 0]])
        kept = rest.take(changed)
        rest.put(changed, np.where(np.arange(len(changed)) < len(self._seen_cells), SEEN, -np.inf))
        others = self._field.best(rest, min(count, self._stock.learnt - nearest.shape[1]))
        rest.put(changed, kept)
        items = np.concatenate([nearest, others], axis=1)
        known = self._cosines if intent is None else self.intents.scores(nearest, intent)
        cosines = np.concatenate([known, self.intents.scores(others, intent)], axis=1)
        blends = self._rest_of(items, intent) + self.gates(items, 0) * cosines
        blends[self._tastes.seen.has(items)] = SEEN
        chosen = self._rows, best_places(blends, count)
        return items[chosen], blends[chosen]

    def named(self, user: int, listed: Flags, count: int, intent: int | None) -> Ints:
        """In a large catalogue: some of the (I,) `listed` items, among which the user's best `count` are."""
        assert isinstance(self._field, Vicinity)
        model, own = self._model, self._field.items[self._field.users == user]
        count = max(count, _NEAR * model.breadth)
        share = min(listed.take(self._near[user]).mean(), np.count_nonzero(listed) / len(listed))
        return np.concatenate(
            [
                own[listed.take(own)],
                model.indexes.best_among(self._tastes.vectors[user], listed, share, 2 * count, intent),
                first_listed(model.by_baseline, listed, count),
                self.tags.leaders(user, count, intent, listed),
            ]
        )

    def scores(self, items: Ints, intent: int | None = None) -> Floats:
        """(B, P) -> (B, P)."""
        return np.asarray(
            self._rest_of(items, intent) + self.gates(items, 0) * self.intents.scores(items, intent)
        )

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

    def _nearest(self, intent: int | None) -> Ints:
        if intent is None:
            return self._near[:, :NEAREST]
        return self._tastes.nearest(self._tastes.vectors, NEAREST, intent)

    def _vicinity(self, breadth: int) -> Vicinity:
        tastes, rows = self._tastes, self._rows
        named = [
            tastes.met,
            (rows, self._near),
            (tastes.users[:, None], neighbours_of(tastes)),
            (rows, self._model.by_baseline[: _POPULAR * breadth]),
            *((rows[user], self.tags.leaders(user, _TAGGED * breadth, None)) for user in range(tastes.count)),
        ]
        return Vicinity(self._model, tastes.count, named)

    def _field_rest(self, intent: int | None) -> Floats:
        if intent not in self._rests:
            tags = self._tag_sums if intent is None else self._field.tag_sums(self.tags.coefficients(intent))
            self._rests[intent] = self._rest(self._field, self.neighbours.within(intent), tags, intent)
        return self._rests[intent]

    def _rest_of(self, items: Ints, intent: int | None) -> Floats:
        """(B, P) -> (B, P)."""
        cells = self._field.cells(self._rows, items)
        rest = self._field_rest(intent).take(cells)
        if len(outside := np.flatnonzero(cells < 0)):
            pairs = Pairs(self._model, len(items), outside // items.shape[1], items.take(outside))
            tags = pairs.tag_sums(self.tags.coefficients(intent))
            rest.put(outside, self._rest(pairs, np.zeros_like(tags), tags, intent))
        return rest

    def _rest(self, pairs: Whole | Pairs, votes: Floats, tags: Floats, intent: int | None) -> Floats:
        """All of each blend but the part from the vectors."""
        usual, new = self._constants[..., 0], self._constants[..., 1]
        blends = votes * usual[1].take(pairs.users)
        blends += tags * usual[2].take(pairs.users)
        if found := pairs.new():
            places, (users, ridge) = found
            lengths = self.tags.lengths(ridge, intent)
            blends[..., places] = tags[..., places] * new[2].take(users) + lengths * new[-1].take(users)
        blends += self._model.baselines_of(pairs.items, intent)
        return np.asarray(blends)


def scale(scores: Floats) -> Floats:
    """(B, N) -> (B, 1): one over the mean of the best, or 0 if none is positive."""
    sizes = top_total(scores, _SCALE_TOP) / _SCALE_TOP
    return np.asarray((sizes > _FAINTEST) / np.maximum(sizes, _FAINTEST))


def _in_order(intents: Floats, neighbours: tuple[Floats, Floats], tags: tuple[Floats, Floats]) -> Floats:
    """That of `SOURCES`."""
    return np.array([intents, neighbours[0], tags[0], neighbours[1], tags[1]])
