"""Random batches of fixed shape, drawn on the device."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.index.arrays import row_lengths
from imcat.trainer.device import to_tensor

_MAX_ROW_LENGTH = 1000
_MAX_SLOTS = 1 << 16


class Draw:
    """`count` distinct members of `population`, or all of it: a random stretch of one shuffled ring."""

    def __init__(self, population: Tensor, count: int) -> None:
        self._ring = population[torch.randperm(len(population), device=population.device)]
        self._stretch = torch.arange(min(count, len(population)), device=population.device)
        self.share = len(self._stretch) / len(population)

    def __call__(self) -> Tensor:
        start = torch.randint(len(self._ring), (1,), device=self._ring.device)
        return self._ring.index_select(0, (start + self._stretch) % len(self._ring))


class Slots(NamedTuple):
    """Entries of a batch of rows, one in each of P slots."""

    row: Tensor
    """(P,). The entry's row, counted within the batch."""
    column: Tensor
    """(P,)."""
    weights: Tensor
    """(P,). The entry's value, or 0 for padding."""

    def take(self, slots: Tensor) -> "Slots":
        return Slots(*(part.index_select(0, slots) for part in self))


class RowSampler:
    """Draws rows of a sparse matrix, and lays their entries end to end in a fixed number of slots.

    There are as many slots as the rows hold on average, so little is padded and little cut off.
    """

    def __init__(self, matrix: csr_array, batch_size: int, min_length: int, device: torch.device) -> None:
        lengths = row_lengths(matrix)
        eligible = (lengths >= min_length).nonzero()[0]
        mean_length = lengths[eligible].clip(max=_MAX_ROW_LENGTH).mean()
        rows = min(batch_size, len(eligible), int(_MAX_SLOTS / mean_length))
        self.batches_in_epoch = math.ceil(len(eligible) / rows)
        self._rows = Draw(to_tensor(eligible, device, torch.long), rows)
        self._slots = torch.arange(math.ceil(rows * mean_length), device=device)
        self._offsets, self._lengths, self._columns = (
            to_tensor(part, device, torch.long) for part in (matrix.indptr, lengths, matrix.indices)
        )
        self._values = to_tensor(matrix.data, device)

    def __call__(self) -> tuple[Tensor, Slots]:
        """The (B,) rows drawn, and their entries."""
        rows = self._rows()
        lengths = self._lengths.index_select(0, rows)
        ends = lengths.clamp(max=_MAX_ROW_LENGTH).cumsum(0)
        row = torch.searchsorted(ends, self._slots, right=True).clamp(max=len(rows) - 1)
        # Each row is read as a ring from a random start, so that a row cut short loses a random part.
        start = torch.randint(1 << 40, rows.shape, device=rows.device)
        within = (self._slots + start.index_select(0, row)) % lengths.index_select(0, row)
        entries = self._offsets.index_select(0, rows).index_select(0, row) + within
        values = self._values.index_select(0, entries) * (self._slots < ends[-1])
        return rows, Slots(row, self._columns.index_select(0, entries), values)


class Triples(NamedTuple):
    """For BPR: P rows, each with a column that it has and one drawn at random."""

    rows: Tensor
    """(P,)."""
    columns: Tensor
    """(P, 2)."""
    weights: Tensor
    """(P,). 1, or 0 where the row has the random column too."""


class TripleSampler:
    def __init__(self, matrix: csr_array, batch_size: int, device: torch.device) -> None:
        rows, columns = matrix.sorted_indices().nonzero()
        self._width, self._size = matrix.shape[1], (min(batch_size, len(rows)),)
        self._cells = to_tensor(rows.astype(np.int64) * self._width + columns, device, torch.long)
        self.batches_in_epoch = math.ceil(len(rows) / batch_size)

    def __call__(self) -> Triples:
        cells, width = self._cells, self._width
        true = cells.index_select(0, torch.randint(len(cells), self._size, device=cells.device))
        rows, others = true // width, torch.randint(width, self._size, device=cells.device)
        false = rows * width + others
        nearest = cells.index_select(0, torch.searchsorted(cells, false).clamp(max=len(cells) - 1))
        return Triples(rows, torch.stack([true % width, others], 1), (nearest != false).float())


def take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], with a backward pass that is several times faster."""
    return torch.unflatten(table.index_select(0, rows.flatten()), 0, rows.shape)
