"""The linear solve that the neighbour table and the tag regression share."""

import torch
from torch import Tensor

from imcat.core.errors import TrainingError

# Rounding in a large diagonal would otherwise outweigh a small ridge between items that are twins.
_ROUNDING = 1e-4


def solve_ridge(gram: Tensor, ridge: float, right: Tensor) -> Tensor:
    """(gram + ridge x I)^-1 right. This overwrites the (N, N) `gram`."""
    gram.diagonal().mul_(1 + _ROUNDING).add_(ridge)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if failed:
        raise TrainingError(f"a ridge of {ridge:g} is too small or too large to solve with")
    return torch.cholesky_solve(right, factor)
