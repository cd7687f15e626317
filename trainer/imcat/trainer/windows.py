"""The items that one step works on: all of them or, in a large catalogue, only those that its batch has."""

from collections.abc import Sequence

import torch
from torch import Tensor

from imcat.trainer import team

# A GPU replays a step over every item faster than it can launch one whose shapes change.
_MOST_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 21}
_DECAY = 0.999
# With no momentum, it takes this to keep up with Adam.
_PACE = 1.5


def is_windowed(items: int, device: torch.device) -> bool:
    """torchrun's processes exchange whole gradients, so they always take every item."""
    return items > _MOST_AT_ONCE[device.type] and team.size() == 1


class Window:
    """Tables for its W items have a row for each. This one has every item."""

    items: Tensor | None = None

    def places(self, items: Tensor) -> Tensor:
        return items

    def rows(self, table: Tensor) -> Tensor:
        """(I, ...) -> (W, ...)."""
        return table if self.items is None else table.index_select(0, self.items)


EVERY_ITEM = Window()


class Narrow(Window):
    items: Tensor

    def __init__(self, wanted: Sequence[Tensor], scratch: Tensor) -> None:
        """It overwrites the (I,) `scratch`, and is good until the next one does."""
        self.items, self._places = torch.unique(torch.cat([items.flatten() for items in wanted])), scratch
        scratch[self.items] = torch.arange(len(self.items), device=scratch.device)

    def places(self, items: Tensor) -> Tensor:
        return self._places[items]


class RowOptimiser:
    """RMSProp with one scale for each row, whose clock runs only while it is in a window.

    So an item that is seldom drawn takes steps of the same size as it would in a small catalogue.
    """

    def __init__(self, table: Tensor, average: Tensor, rate: float, averaging: float) -> None:
        self._table, self._average = table.detach().flatten(1), average.flatten(1)
        self._rate, self._averaging, self._step = _PACE * rate, averaging, 0
        self._squares, self._counts, self._latest = table.new_zeros(3, len(table), 1)

    @torch.no_grad()
    def step(self, items: Tensor, rows: Tensor, gradient: Tensor) -> None:
        """The (W, d) `rows` are the table's for those items."""
        self._step += 1
        square = gradient.norm(dim=1, keepdim=True).square() / gradient.shape[1]
        self._squares[items] = squares = self._squares[items].lerp_(square, 1 - _DECAY)
        self._counts[items] = counts = self._counts[items] + 1
        rows.addcmul_(gradient, -self._rate / ((squares / (1 - _DECAY**counts)).sqrt() + 1e-8))
        self._table.index_copy_(0, items, rows)
        shares = 1 - (1 - self._averaging) ** (self._step - self._latest[items])
        self._average.index_copy_(0, items, self._average.index_select(0, items).lerp_(rows, shares))
        self._latest[items] = self._step
