import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, vstack

from imcat.trainer.clustering import allocate
from imcat.trainer.similar_sets import draw_similar, sample_similar, similar_sets


@given(st.integers(1, 200), st.integers(1, 16), st.integers(0, 99), st.sampled_from([0, 100]))
def test_no_cluster_is_empty_or_overfull_even_if_all_tags_want_one(tags, clusters, seed, pull):
    affinity = np.random.default_rng(seed).random((tags, clusters))
    affinity[:, 0] += pull
    sizes = np.bincount(allocate(affinity, np.ones(tags)), minlength=clusters)
    assert sizes.sum() == tags
    assert np.count_nonzero(sizes) == min(tags, clusters)
    assert sizes.max() <= math.ceil(2 * tags / clusters)


def test_tags_get_their_best_cluster_where_there_is_room():
    best = np.array([0, 1, 2, 2, 1, 0, 0])
    assert allocate(np.eye(3)[best], np.ones(7)).tolist() == best.tolist()


@pytest.mark.parametrize(("draw", "share"), [(draw_similar, 1), (sample_similar, 0.9)])
def test_equation_15_decides_which_items_are_similar(monkeypatch, draw, share):
    monkeypatch.setattr("imcat.trainer.similar_sets._PAIRS_AT_ONCE", 300)
    rng = np.random.default_rng(0)
    dense = rng.random((60, 8)) < 0.4
    membership = np.arange(8) % 2
    item_tags = csr_array(dense.astype(np.float32))
    similar = draw(item_tags, membership, 3, 0.6, rng)
    assert (similar[2] == np.arange(60)[:, None]).all()

    for k in range(2):
        sets = [set(np.flatnonzero(row & (membership == k))) for row in dense]
        index = np.array([[len(a & b) / (len(a | b) or 1) for b in sets] for a in sets])
        np.fill_diagonal(index, 0)
        blocks = [block for _, block in similar_sets(item_tags[:, membership == k], 0.6)]
        assert len(blocks) > 3
        np.testing.assert_array_equal(vstack(blocks).toarray(), index > 0.6)
        found = [[other for other in similar[k, j] if other != j] for j in range(60)]
        assert all((index[j, others] > 0.6).all() for j, others in enumerate(found))
        assert sum(map(bool, found)) >= share * (index > 0.6).any(axis=1).sum()


def test_similar_sets_take_little_memory_even_if_every_item_is_in_each():
    item_tags = csr_array(np.ones((5000, 1), np.float32))
    tracemalloc.start()
    similar = draw_similar(item_tags, np.zeros(1, int), 1, 0.7, np.random.default_rng(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 5000**2
    assert (similar[0] != np.arange(5000)[:, None]).all()
