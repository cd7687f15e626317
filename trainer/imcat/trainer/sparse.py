"""A constant sparse matrix on the device, whose products have gradients."""

import warnings
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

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
        product: Tensor = _Product.apply(self._matrix, self._transpose, dense)
        return product

    def times(self, dense: Tensor, rows: Tensor | None) -> Tensor:
        """Those rows of the product, or all."""
        if rows is None:
            return self @ dense
        offsets = self._matrix.crow_indices()
        starts = offsets.index_select(0, rows)
        lengths = offsets.index_select(0, rows + 1) - starts
        firsts = lengths.cumsum(0, dtype=torch.int32) - lengths
        entries = (starts - firsts).repeat_interleave(lengths)
        entries += torch.arange(len(entries), dtype=torch.int32, device=rows.device)
        columns, values = (
            part.index_select(0, entries) for part in (self._matrix.col_indices(), self._matrix.values())
        )
        return functional.embedding_bag(columns, dense, firsts, mode="sum", per_sample_weights=values)
