"""NeuMF (He et al., 2017): a weighted product of the two vectors, plus a small network on both."""

import torch
from torch import Tensor, nn

from imcat.trainer.backbones.bprmf import BPRMF, Output, xavier
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.sampling import take

_PAIRS_AT_ONCE = 1 << 14


class Network(nn.Module):
    def __init__(self, items: nn.Parameter, intents: int) -> None:
        super().__init__()
        width, device, narrow = items.shape[1], items.device, -(-items.shape[1] // 2)
        self.items, self._intents = items, intents
        self.from_user, self.from_item = (xavier(width, width, device) for _ in range(2))
        self.second, self.output = xavier(width, narrow, device), Output(width, narrow, device)
        self.first_bias, self.second_bias = (nn.Parameter(items.new_zeros(n)) for n in (width, narrow))

    def layers(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """users (B, 1, d), items (B or 1, P, d) -> the two hidden layers, and the scores (B, P)."""
        first = (users @ self.from_user + self.first_bias + items @ self.from_item).relu()
        second = (first @ self.second + self.second_bias).relu()
        direct, last = self.output()
        return first, second, torch.einsum("bqd,bpd->bp", users * direct, items) + second @ last

    def forward(self, user: Tensor, parts: Tensor, history: Tensor, candidates: Tensor) -> dict[str, Tensor]:
        """The network is linear around the user, so a slice is credited with its product with the slope."""
        items = take(self.items, candidates)
        first, second, scores = (part[0] for part in self.layers(user[None, None], items[None]))
        direct, last = self.output()
        slopes = (((second > 0) * last) @ self.second.T * (first > 0)) @ self.from_user.T + items * direct
        return {
            "scores": scores,
            "contributions": torch.unflatten(slopes * parts.sum(0), 1, (self._intents, -1)).sum(2),
            "terms": torch.unflatten(slopes[0] * parts, 1, (self._intents, -1)).sum(2),
        }


class NeuMF(BPRMF):
    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__(data, config, device)
        self.network = Network(self.items, config.intents)

    def forward(self, users: Tensor, items: Tensor, rows: Tensor, candidates: Tensor) -> Tensor:
        return self.network.layers(take(users, rows)[:, None], take(items, candidates))[2]

    def sweep(self, users: Tensor, items: Tensor, rows: Tensor) -> Tensor:
        chosen, size = take(users, rows)[:, None], -(-_PAIRS_AT_ONCE // len(rows))
        return torch.cat([self.network.layers(chosen, part[None])[2] for part in torch.split(items, size)], 1)

    def served(self) -> nn.Module:
        return self.network
