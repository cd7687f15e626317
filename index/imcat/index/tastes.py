"""A batch of B users' histories, as the model sees them."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from imcat.core.history import History
from imcat.index.arrays import Flags, Floats, Ints, unit_vectors
from imcat.index.overlay import Shelf
from imcat.index.ranker import AVERAGED, ITEM_FEATURES
from imcat.index.selection import PairSet
from imcat.index.stock import Stock

MAX_HISTORY = 2000
# However much a user dislikes, their likes stay what their list is about.
_MAX_DISLIKED_SHARE = 0.5
_SLIGHT_SHARE = 0.04
_AVERAGED = np.array([ITEM_FEATURES.index(name) for name in AVERAGED])
_CELLS_AT_ONCE = 1 << 20
_CELLS_FOR_A_LIKE = 25
_FIELD = 10_000
_USERS_AT_ONCE = 128


class Tastes:
    """The H likes and dislikes that count lie end to end in `users`, `items` and `weights`."""

    def __init__(self, stock: Stock, histories: Sequence[History], tags: Sequence[int] = ()) -> None:
        """Every user is also taken to have said that they like those distinct `tags`, each worth a like."""
        self.stock, model = stock, stock.model
        self.count, self.tags = len(histories), np.array(tags, np.intp)
        ids, strengths, times = (list(chain.from_iterable(column)) for column in zip(*histories, strict=True))
        users = np.repeat(np.arange(self.count), [len(history.items) for history in histories])
        items, weights = stock.places(ids), np.array(strengths, np.float32)
        known = items >= 0
        self._told = ids, users, items
        self.met: tuple[Ints, Ints] = users[known], items[known]
        """Each user and item of the histories, whether or not it counts."""
        self.seen = PairSet(self.count, *self.met)
        self._disliked = weights[known] < 0

        counted = np.flatnonzero(known & (weights != 0))
        if len(counted) > MAX_HISTORY:
            owners = users[counted]
            counted = counted[owners.searchsorted(owners, "right") - np.arange(len(owners)) <= MAX_HISTORY]
        self.users: Ints = users[counted]
        self.items: Ints = items[counted]
        self.offsets = self.users.searchsorted(np.arange(self.count + 1))
        """(B + 1,). Where each user's start."""
        weights = weights[counted]
        if model.recency and len(counted):
            weights *= (1 + self._ages(np.array(times, np.float64)[counted])) ** -model.recency
        liked, rarities = weights > 0, stock.history_weights.take(self.items)
        if not liked.all():
            factors = self._dislike_weights(weights * rarities, model.dislike_weight)
            weights[~liked] *= factors[self.users[~liked]]
        self.weights: Floats = weights
        """Negative for a dislike."""

        shares = weights * rarities
        sums = sum(part @ shelf.vectors.reshape(part.shape[1], -1) for shelf, part in self.matrices(shares))
        if len(tags):
            stated = unit_vectors(model.embeddings.tag_vectors[self.tags])
            slices = np.eye(model.embeddings.intents, dtype=np.float32)[
                model.embeddings.tag_intents[self.tags]
            ]
            sums += (slices.T @ stated).ravel()
        lengths = np.sqrt(np.einsum("bd,bd->b", sums, sums))
        self.personal: Flags = lengths > 0
        """(B,). False where the model has learnt nothing of what the user likes."""
        lengths[~self.personal] = 1
        self.vectors: Floats = (sums / lengths[:, None]).reshape(self.count, model.embeddings.intents, -1)
        """(B, K, c), of length 1."""
        self.shares: Floats = shares / lengths.take(self.users)
        """(H,). Each item's weight in its user's vector."""

        self._liked = liked
        self.likes = np.maximum(self._by_user(liked), 1)
        """(B,). How many count, and at least 1."""
        self._focus = self.personal * lengths / np.maximum(self._by_user(np.abs(shares)) + len(tags), 1e-9)

    def nearest(self, queries: Floats, count: int, intent: int | None) -> Ints:
        """(B, count or I). The model's best items for (B, K, c) queries, with any seen ones last."""
        users, items = self.met
        counts = np.bincount(users[items < self.stock.learnt], minlength=self.count)
        model = self.stock.model
        return model.indexes.best_unseen(queries, self.seen, counts, count, intent, model.breadth**2)

    def barred(self, items: Ints, allow_seen: bool) -> Flags:
        """(B, P) -> (B, P). Whether each must not be listed."""
        places = self.seen.places(items)
        barred = np.append(self._disliked, False).take(places) if allow_seen else places >= 0
        return barred | np.isin(items, self.stock.replaced) if len(self.stock.replaced) else barred

    def without_barred(self, flags: Flags, user: int, allow_seen: bool) -> Flags:
        """A copy of the (N,) flags, for one user."""
        (users, items), listed = self.met, flags.copy()
        listed[items[(users == user) & (self._disliked | (not allow_seen))]] = False
        listed[self.stock.replaced] = False
        return listed

    def unlearnt(self) -> list[list[str]]:
        """Each user's items that would count otherwise if their tags changed."""
        ids, users, items = self._told
        found: list[list[str]] = [[] for _ in range(self.count)]
        places = np.flatnonzero((items < 0) | self.stock.is_new.take(items))
        for user, place in zip(users[places].tolist(), places.tolist(), strict=True):
            found[user].append(ids[place])
        return found

    def intent_shares(self) -> Floats:
        """(B, K). How the users' likes divide among the intents that are their own; the others have 0."""
        embeddings = self.stock.model.embeddings
        totals = np.zeros((self.count, embeddings.intents))
        # By homes and not by slices, or a tag that is on everything would give everyone its intent.
        np.add.at(totals, (self.users, self.stock.homes.take(self.items)), np.maximum(self.weights, 0))
        totals += np.bincount(embeddings.tag_intents[self.tags], minlength=embeddings.intents)
        shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-9)
        return np.asarray(shares * (shares >= np.minimum(_SLIGHT_SHARE, shares.max(axis=1, keepdims=True))))

    def features(self, votes: Floats) -> Floats:
        """(B, 6). For the ranker, given the (H,) sums of the neighbours' votes for the items."""
        own_votes = self._by_user(self._liked * votes)
        own_votes /= np.maximum(self._by_user(np.maximum(self.weights, 0)), 1e-9)
        liked = self.stock.features.take(self.items).T[_AVERAGED] * self._liked
        means = [self._by_user(feature) / self.likes for feature in liked]
        return np.array([np.log(self.likes), self._focus, np.log(0.01 + own_votes.clip(min=0)), *means]).T

    def matrices(self, values: Floats) -> Iterator[tuple[Shelf, csr_array]]:
        """(H,) -> for each shelf that holds any of the items, (B, its items)."""
        stock = self.stock
        parts = [(values, self.items, self.offsets)]
        if stock.added and (late := self.items >= stock.learnt).any():
            parts = [
                (
                    values[chosen],
                    self.items[chosen] - start,
                    np.flatnonzero(chosen).searchsorted(self.offsets),
                )
                for chosen, start in [(~late, 0), (late, stock.learnt)]
            ]
        for shelf, (data, items, offsets) in zip(stock.shelves, parts, strict=False):
            arrays = data, items.astype(np.int32), offsets.astype(np.int32)
            yield shelf, csr_array(arrays, shape=(self.count, len(shelf.vectors)))

    def _by_user(self, values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(self.users, values, self.count), np.float64)

    def _ages(self, times: Floats) -> Ints:
        """How many of the same user's moments come after each. No clock enters, so a list does not expire."""
        moments = np.cumsum(np.diff(times, prepend=times[0]) != 0)
        return np.asarray(moments[self.offsets[self.users + 1] - 1] - moments)

    def _dislike_weights(self, weights: Floats, most: float) -> Floats:
        liked, disliked = self._by_user(np.maximum(weights, 0)), self._by_user(np.maximum(-weights, 0))
        return np.asarray(np.minimum(most, _MAX_DISLIKED_SHARE * liked / np.maximum(disliked, 1e-9)))


def in_batches(stock: Stock, histories: Sequence[History]) -> Iterator[Tastes]:
    """In order, and few enough at a time to keep a scorer's memory small."""
    model, start, longest = stock.model, 0, 0
    looked_at = (_FIELD * model.breadth or stock.learnt) + len(stock.added)
    for end, history in enumerate(histories, 1):
        longest = max(longest, len(history.items))
        cells = (end - start) * (looked_at + longest * _CELLS_FOR_A_LIKE)
        if cells >= _CELLS_AT_ONCE or end - start == _USERS_AT_ONCE or end == len(histories):
            yield Tastes(stock, histories[start:end])
            start, longest = end, 0
