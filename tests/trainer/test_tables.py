"""The neighbour table and the tag regression, against the plain regressions that they stand for."""

from dataclasses import replace

import numpy as np
import pytest

from imcat.trainer import blocks
from imcat.trainer.dataset import Dataset
from imcat.trainer.fit import fit
from imcat.trainer.fitting import FitRequest
from tests.histories import QUICK, four_groups

SETTINGS = replace(QUICK, max_rounds=1, neighbour_ridge=5, neighbour_tag_share=0.4, tag_ridge=7)


def tables(data, **changes):
    return fit(FitRequest(data, None, None, replace(SETTINGS, **changes), "cpu")).first


def dense(neighbours):
    matrix = np.zeros((len(neighbours.items),) * 2)
    np.add.at(matrix, (np.arange(len(matrix))[:, None], neighbours.items), neighbours.weights)
    return matrix


def regress(inputs, target, ridge):
    return np.linalg.solve(inputs.T @ inputs + ridge * np.eye(inputs.shape[1]), inputs.T @ target)


@pytest.fixture(scope="module")
def data():
    return Dataset.build(*four_groups())


@pytest.fixture(scope="module")
def whole(data):
    return tables(data, neighbours=1000)


def test_each_items_weights_are_its_regression_on_the_others(data, whole):
    rows = np.vstack([data.likes.toarray() * 10**-0.25, 2**0.5 * whole.embeddings.item_tags.toarray().T])
    weights = dense(whole.neighbours) / whole.embeddings.history_weights[:, None]
    for item in (0, 77):
        expected = regress(np.delete(rows, item, 1), rows[:, item], 5)
        np.testing.assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-4)


def test_an_item_keeps_its_largest_weights(data, whole):
    kept, every = tables(data, neighbours=9).neighbours.weights, whole.neighbours.weights
    np.testing.assert_allclose(np.sort(np.abs(kept)), np.sort(np.abs(every))[:, -9:], atol=1e-6)


def test_blocks_find_nearly_what_one_solve_would(data, whole, monkeypatch):
    monkeypatch.setattr(blocks, "TARGETS", 32)
    monkeypatch.setattr(blocks, "CONTEXT", 130)
    found = dense(tables(data, neighbours=1000).neighbours)
    assert (np.count_nonzero(found, axis=0) < 130).all()
    assert np.corrcoef(found.ravel(), dense(whole.neighbours).ravel())[0, 1] > 0.95


def test_a_link_is_credited_to_the_intent_of_the_shared_tags(whole):
    embeddings, neighbours, *_ = whole
    tags = embeddings.item_tags.toarray() > 0
    for item, intent in zip(neighbours.items[0], neighbours.intents[0], strict=True):
        products = (embeddings.vectors[0] * embeddings.vectors[item]).sum(axis=1)
        assert intent in (embeddings.tag_intents[tags[0] & tags[item]].tolist() or [products.argmax()])


def test_an_items_tag_score_is_a_regression_that_leaves_it_out(data, whole):
    ridge, likes = whole.tag_ridge, data.likes[[0]]
    [scores], marks, [liked] = ridge.scores(ridge.coefficients(likes)), ridge.marks.toarray(), likes.toarray()
    for item in np.flatnonzero(liked == 0)[:8]:
        expected = marks[item] @ regress(np.delete(marks, item, 0), np.delete(liked, item), 7)
        assert scores[item] == pytest.approx(expected, abs=1e-4)
