"""Set-to-set alignment's positives: items whose tags within one intent mostly coincide."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, column_lengths, row_lengths

DRAWS = 4
_HASHES = 2
_PAIRS_AT_ONCE = 1 << 20


def jaccard(shared: Floats, left: Ints, right: Ints) -> Floats:
    """Eq. 15, for P pairs of items, from how many of a cluster's tags both have, and how many each has."""
    return np.asarray(shared / (left + right - shared).clip(min=1))


def similar_sets(item_tags: csr_array, threshold: float) -> Iterator[tuple[Ints, csr_array]]:
    """One cluster's (I, T) 0/1 tags -> blocks of N items, with the (N, I) marks of their similar sets.

    A block's sparse product has about a million entries at most, or one item's.
    """
    lengths, holders = row_lengths(item_tags), item_tags.T.tocsr()
    work = (item_tags @ column_lengths(item_tags)).clip(max=len(lengths)).cumsum() // _PAIRS_AT_ONCE
    for block in np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(work)) + 1):
        sets = item_tags[block] @ holders
        items = block.repeat(row_lengths(sets))
        close = jaccard(sets.data, lengths[items], lengths[sets.indices]) > threshold
        sets.data[:] = close & (items != sets.indices)
        sets.eliminate_zeros()
        yield block, sets


def draw_similar(
    item_tags: csr_array, membership: Ints, intents: int, threshold: float, rng: np.random.Generator
) -> Ints:
    """(K, I, 4). Even draws from each item's whole similar set under each intent, or else the item."""
    similar = _themselves(item_tags.shape[0], intents)
    for intent in np.unique(membership):
        for block, sets in similar_sets(item_tags[:, membership == intent], threshold):
            rows = np.flatnonzero(sizes := row_lengths(sets))
            places = sets.indptr[rows, None] + rng.integers(sizes[rows, None], size=(len(rows), DRAWS))
            similar[intent, block[rows]] = sets.indices[places]
    return similar


def sample_similar(
    item_tags: csr_array, membership: Ints, intents: int, threshold: float, rng: np.random.Generator
) -> Ints:
    """As `draw_similar`, in time that stays linear when a set holds much of the catalogue. A draw may fail.

    Sorting by min-hashes puts similar items side by side, and each such pair is then checked exactly.
    """
    similar = _themselves(item_tags.shape[0], intents)
    for intent in np.unique(membership):
        tags = item_tags[:, membership == intent]
        tagged = np.flatnonzero(lengths := row_lengths(tags))
        for draw in range(DRAWS):
            hashes = rng.random((_HASHES, tags.shape[1]))[:, tags.indices]
            minima = np.minimum.reduceat(hashes, tags.indptr[tagged], axis=1)
            items = tagged[np.lexsort([rng.random(len(tagged)), *minima])]
            beside = np.roll(items, (-1) ** draw)
            shared = tags[items].multiply(tags[beside]).sum(axis=1)
            close = jaccard(shared, lengths[items], lengths[beside]) > threshold
            similar[intent, items[close], draw] = beside[close]
    return similar


def _themselves(items: int, intents: int) -> Ints:
    return np.tile(np.arange(items)[:, None], (intents, 1, DRAWS))
