"""A constant sparse matrix on the device, whose products have gradients."""

import warnings
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.trainer.device import to_tensor


def csr_tensor(matrix: csr_array, device: torch.device) -> Tensor:
    matrix = matrix.sorted_indices()
    offsets, columns = (to_tensor(part, device, torch.int32) for part in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return torch.sparse_csr_tensor(offsets, columns, to_tensor(matrix.data, device), matrix.shape)


class _Product(torch.autograd.Function):
    """PyTorch's own backward pass would transpose the matrix at every step."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transpose: Tensor, dense: Tensor) -> Tensor:
        ctx.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transpose @ gradient.contiguous()


class SparseMatrix:
    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self._matrix = csr_tensor(matrix, device)
        self._transpose = csr_tensor(matrix.T.tocsr(), device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(self._matrix, self._transpose, dense)  # type: ignore[no-untyped-call]
        return product
