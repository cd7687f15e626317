"""The linear solve that the neighbour table and the tag regression share."""

import torch
from torch import Tensor
from torch.nn import functional

from imcat.core.errors import TrainingError

# Rounding in a large diagonal would otherwise outweigh a small ridge between items that are twins.
_ROUNDING = 1e-4


def solve_ridge(gram: Tensor, ridge: float, count: int) -> Tensor:
    """The last `count` columns of (gram + ridge x I)^-1. This overwrites the (N, N) `gram`."""
    gram.diagonal().mul_(1 + _ROUNDING).add_(ridge)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if failed:
        raise TrainingError(f"a ridge of {ridge:g} is too small or too large to solve with")
    # Above those columns' own rows, the first of the two substitutions would only give zeros.
    start, identity = len(gram) - count, torch.eye(count, device=gram.device)
    halfway = torch.linalg.solve_triangular(factor[start:, start:], identity, upper=False)
    columns: Tensor = torch.linalg.solve_triangular(
        factor.mT, functional.pad(halfway, (0, 0, start, 0)), upper=True
    )
    return columns
