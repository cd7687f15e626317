"""What fitting hands to the index: I items, T tags, and vectors of d = K intents x c numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]


def entries(matrix: csr_array, rows: Ints) -> tuple[Ints, Ints]:
    """For each entry in those rows: its row's place in `rows`, and its own in the matrix's data."""
    starts = matrix.indptr.take(rows)
    lengths = matrix.indptr.take(rows + 1) - starts
    owners = np.repeat(np.arange(len(rows)), lengths)
    return owners, np.arange(len(owners)) + np.repeat(starts + lengths - lengths.cumsum(), lengths)


@dataclass(frozen=True)
class Embeddings:
    vectors: Floats
    """(I, K, c). Each item's vector, of length 1, or 0 if nothing could be learnt of it."""
    history_weights: Floats
    """(I,). A user is the sum of their items' vectors times these."""
    priors: Floats
    """(I,). What popularity added to each item's cosine in training."""
    likes: Ints
    """(I,). How many users like each item."""
    tag_vectors: Floats
    """(T, c). Each tag's vector, within the slice of its intent."""
    tag_intents: Ints
    """(T,). Each tag's cluster."""
    item_tags: csr_array
    """(I, T). TF-IDF weights in unit rows."""

    @property
    def intents(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def average(self) -> Floats:
        """(K, c). The average item."""
        return np.asarray(self.vectors.mean(axis=0, dtype=np.float64), np.float32)

    @cached_property
    def home_intents(self) -> Ints:
        """(I,). The slice that holds most of each item's vector."""
        return np.asarray(np.einsum("ikc,ikc->ik", self.vectors, self.vectors).argmax(axis=1))


@dataclass(frozen=True)
class Neighbours:
    """What a like of each item says for or against N others. Unused places have the weight 0."""

    items: Ints
    """(I, N)."""
    weights: Floats
    """(I, N)."""
    intents: Ints
    """(I, N). The intent that each weight is credited to."""


@dataclass(frozen=True)
class TagRidge:
    """For each user, the ridge regression of which items they like on M of the tags."""

    intents: Ints
    """(M,). Each tag's cluster."""
    marks: csr_array
    """(I, M), 0 or 1."""
    inverse: Floats
    """(M, M). The inverse of marks' marks + ridge."""
    gains: Floats
    """(I,). The regression took each item that is not liked for a zero; this leaves the item itself out."""

    def coefficients(self, likes: csr_array) -> Floats:
        """likes (B, I) -> (B, M)."""
        return np.asarray((likes @ self.marks) @ self.inverse)

    def scores(self, coefficients: Floats) -> Floats:
        """(B, M) -> (B, I)."""
        return np.asarray(np.multiply((self.marks @ coefficients.T).T, self.gains, order="C"))
