"""Training data as sparse matrices: U users, I items and T tags."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from imcat.core.history import History
from imcat.index.arrays import Floats, Ints, tag_rarities, unit_rows
from imcat.index.vocabulary import Vocabulary

_HISTORY_EXPONENT = -0.25


def like_matrices(histories: Sequence[History], items: Vocabulary) -> tuple[csr_array, Floats]:
    """(U, I), of strengths, and the time of each entry. Items outside the vocabulary are dropped."""
    users = np.repeat(np.arange(len(histories)), [len(history.items) for history in histories])
    columns = items.places(chain.from_iterable(history.items for history in histories)).astype(np.int32)
    strengths = np.fromiter(chain.from_iterable(history.strengths for history in histories), np.float32)
    times = np.fromiter(chain.from_iterable(history.times for history in histories), np.float64)
    liked = np.flatnonzero((strengths > 0) & (columns >= 0))
    liked = liked[np.argsort(users[liked] * len(items) + columns[liked])]
    offsets = users[liked].searchsorted(np.arange(len(histories) + 1)).astype(np.int32)
    matrix = csr_array((strengths[liked], columns[liked], offsets), shape=(len(histories), len(items)))
    return matrix, times[liked]


def sessions(likes: csr_array, items: Vocabulary) -> list[History]:
    """(U, I) -> those likes, as histories."""
    return [History.of_session(items.at(row)) for row in np.split(likes.indices, likes.indptr[1:-1])]


def tf_idf(item_tags: csr_array) -> csr_array:
    """(I, T), in rows of length 1."""
    weights = tag_rarities(item_tags)[item_tags.indices]
    return unit_rows(csr_array((weights, item_tags.indices, item_tags.indptr), shape=item_tags.shape))


@dataclass(frozen=True)
class Dataset:
    items: Vocabulary
    tags: Vocabulary
    item_tags: csr_array
    """(I, T), 0 or 1."""
    strengths: csr_array
    """(U, I). Of each like; 1 on average."""
    times: Floats
    """Of each entry of `strengths`."""
    clusters: Ints | None = None
    """(T,). Each tag's intent in the model before, or -1. Intents are numbered to match."""

    @classmethod
    def build(cls, histories: Sequence[History], tags: Mapping[str, Iterable[str]]) -> Self:
        """Number every item that is catalogued or has been seen, in an order that only the data decides."""
        items = Vocabulary(sorted({*tags, *chain.from_iterable(history.items for history in histories)}))
        names = Vocabulary(sorted(set(chain.from_iterable(tags.values()))))
        marks = [History.of_session(list(tags.get(item, ()))) for item in items.ids]
        return cls(items, names, like_matrices(marks, names)[0], *_likes(histories, items))

    def of_users(self, histories: Sequence[History]) -> Self:
        """The same catalogue, with other likes."""
        strengths, times = _likes(histories, self.items)
        return replace(self, strengths=strengths, times=times)

    @cached_property
    def likes(self) -> csr_array:
        """(U, I), 0 or 1."""
        return self.strengths.sign()

    @cached_property
    def history_weights(self) -> Floats:
        """(I,). A like of a popular item says less about a user."""
        return np.asarray(self.likes.sum(axis=0).clip(min=1) ** _HISTORY_EXPONENT)

    def users_of(self, likes: csr_array) -> Ints:
        """(B, I) -> (B,). The user who has exactly those likes, or -1."""
        return np.array([self._users.get(row, -1) for row in _row_keys(likes)], np.int64)

    @cached_property
    def _users(self) -> dict[bytes, int]:
        return {row: user for user, row in enumerate(_row_keys(self.strengths)) if row}


def _row_keys(matrix: csr_array) -> list[bytes]:
    columns = matrix.sorted_indices().indices.astype(np.int32)
    return [columns[start:end].tobytes() for start, end in pairwise(matrix.indptr.tolist())]


def _likes(histories: Sequence[History], items: Vocabulary) -> tuple[csr_array, Floats]:
    strengths, times = like_matrices(histories, items)
    if strengths.nnz:
        strengths.data /= strengths.data.mean()
    return strengths, times
