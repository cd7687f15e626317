"""A batch of B users' histories, as the model sees them."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from imcat.core.history import History
from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.model import Predictor
from imcat.index.ranker import AVERAGED, ITEM_FEATURES

MAX_HISTORY = 2000
# However much a user dislikes, their likes stay what their list is about.
_MAX_DISLIKED_SHARE = 0.5
_AVERAGED = np.array([ITEM_FEATURES.index(name) for name in AVERAGED])


class Tastes:
    """The H likes and dislikes that count lie end to end in `users`, `items` and `weights`."""

    def __init__(self, model: Predictor, histories: Sequence[History]) -> None:
        self.count = len(histories)
        ids, strengths, times = (list(chain.from_iterable(column)) for column in zip(*histories, strict=True))
        users = np.repeat(np.arange(self.count), [len(history.items) for history in histories])
        items = np.array(model.items.places(ids), np.intp)
        weights, known = np.array(strengths, np.float32), items >= 0
        self.seen = users[known], items[known]

        counted = np.flatnonzero(known & (weights != 0))
        if len(counted) > MAX_HISTORY:
            owners = users[counted]
            counted = counted[owners.searchsorted(owners, "right") - np.arange(len(owners)) <= MAX_HISTORY]
        self.users: Ints = users[counted]
        self.items: Ints = items[counted]
        self._offsets = self.users.searchsorted(np.arange(self.count + 1))
        weights = weights[counted]
        if model.recency and len(counted):
            weights *= (1 + self._ages(np.array(times, np.float64)[counted])) ** -model.recency
        embeddings = model.embeddings
        liked, rarities = weights > 0, embeddings.history_weights.take(self.items)
        if not liked.all():
            factors = self._dislike_weights(weights * rarities, model.dislike_weight)
            weights[~liked] *= factors[self.users[~liked]]
        self.weights: Floats = weights
        """Negative for a dislike."""
        self._catalogue = len(model.items)

        shares = weights * rarities
        sums = self.matrix(shares) @ embeddings.vectors.reshape(self._catalogue, -1)
        lengths = np.sqrt(np.einsum("bd,bd->b", sums, sums))
        self.personal: Flags = lengths > 0
        """(B,). False where the model has learnt nothing of what the user likes."""
        lengths[~self.personal] = 1
        self.vectors: Floats = (sums / lengths[:, None]).reshape(self.count, embeddings.intents, -1)
        """(B, K, c), of length 1."""
        self.shares: Floats = shares / lengths.take(self.users)
        """(H,). Each item's weight in its user's vector."""

        self._liked = liked
        self.likes = np.maximum(self._by_user(liked), 1)
        """(B,). How many count, and at least 1."""
        self._focus = self.personal * lengths / np.maximum(self._by_user(np.abs(shares)), 1e-9)
        self._item_features = model.item_features

    def features(self, votes: Floats) -> Floats:
        """(B, 6). For the ranker, given the (B, I) sums of the neighbours' votes."""
        own_votes = self._by_user(self._liked * votes[self.users, self.items])
        own_votes /= np.maximum(self._by_user(np.maximum(self.weights, 0)), 1e-9)
        liked = self._item_features[self.items[:, None], _AVERAGED].T * self._liked
        means = [self._by_user(feature) / self.likes for feature in liked]
        return np.array([np.log(self.likes), self._focus, np.log(0.01 + own_votes.clip(min=0)), *means]).T

    def matrix(self, values: Floats) -> csr_array:
        """(H,) -> (B, I)."""
        parts = (values, self.items.astype(np.int32), self._offsets.astype(np.int32))
        return csr_array(parts, shape=(self.count, self._catalogue))

    def _by_user(self, values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(self.users, values, self.count), np.float64)

    def _ages(self, times: Floats) -> Ints:
        """How many of the same user's moments come after each. No clock enters, so a list does not expire."""
        moments = np.cumsum(np.diff(times, prepend=times[0]) != 0)
        return np.asarray(moments[self._offsets[self.users + 1] - 1] - moments)

    def _dislike_weights(self, weights: Floats, most: float) -> Floats:
        liked, disliked = self._by_user(np.maximum(weights, 0)), self._by_user(np.maximum(-weights, 0))
        return np.asarray(np.minimum(most, _MAX_DISLIKED_SHARE * liked / np.maximum(disliked, 1e-9)))
