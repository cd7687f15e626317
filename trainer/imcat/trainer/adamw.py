"""PyTorch's fused AdamW step. Its optimiser class would import its compiler too, which takes two seconds."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float) -> None:
        self._parameters, self._rate, self._decay = list(parameters), rate, decay
        self._states: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        """Of the parameters that have a gradient."""
        gradients = {one: one.grad for one in self._parameters if one.grad is not None}
        for one in gradients.keys() - self._states.keys():
            self._states[one] = torch.zeros_like(one), torch.zeros_like(one), one.new_zeros(())
        means, squares, steps = ([self._states[one][part] for one in gradients] for part in range(3))
        adamw(
            list(gradients),
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
