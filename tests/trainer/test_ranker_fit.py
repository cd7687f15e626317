from dataclasses import replace

import numpy as np
import pytest

from imcat.index.ranker import Ranker, features
from imcat.trainer.config import TrainConfig
from imcat.trainer.metrics import Accuracy, choose
from imcat.trainer.ranker_fit import Examples, fit_blend, fit_network, loss_and_gradients


def examples(users, truth, seed=0):
    """Pools of 30, in which each user picks an item by the softmax of `truth(sources, item features)`."""
    rng = np.random.default_rng(seed)
    sources, items = rng.random((users, 30, 5), np.float32), rng.standard_normal((users, 30, 10), np.float32)
    picks = (truth(sources, items) + rng.gumbel(size=(users, 30))).argmax(axis=1)
    described = features(sources, items, rng.random((users, 6), np.float32))
    return Examples(sources, described, np.ones((users, 30), bool), np.eye(30)[picks])


def constant(sources, items):
    return sources @ [4, 1, 0, 0, 0] - items[..., 0]


def switching(sources, items):
    return 6 * np.where(items[..., 0] > 0, sources[..., 0], sources[..., 1])


def with_network(blend, lesson, units, shrinkage):
    config = TrainConfig(ranker_units=units, ranker_shrinkage=shrinkage)
    return replace(blend, network=fit_network(blend, lesson, config))


def loss(ranker, batch):
    return loss_and_gradients(ranker, batch)[0]


def test_the_gradients_are_those_of_the_loss():
    batch = examples(20, switching)
    ranker = with_network(Ranker.fixed("untrained"), batch, 4, 1)
    batch = batch._replace(features=batch.features.astype(float), counted=batch.sources[..., 0] > 0.1)
    batch = batch._replace(labels=batch.labels * batch.counted)
    for name, gradient in loss_and_gradients(ranker, batch)[1].items():
        step = 1e-6 * np.random.default_rng(0).standard_normal(gradient.shape)
        moved = replace(ranker.network, **{name: getattr(ranker.network, name) + step})
        change = loss(replace(ranker, network=moved), batch) - loss(ranker, batch)
        assert change == pytest.approx((gradient * step).sum(), rel=1e-2)


def test_the_blend_finds_constant_weights():
    blend = fit_blend(Ranker.fixed("untrained"), examples(4000, constant), TrainConfig(ranker_shrinkage=0))
    np.testing.assert_allclose([*blend.weights, *blend.item_weights], [4, 1, 0, -1, 0, 0], atol=0.25)


def test_the_network_learns_which_source_to_trust_for_which_item():
    lesson, test = examples(3000, switching), examples(1000, switching, 1)
    blend = fit_blend(Ranker.fixed("untrained"), lesson, TrainConfig(ranker_shrinkage=6))
    assert loss(with_network(blend, lesson, 16, 6), test) < loss(blend, test) - 0.3


def test_with_few_users_the_network_keeps_to_constants():
    def variation(users, shrinkage):
        lesson = examples(users, constant)
        ranker = with_network(Ranker.fixed("untrained"), lesson, 16, shrinkage)
        return ranker.network(lesson.features).factors.std(axis=(0, 1)).max()

    assert variation(40, TrainConfig().ranker_shrinkage) < 0.1 < 0.5 < variation(40, 0)


def test_a_setting_leaves_its_default_only_for_a_gain_beyond_noise():
    noise = np.tile([1.0, -1.0], 200)

    def measure(gain):
        return lambda value: Accuracy(value * (noise + gain), np.zeros(400))

    assert (choose(0, [1], measure(0.01)), choose(0, [1], measure(0.2))) == (0, 1)
