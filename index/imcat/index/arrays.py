"""What fitting hands to the index: I items, T tags, and vectors of d = K intents x c numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]

_FEW_ITEMS = 5
_FEW_LIKES = 3
_CENTRING = 0.7
_CENTRES_SHARE = 0.7


def row_lengths(matrix: csr_array) -> Ints:
    return np.diff(matrix.indptr)


def column_lengths(matrix: csr_array) -> Ints:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def scaled_rows(matrix: csr_array, factors: Floats) -> csr_array:
    data = (matrix.data * np.repeat(factors, row_lengths(matrix))).astype(np.float32)
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(matrix: csr_array) -> csr_array:
    return scaled_rows(matrix, 1 / np.sqrt(matrix.power(2).sum(axis=1)).clip(min=1e-12))


def unit_vectors(vectors: Floats) -> Floats:
    """Rows of length 1; a row of zeros stays so."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))


def entries(matrix: csr_array, rows: Ints) -> tuple[Ints, Ints]:
    """For each entry in those rows: its row's place in `rows`, and its own in the matrix's data."""
    starts = matrix.indptr.take(rows)
    lengths = matrix.indptr.take(rows + 1) - starts
    owners = np.repeat(np.arange(len(rows)), lengths)
    return owners, np.arange(len(owners)) + np.repeat(starts + lengths - lengths.cumsum(), lengths)


def tag_rarities(item_tags: csr_array) -> Floats:
    """(T,). Rare tags weigh more, unless they are too rare to link items."""
    counts = column_lengths(item_tags).astype(np.float32)
    return np.asarray(np.log1p(item_tags.shape[0] / counts.clip(min=1)) * counts / (counts + _FEW_ITEMS))


def tag_marks(item_tags: csr_array, tags: Ints) -> csr_array:
    """(I, M), 0 or 1, for M of the tags."""
    return item_tags[:, tags].sign().sorted_indices()


def home_intents(vectors: Floats) -> Ints:
    """(I, K, c) -> the slice that holds most of each item's vector."""
    return np.asarray(np.einsum("ikc,ikc->ik", vectors, vectors).argmax(axis=1), np.int16)


@dataclass(frozen=True)
class Embeddings:
    DERIVED: ClassVar = ("average", "home_intents", "tag_rarities", "tags_by_use", "tag_centres")
    """The properties that are stored too, since each takes a pass over every item."""

    vectors: Floats
    """(I, K, c). Each item's vector, or 0 if nothing could be learnt of it. The default's have length 1."""
    history_weights: Floats
    """(I,). A user is the sum of their items' vectors times these."""
    priors: Floats
    """(I,). What popularity added to each item's product with a user in training."""
    likes: Ints
    """(I,). How many users like each item."""
    tag_vectors: Floats
    """(T, c). Each tag's vector, within the slice of its intent."""
    tag_intents: Ints
    """(T,). Each tag's cluster."""
    item_tags: csr_array
    """(I, T). TF-IDF weights in unit rows."""
    lengths: Floats
    """(I,). Of the default model's vectors before they were scaled to 1, for a warm start."""

    @property
    def intents(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def average(self) -> Floats:
        """(K, c). The average item."""
        return np.asarray(self.vectors.mean(axis=0, dtype=np.float64), np.float32)

    @cached_property
    def average_prior(self) -> np.float32:
        """Over all likes."""
        return np.float32(self.priors @ self.likes / max(int(self.likes.sum()), 1))

    @cached_property
    def home_intents(self) -> Ints:
        return home_intents(self.vectors)

    @cached_property
    def tag_rarities(self) -> Floats:
        return tag_rarities(self.item_tags)

    @cached_property
    def tags_by_use(self) -> Ints:
        """(T,). The most used first. The tag regression is on the first M."""
        return np.argsort(-column_lengths(self.item_tags), kind="stable")

    @cached_property
    def tag_centres(self) -> Floats:
        """(T, d). Where the liked items that have each tag lie, less most of what all items share."""
        weights = scaled_rows(self.item_tags, self.likes / (self.likes + _FEW_LIKES))
        masses = weights.sum(axis=0)[:, None]
        sums = weights.T @ self.vectors.reshape(len(self.vectors), -1)
        return np.asarray((sums - _CENTRING * masses * self.average.ravel()) / (masses + 1))

    def of_tags(self, item_tags: csr_array) -> Floats:
        """(N, T) -> (N, K, c). Vectors for items that have only their tags."""
        (count, tags), (_, intents, width) = item_tags.shape, self.vectors.shape
        if not item_tags.nnz:
            return np.zeros((count, intents, width), np.float32)
        slices = entries(item_tags, np.arange(count))[0] * intents + self.tag_intents[item_tags.indices]
        sums = (
            csr_array((item_tags.data, (slices, item_tags.indices)), (count * intents, tags))
            @ self.tag_vectors
        )
        # Tags' own vectors leave out what liked items have in common beyond them.
        vectors = _CENTRES_SHARE * unit_vectors(item_tags @ self.tag_centres)
        vectors += (1 - _CENTRES_SHARE) * unit_vectors(sums.reshape(count, -1))
        return unit_vectors(vectors).reshape(count, intents, width)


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
