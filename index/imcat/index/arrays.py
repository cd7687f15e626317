"""What training hands to the index: I items, T tags, and vectors of d = K intents x c numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]


@dataclass(frozen=True)
class ModelArrays:
    vectors: Floats
    """(I, K, c). Each item's vector, of length 1, or 0 if nothing could be learnt of it."""
    history_weights: Floats
    """(I,). A user is the sum of their items' vectors times these."""
    priors: Floats
    """(I,). The part of each item's score that comes from its popularity."""
    likes: Ints
    """(I,). How many users like each item."""
    tag_vectors: Floats
    """(T, c). Each tag's vector, within the slice of its intent."""
    tag_intents: Ints
    """(T,). Each tag's cluster."""
    item_tag_offsets: Ints
    item_tag_numbers: Ints
    item_tag_weights: Floats
    """The three parts of `item_tags`."""

    @property
    def intents(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def item_tags(self) -> csr_array:
        """(I, T). TF-IDF weights in unit rows."""
        parts = (self.item_tag_weights, self.item_tag_numbers, self.item_tag_offsets)
        return csr_array(parts, shape=(len(self.vectors), len(self.tag_intents)))

    @cached_property
    def home_intents(self) -> Ints:
        """(I,). The slice that holds most of each item's vector."""
        return np.asarray(np.einsum("ikc,ikc->ik", self.vectors, self.vectors).argmax(axis=1))
