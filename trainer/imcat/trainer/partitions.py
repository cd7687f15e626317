"""The logs of softmax denominators, which are most of a step's arithmetic."""

from typing import Any

import torch
from torch import Tensor

from imcat.trainer.device import product_dtype

_FEW_PAIRS = 1 << 16


def log_partition(queries: Tensor, candidates: Tensor, biases: Tensor) -> Tensor:
    """(B, d), (N, d) and (N,) -> (B,)."""
    logs: Tensor = _LogPartition.apply(queries, candidates, biases)
    return logs


def two_way_log_partitions(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """(K, M, c) each -> (K, M) each: the logsumexp of their products, over `right` and over `left`."""
    if left.shape[1] ** 2 <= _FEW_PAIRS:
        logits = left @ right.mT
        return logits.logsumexp(2), logits.logsumexp(1)
    over_right, over_left = _TwoWay.apply(left, right)
    return over_right, over_left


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


class _TwoWay(torch.autograd.Function):
    """One buffer of powers serves both ways. The logits are cosines over a temperature, so none overflows."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        dtype = product_dtype(left.device)
        powers = (left.to(dtype) @ right.to(dtype).mT).exp_()
        ones = powers.new_ones(len(powers), 1, powers.shape[1])
        rows, columns = powers.sum(2).float(), (ones @ powers)[:, 0].float()
        ctx.save_for_backward(left, right, powers, rows, columns)
        return rows.log(), columns.log()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        left, right, powers, *totals = ctx.saved_tensors
        rows, columns = (
            (gradient / total)[..., None] for gradient, total in zip(gradients, totals, strict=True)
        )

        def pulled(powers: Tensor, own: Tensor, others: Tensor, theirs: Tensor) -> Tensor:
            plain, scaled = (powers @ torch.cat([others, theirs * others], 2).to(powers.dtype)).chunk(2, 2)
            return own * plain + scaled

        return pulled(powers, rows, right, columns), pulled(powers.mT, columns, left, rows)
