import numpy as np
import torch
from scipy.sparse import csr_array

from imcat.trainer.sampling import RowSampler
from imcat.trainer.sparse import SparseMatrix

CPU = torch.device("cpu")


def matrix():
    rng = np.random.default_rng(0)
    return (rng.random((40, 30)) < 0.4 * rng.random((40, 1))).astype(np.float32)


def test_batches_hold_true_entries_once_and_reach_them_all():
    torch.manual_seed(0)
    dense = matrix()
    sampler = RowSampler(csr_array(dense), 8, 2, CPU)
    drawn, shapes = np.zeros_like(dense), set()
    for _ in range(200):
        rows, slots = sampler()
        pairs = torch.stack([rows[slots.row], slots.column])[:, slots.weights > 0]
        assert pairs.unique(dim=1).shape == pairs.shape
        drawn[*pairs.numpy()] = 1
        shapes.add((rows.shape, slots.row.shape))
    assert len(shapes) == 1
    assert (drawn == dense * (dense.sum(axis=1, keepdims=True) >= 2)).all()


def test_sparse_products_have_the_dense_gradient():
    dense, vectors = matrix(), torch.randn(30, 4, requires_grad=True)
    sparse, plain = (
        torch.autograd.grad((left @ vectors).square().sum(), vectors)[0]
        for left in (SparseMatrix(csr_array(dense), CPU), torch.tensor(dense))
    )
    torch.testing.assert_close(sparse, plain, rtol=1e-4, atol=1e-4)
