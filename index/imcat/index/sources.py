"""The sources of evidence that a user will like an item, for a batch of B users.

Each is a sum of terms, one for each intent and each of the H items in the users' histories. For P items
of each user's, `by_intent` gives (B, P, K). For one item and a batch of one, `by_like` gives (H, K).

The neighbours and the tags each give two sources: the sum of their votes for an item, and the Euclidean
length of the votes in favour. That tells one strong link, such as a sequel's, from many weak ones, and is
still a sum: of each vote's square over the length.
"""

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Flags, Floats, Ints, TagRidge
from imcat.index.fields import Field
from imcat.index.overlay import Shelf
from imcat.index.selection import best_places
from imcat.index.tastes import Tastes

_LEADING_TAGS = 32
_READ_FOR_EACH = 16


class IntentSource:
    """The user's cosine with the item, less that with the average item."""

    def __init__(self, tastes: Tastes) -> None:
        self._stock, self._tastes = tastes.stock, tastes
        self._average = tastes.stock.model.embeddings.average
        self._offsets = np.einsum("bkc,kc->bk", tastes.vectors, self._average)

    def scores(self, items: Ints, intent: int | None = None) -> Floats:
        """(B, P) -> (B, P)."""
        if 2 * items.shape[1] > self._stock.learnt and not (items >= self._stock.learnt).any():
            return np.take_along_axis(self.sweep(self._stock.shelves[0], intent), items, axis=1)
        return self._products(_part(self._vectors(items), intent), intent)

    def sweep(self, shelf: Shelf, intent: int | None) -> Floats:
        """(B, the shelf's items)."""
        return self._products(_part(shelf.vectors, intent), intent)

    def query(self, intent: int | None) -> tuple[Floats, Floats]:
        """(B, d) and (B, 1). A score is a whole vector's product with the first, less the second."""
        vectors = self._tastes.vectors
        if intent is not None:
            vectors = vectors * (np.arange(vectors.shape[1]) == intent)[:, None]
        return _part(vectors, None), self._offset(intent)

    def by_intent(self, items: Ints) -> Floats:
        products = np.einsum("bnkc,bkc->bnk", self._vectors(items), self._tastes.vectors)
        return np.asarray(products - self._offsets[:, None])

    def by_like(self, item: int) -> Floats:
        return self.along(self._vectors(np.array([item]))[0] - self._average)

    def along(self, target: Floats) -> Floats:
        """(H, K). The terms of the user's product with the (K, c) `target`."""
        return np.asarray(
            np.einsum("hkc,kc,h->hk", self._vectors(self._tastes.items), target, self._tastes.shares)
        )

    def _vectors(self, items: Ints) -> Floats:
        return self._stock.vectors.take(items)

    def _products(self, vectors: Floats, intent: int | None) -> Floats:
        # Unlike a matrix product, this rounds an item's score alike however many are scored.
        products = np.einsum("...d,...d->...", vectors, _part(self._tastes.vectors, intent)[:, None])
        return np.asarray(products - self._offset(intent))

    def _offset(self, intent: int | None) -> Floats:
        offsets = self._offsets if intent is None else self._offsets[:, intent : intent + 1]
        return np.asarray(offsets.sum(axis=1, keepdims=True))


def neighbours_of(tastes: Tastes) -> Ints:
    """(H, N). An overlay's items have none, and get another item's, with no weight."""
    return tastes.stock.model.neighbours.items.take(tastes.items, axis=0, mode="clip")


class NeighbourSource:
    """Each item of the history votes for or against its neighbours, which are all in the field."""

    def __init__(self, tastes: Tastes, field: Field) -> None:
        stock, table = tastes.stock, tastes.stock.model.neighbours
        self._tastes, self._field = tastes, field
        self._intent_count, self._width = stock.model.embeddings.intents, table.items.shape[1]
        self._cells = field.cells(tastes.users[:, None], neighbours_of(tastes)).ravel()
        self._intents = table.intents.take(tastes.items, axis=0, mode="clip").ravel()
        weights = tastes.weights * (tastes.items < stock.learnt)
        self._votes = (table.weights.take(tastes.items, axis=0, mode="clip") * weights[:, None]).ravel()
        self._liked = tastes.weights > 0
        self.sums = _tally(self._cells, self._votes, field.shape)

    def within(self, intent: int | None) -> Floats:
        """That intent's part of `sums`, or for None, all of it."""
        if intent is None:
            return self.sums
        chosen = np.flatnonzero(self._intents == intent)
        return _tally(self._cells.take(chosen), self._votes.take(chosen), self._field.shape)

    def own_votes(self) -> Floats:
        """(H,). The sums for the histories' own items."""
        cells = self._field.cells(self._tastes.users, self._tastes.items)
        return np.asarray(self.sums.take(cells) * (cells >= 0))

    def by_intent(self, items: Ints) -> tuple[Floats, Floats]:
        # The last takes the items that are not in the field.
        places = np.zeros(self.sums.size + 1, np.min_scalar_type(items.size))
        places[self._field.cells(np.arange(len(items))[:, None], items).ravel()] = np.arange(
            1, items.size + 1
        )
        places = places.take(self._cells)
        chosen = np.flatnonzero(places > 0)
        sums, squares = self._split(chosen, places.take(chosen).astype(np.intp) - 1, items.shape)
        return sums, _shares_of_length(squares, 2)

    def by_like(self, item: int) -> tuple[Floats, Floats]:
        chosen = np.flatnonzero(neighbours_of(self._tastes) == item)
        sums, squares = self._split(chosen, chosen // self._width, self._liked.shape)
        return sums, _shares_of_length(squares, (0, 1))

    def _split(self, chosen: Ints, groups: Ints, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The chosen votes, and the squares of those in favour, added up by group and intent."""
        bins, votes = groups * self._intent_count + self._intents.take(chosen), self._votes.take(chosen)
        in_favour = np.maximum(votes, 0) * self._liked.take(chosen // self._width)
        return _binned(bins, votes, in_favour, (*shape, self._intent_count))


class TagSource:
    """Each of an item's tags votes with the user's coefficient for it, in that tag's intent."""

    def __init__(self, tastes: Tastes) -> None:
        self._stock, self._tastes, model = tastes.stock, tastes, tastes.stock.model
        self._ridge, self._intent_count = model.tag_ridge, model.embeddings.intents
        first, *later = (shelf.ridge.coefficients(part) for shelf, part in tastes.matrices(tastes.weights))
        self._coefficients: Floats = sum(later, first)
        if len(tastes.tags):
            # A like would also count against the tags that usually come with this one.
            stated = np.isin(model.embeddings.tags_by_use[: len(self._ridge.intents)], tastes.tags)
            self._coefficients += stated * self._ridge.inverse.diagonal()

    def coefficients(self, intent: int | None) -> Floats:
        """(B, M). Those of one intent's tags, or for None, of all."""
        return self._coefficients if intent is None else self._coefficients * (self._ridge.intents == intent)

    def leaders(self, user: int, count: int, intent: int | None, listed: Flags | None = None) -> Ints:
        """At most `count` items: those that get most from the user's strongest tags, but for common ones."""
        holders, votes = self._stock.model.tag_holders, self.coefficients(intent)[user]
        tags = best_places(votes[None], _LEADING_TAGS)[0]
        tags, budget = tags[votes.take(tags) > 0], _READ_FOR_EACH * count * (1 if listed is None else 8)
        starts, ends = holders.indptr.take(tags), holders.indptr.take(tags + 1)
        tags, starts, ends = (part[ends - starts <= budget] for part in (tags, starts, ends))
        taken = np.count_nonzero(np.cumsum(ends - starts) <= budget)
        keys = np.concatenate(
            [
                holders.indices[:0],
                *(
                    holders.indices[start:end] * _LEADING_TAGS + n
                    for n, (start, end) in enumerate(zip(starts[:taken], ends, strict=False))
                ),
            ]
        )
        keys = np.sort(keys if listed is None else keys[listed.take(keys // _LEADING_TAGS)])
        items, which = np.divmod(keys, _LEADING_TAGS)
        firsts = np.flatnonzero(np.diff(items, prepend=-1))
        if not len(firsts):
            return firsts
        sums = np.add.reduceat(votes.take(tags).take(which), firsts)
        return np.asarray(items.take(firsts.take(best_places(sums[None], count)[0])))

    def lengths(self, some: TagRidge, intent: int | None) -> Floats:
        """That intent's part of the second source, for the items that `some` holds."""

        def squares(intent: int | None) -> Floats:
            return some.scores(np.square(np.maximum(self.coefficients(intent), 0))) * some.gains

        lengths = np.sqrt(squares(None))
        return lengths if intent is None else squares(intent) / np.maximum(lengths, 1e-15)

    def by_intent(self, items: Ints) -> tuple[Floats, Floats]:
        owners, tags, _ = self._marks(items.ravel())
        rows = np.repeat(np.arange(len(items)) * len(self._ridge.intents), items.shape[1])
        votes = self._coefficients.take(rows.take(owners) + tags) * self._stock.gains.take(items).take(owners)
        bins = owners * self._intent_count + self._ridge.intents.take(tags)
        sums, squares = _binned(bins, votes, np.maximum(votes, 0), (*items.shape, self._intent_count))
        return sums, _shares_of_length(squares, 2)

    def by_like(self, item: int) -> tuple[Floats, Floats]:
        """What stated tags add is in no item's terms."""
        ridge, history, gain = self._ridge, self._tastes.items, self._stock.gains.take(np.array([item]))[0]
        (_, tags, _), (owners, columns, marks) = self._marks(np.array([item])), self._marks(history)
        # The inverse is symmetric, and its rows are quicker to read than its columns.
        by_tag = (
            csr_array((marks, (owners, columns)), (len(history), len(ridge.intents))) @ ridge.inverse[tags].T
        )
        by_tag *= self._tastes.weights[:, None] * gain
        in_favour = np.maximum(self._coefficients[0, tags] * gain, 0)
        clusters = np.eye(self._intent_count)[ridge.intents[tags]]
        return by_tag @ clusters, (by_tag * in_favour) @ clusters / max(
            float(np.linalg.norm(in_favour)), 1e-15
        )

    def _marks(self, items: Ints) -> tuple[Ints, Ints, Floats]:
        return self._stock.entries(lambda shelf: shelf.ridge.marks, items)


def _part(vectors: Floats, intent: int | None) -> Floats:
    """(..., K, c) -> one slice, or for None, all of them end to end."""
    *outer, intents, width = vectors.shape
    return vectors.reshape(*outer, intents * width) if intent is None else vectors[..., intent, :]


def _tally(bins: Ints, votes: Floats, shape: tuple[int, ...]) -> Floats:
    totals = np.zeros(shape, np.float32)
    # An equal type is not enough for NumPy's fast loop, and an unpickled array's is only equal.
    np.add.at(totals.ravel(), bins, votes.view(np.float32))
    return totals


def _binned(bins: Ints, votes: Floats, in_favour: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    return _tally(bins, votes, shape), _tally(bins, np.square(in_favour), shape)


def _shares_of_length(squares: Floats, axis: int | tuple[int, int]) -> Floats:
    return np.asarray(squares / np.sqrt(np.maximum(squares.sum(axis=axis, keepdims=True), 1e-30)))
