"""Training data as sparse matrices: U users, I items and T tags."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from imcat.core.ids import Vocabulary
from imcat.core.interactions import History
from imcat.index.arrays import Floats, Ints

_HELD_OUT_SHARE = 1 / 8
_FEW_ITEMS = 5


def incidence(rows: Iterable[Iterable[str]], columns: Vocabulary) -> csr_array:
    """A 0/1 matrix with a row for each list of ids. Ids outside `columns` are dropped."""
    numbers = [sorted(set(columns.numbers(row))) for row in rows]
    offsets = np.cumsum([0, *map(len, numbers)])
    indices = np.fromiter(chain.from_iterable(numbers), np.int64, offsets[-1])
    return csr_array(
        (np.ones(len(indices), np.float32), indices, offsets), shape=(len(numbers), len(columns))
    )


def row_lengths(matrix: csr_array) -> Ints:
    return np.diff(matrix.indptr)


def scaled_rows(matrix: csr_array, factors: Floats) -> csr_array:
    data = (matrix.data * np.repeat(factors, row_lengths(matrix))).astype(np.float32)
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(matrix: csr_array) -> csr_array:
    return scaled_rows(matrix, 1 / np.sqrt(matrix.power(2).sum(axis=1)).clip(min=1e-12))


def tf_idf(item_tags: csr_array) -> csr_array:
    """(I, T). Rare tags weigh more, unless they are too rare to link items. Each row has length 1."""
    counts = item_tags.sum(axis=0)
    rarity = np.log1p(item_tags.shape[0] / counts.clip(min=1))
    weights = (rarity * counts / (counts + _FEW_ITEMS))[item_tags.indices]
    return unit_rows(csr_array((weights, item_tags.indices, item_tags.indptr), shape=item_tags.shape))


@dataclass(frozen=True)
class Dataset:
    items: Vocabulary
    tags: Vocabulary
    likes: csr_array
    """(U, I), 0 or 1."""
    item_tags: csr_array
    """(I, T), 0 or 1."""

    @classmethod
    def build(cls, histories: Sequence[History], tags: Mapping[str, Iterable[str]]) -> Self:
        """Number every item that is catalogued or has been seen, in an order that only the data decides."""
        items = Vocabulary(sorted({*tags, *chain.from_iterable(history.seen for history in histories)}))
        names = Vocabulary(sorted(set(chain.from_iterable(tags.values()))))
        return cls(
            items,
            names,
            incidence((history.liked for history in histories), items),
            incidence((tags.get(item, ()) for item in items.ids), names),
        )

    def hold_out(self, seed: int) -> tuple[Self, csr_array]:
        """Set an eighth of the likes aside at random. Every user keeps at least one."""
        rng = np.random.default_rng(seed)
        lengths = row_lengths(self.likes)
        held = rng.random(self.likes.nnz) < _HELD_OUT_SHARE
        active = lengths > 0
        held[self.likes.indptr[:-1][active] + rng.integers(lengths[active])] = False
        held_out = self.likes.copy()
        held_out.data = held.astype(np.float32)
        held_out.eliminate_zeros()
        return replace(self, likes=self.likes - held_out), held_out
