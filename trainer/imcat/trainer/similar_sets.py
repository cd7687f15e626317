"""Set-to-set alignment's positives: items whose tags within one intent mostly coincide."""

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, row_lengths

DRAWS = 4
_HASHES = 2


def jaccard(item_tags: csr_array, left: Ints, right: Ints) -> Floats:
    """Eq. 15. One cluster's (I, T) 0/1 tags and (P,) pairs of items -> (P,)."""
    lengths = row_lengths(item_tags)
    shared = item_tags[left].multiply(item_tags[right]).sum(axis=1)
    return np.asarray(shared / (lengths[left] + lengths[right] - shared).clip(min=1))


def sample_similar(
    item_tags: csr_array, membership: Ints, intents: int, threshold: float, rng: np.random.Generator
) -> Ints:
    """(K, I, 4). Draws from each item's similar set under each intent; the item itself where one fails.

    A whole set can hold much of the catalogue, so none is listed. Sorting by min-hashes puts similar
    items side by side, and each such pair is then checked exactly.
    """
    similar = np.tile(np.arange(item_tags.shape[0])[:, None], (intents, 1, DRAWS))
    for intent in np.unique(membership):
        tags = item_tags[:, membership == intent]
        tagged = np.flatnonzero(row_lengths(tags))
        for draw in range(DRAWS):
            hashes = rng.random((_HASHES, tags.shape[1]))[:, tags.indices]
            minima = np.minimum.reduceat(hashes, tags.indptr[tagged], axis=1)
            items = tagged[np.lexsort([rng.random(len(tagged)), *minima])]
            beside = np.roll(items, (-1) ** draw)
            close = jaccard(tags, items, beside) > threshold
            similar[intent, items[close], draw] = beside[close]
    return similar
