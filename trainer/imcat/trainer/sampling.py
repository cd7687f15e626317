"""Random batches of fixed shape, drawn on the device."""

import math
from typing import NamedTuple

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
