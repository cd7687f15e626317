"""The sampled softmax on cosines, which is most of a step's arithmetic."""

import math
from typing import Any

import torch
from torch import Tensor

from imcat.trainer import losses
from imcat.trainer.config import TrainConfig
from imcat.trainer.device import product_dtype
from imcat.trainer.sampling import Draw, Slots


class _LogPartition(torch.autograd.Function):
    """logsumexp(queries @ candidates.T + biases) in one (B, N) buffer, where autograd would allocate six."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, candidates: Tensor, biases: Tensor) -> Tensor:
        dtype = product_dtype(queries.device)
        candidates = candidates.to(dtype)
        logits = torch.addmm(biases.to(dtype), queries.to(dtype), candidates.T)
        largest = logits.amax(1, keepdim=True)
        powers = logits.sub_(largest).exp_()
        totals = powers.sum(1).float()
        ctx.save_for_backward(queries, candidates, powers, totals)
        return totals.log() + largest[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, candidates, powers, totals = ctx.saved_tensors
        scale = (gradient / totals)[:, None]
        return (powers @ candidates) * scale, (powers.T @ (queries * scale).to(powers.dtype)).float(), None


class Softmax:
    """The loss of matching queries to their positives, against negatives that the batch shares."""

    def __init__(self, priors: Tensor, config: TrainConfig) -> None:
        """priors (N,): added to each candidate's cosine."""
        self._temperature = config.temperature
        self._biases = priors / config.temperature
        self._negatives = Draw(torch.arange(len(priors), device=priors.device), config.negatives)

    def __call__(self, queries: Tensor, positives: Slots, candidates: Tensor) -> Tensor:
        """queries (B, d) and all candidates (N, d), of length 1."""
        queries, negatives = queries / self._temperature, self._negatives()
        pairs = queries.index_select(0, positives.row) * candidates.index_select(0, positives.column)
        sampled: Tensor = _LogPartition.apply(  # type: ignore[no-untyped-call]
            queries, candidates.index_select(0, negatives), self._biases.index_select(0, negatives)
        )
        return losses.softmax_loss(
            pairs.sum(1) + self._biases.index_select(0, positives.column),
            sampled.index_select(0, positives.row) - math.log(self._negatives.share),
            positives.weights,
        )
