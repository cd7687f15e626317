"""The sources of evidence that a user will like an item, for a batch of B users.

Each is a sum of terms, one for each intent and each of the H items in the users' histories. For N items
of each user's, `by_intent` gives (B, N, K). For one item and a batch of one, `by_like` gives (H, K).

The neighbours and the tags each give two sources: the sum of their votes for an item, and the Euclidean
length of the votes in favour. That tells one strong link, such as a sequel's, from many weak ones, and is
still a sum: of each vote's square over the length.
"""

import numpy as np

from imcat.index.arrays import Floats, Ints, TagRidge, entries
from imcat.index.model import Predictor
from imcat.index.tastes import Tastes


class IntentSource:
    """The user's cosine with the item, less that with the average item."""

    def __init__(self, model: Predictor, tastes: Tastes) -> None:
        self._embeddings, self._tastes = model.embeddings, tastes
        self._offsets = np.einsum("bkc,kc->bk", tastes.vectors, model.embeddings.average)

    def scores(self, items: Ints) -> Floats:
        """(B, N) -> (B, N)."""
        vectors = self._embeddings.vectors.take(items, axis=0)
        products = np.einsum("bnkc,bkc->bn", vectors, self._tastes.vectors)
        return np.asarray(products - self._offsets.sum(axis=1, keepdims=True))

    def by_intent(self, items: Ints) -> Floats:
        vectors = self._embeddings.vectors.take(items, axis=0)
        return np.asarray(np.einsum("bnkc,bkc->bnk", vectors, self._tastes.vectors) - self._offsets[:, None])

    def by_like(self, item: int) -> Floats:
        return self.along(self._embeddings.vectors[item] - self._embeddings.average)

    def along(self, target: Floats) -> Floats:
        """(H, K). The terms of the user's product with the (K, c) `target`."""
        vectors = self._embeddings.vectors.take(self._tastes.items, axis=0)
        return np.asarray(np.einsum("hkc,kc,h->hk", vectors, target, self._tastes.shares))


class NeighbourSource:
    """Each item of the history votes for or against its neighbours."""

    def __init__(self, model: Predictor, tastes: Tastes) -> None:
        self._shape = (tastes.count, len(model.items))
        self._intent_count = model.embeddings.intents
        table = model.neighbours
        self._width = table.items.shape[1]
        self._cells = (
            table.items.take(tastes.items, axis=0) + tastes.users[:, None] * self._shape[1]
        ).ravel()
        self._intents = table.intents.take(tastes.items, axis=0).ravel()
        self._votes = (table.weights.take(tastes.items, axis=0) * tastes.weights[:, None]).ravel()
        self._liked = tastes.weights > 0
        self.sums = _tally(self._cells, self._votes, self._shape)
        """(B, I)."""

    def within(self, intent: int) -> Floats:
        """(B, I). That intent's part of `sums`."""
        return _tally(self._cells, self._votes * (self._intents == intent), self._shape)

    def by_intent(self, items: Ints) -> tuple[Floats, Floats]:
        places = np.zeros(self._shape, np.int32)
        places[np.arange(len(items))[:, None], items] = np.arange(1, items.size + 1).reshape(items.shape)
        places = places.take(self._cells)
        chosen = np.flatnonzero(places > 0)
        sums, squares = self._split(chosen, places.take(chosen) - 1, items.shape)
        return sums, _shares_of_length(squares, 2)

    def by_like(self, item: int) -> tuple[Floats, Floats]:
        chosen = np.flatnonzero(self._cells == item)
        sums, squares = self._split(chosen, chosen // self._width, self._liked.shape)
        return sums, _shares_of_length(squares, (0, 1))

    def _split(self, chosen: Ints, groups: Ints, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The chosen votes, and the squares of those in favour, added up by group and intent."""
        bins, votes = groups * self._intent_count + self._intents.take(chosen), self._votes.take(chosen)
        in_favour = np.maximum(votes, 0) * self._liked.take(chosen // self._width)
        return _binned(bins, votes, in_favour, (*shape, self._intent_count))


class TagSource:
    """Each of an item's tags votes with the user's coefficient for it, in that tag's intent."""

    def __init__(self, model: Predictor, tastes: Tastes) -> None:
        self._ridge, self._tastes = model.tag_ridge, tastes
        self._intent_count = model.embeddings.intents
        self._coefficients = self._ridge.coefficients(tastes.matrix(tastes.weights))
        self.sums = self._ridge.scores(self._coefficients)
        """(B, I)."""

    def lengths(self, some: TagRidge) -> Floats:
        """(B, N). The second source, for the N items that `some` holds."""
        return np.sqrt(some.scores(np.square(np.maximum(self._coefficients, 0))) * some.gains)

    def within(self, intent: int) -> Floats:
        """(B, I). That intent's part of `sums`."""
        return self._ridge.scores(self._coefficients * (self._ridge.intents == intent))

    def by_intent(self, items: Ints) -> tuple[Floats, Floats]:
        ridge = self._ridge
        owners, places = entries(ridge.marks, items.ravel())
        tags = ridge.marks.indices.take(places)
        rows = np.repeat(np.arange(len(items)) * len(ridge.intents), items.shape[1])
        votes = self._coefficients.take(rows.take(owners) + tags) * ridge.gains.take(items).take(owners)
        bins = owners * self._intent_count + ridge.intents.take(tags)
        sums, squares = _binned(bins, votes, np.maximum(votes, 0), (*items.shape, self._intent_count))
        return sums, _shares_of_length(squares, 2)

    def by_like(self, item: int) -> tuple[Floats, Floats]:
        ridge = self._ridge
        tags = ridge.marks.indices[ridge.marks.indptr[item] : ridge.marks.indptr[item + 1]]
        # The inverse is symmetric, and its rows are quicker to read than its columns.
        by_tag = ridge.marks[self._tastes.items] @ ridge.inverse[tags].T
        by_tag *= self._tastes.weights[:, None] * ridge.gains[item]
        in_favour = np.maximum(by_tag.sum(axis=0), 0)
        clusters = np.eye(self._intent_count)[ridge.intents[tags]]
        return by_tag @ clusters, _shares_of_length((by_tag * in_favour) @ clusters, (0, 1))


def _tally(bins: Ints, votes: Floats, shape: tuple[int, ...]) -> Floats:
    totals = np.zeros(shape, np.float32)
    # An equal type is not enough for NumPy's fast loop, and an unpickled array's is only equal.
    np.add.at(totals.ravel(), bins, votes.view(np.float32))
    return totals


def _binned(bins: Ints, votes: Floats, in_favour: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    return _tally(bins, votes, shape), _tally(bins, np.square(in_favour), shape)


def _shares_of_length(squares: Floats, axis: int | tuple[int, int]) -> Floats:
    return np.asarray(squares / np.sqrt(np.maximum(squares.sum(axis=axis, keepdims=True), 1e-30)))
