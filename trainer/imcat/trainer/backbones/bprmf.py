"""BPRMF (Rendle et al., 2009): a vector for each user and item. The other backbones extend it."""

import torch
from torch import Tensor, nn

from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.sampling import take

_PRODUCT_PACE, _HIDDEN_PACE = 0.1, 0.01


def xavier(rows: int, columns: int, device: torch.device) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns, device=device)))


class Output(nn.Module):
    """A last layer that starts as the plain product, and leaves it slowly.

    At Adam's full pace the layers fit the training likes before the vectors have taken shape.
    """

    def __init__(self, products: int, hidden: int, device: torch.device) -> None:
        super().__init__()
        self.of_products, self.of_hidden = (
            nn.Parameter(torch.zeros(n, device=device)) for n in (products, hidden)
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        """The weights of the elementwise products, and of the hidden units."""
        return 1 + _PRODUCT_PACE * self.of_products, _HIDDEN_PACE * self.of_hidden


class BPRMF(nn.Module):
    """In each method `users` (U, d) and `items` (I, d) are what `vectors` gave, and `rows` (B,) are users."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self.users, self.items = (xavier(count, config.dimensions, device) for count in data.likes.shape)

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.users, self.items

    def forward(self, users: Tensor, items: Tensor, rows: Tensor, candidates: Tensor) -> Tensor:
        """candidates (B, P) -> their scores (B, P)."""
        return (take(users, rows)[:, None] * take(items, candidates)).sum(2)

    def sweep(self, users: Tensor, items: Tensor, rows: Tensor) -> Tensor:
        """(B, I). Every item's score."""
        return take(users, rows) @ items.T

    def ranking(self, users: Tensor, items: Tensor, rows: Tensor) -> Tensor:
        """(B, I). As `sweep`, but only the best need be right."""
        return self.sweep(users, items, rows)

    def refresh(self) -> None:
        """Before each epoch. It may change tensors only in place."""

    def served(self) -> nn.Module | None:
        """A pairwise scorer for one user, as `imcat.index.pairwise` describes it. A product needs none."""
        return None
