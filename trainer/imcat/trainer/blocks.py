"""Dividing the catalogue into blocks of similar items, each small enough to solve for at once."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, column_lengths, unit_rows

TARGETS = 512
CONTEXT = 2048
_REFINEMENTS = 4


class Block(NamedTuple):
    items: Ints
    """The items most like the targets, followed by those."""
    targets: Ints


def make_blocks(vectors: Floats, traits: csr_array) -> list[Block]:
    """Every item is a target in one block. vectors (I, d); traits (I, F): who likes it, and its tags."""
    items = np.arange(len(vectors))
    if len(items) <= CONTEXT:
        return [Block(items, items)]
    # A tag or a user that has more items than a block can hold picks none out, and would make this quadratic.
    traits = unit_rows(traits)[:, np.flatnonzero(column_lengths(traits) <= CONTEXT)]
    holders = traits.T.tocsr()
    blocks = []
    for targets in _halve(vectors, items):
        cosines = traits[targets] @ holders
        closeness = np.bincount(cosines.indices, np.square(cosines.data), len(items)).astype(np.float64)
        # Some more, in case too few have anything in common with the targets.
        closeness[:CONTEXT] += 1e-30
        closeness[targets] = 0
        linked = np.flatnonzero(closeness > 0)
        others = linked[
            np.argpartition(-closeness[linked], CONTEXT - len(targets) - 1)[: CONTEXT - len(targets)]
        ]
        blocks.append(Block(np.concatenate([others, targets]), targets))
    return blocks


def _halve(vectors: Floats, items: Ints) -> list[Ints]:
    """By two-means of fixed sizes, started along the first principal axis, until the parts are small."""
    parts = -(-len(items) // TARGETS)
    if parts == 1:
        return [items]
    points = vectors[items] - vectors[items].mean(axis=0)
    axis, cut = np.linalg.eigh(points.T @ points).eigenvectors[:, -1], len(items) * (parts // 2) // parts
    for _ in range(_REFINEMENTS):
        order = np.argsort(points @ axis, kind="stable")
        axis = points[order[cut:]].mean(axis=0) - points[order[:cut]].mean(axis=0)
    return _halve(vectors, items[order[:cut]]) + _halve(vectors, items[order[cut:]])
