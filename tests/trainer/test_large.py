"""What a large catalogue does otherwise, with the limits lowered so that a few thousand items are one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.generated import Shape, dataset
from imcat.index import ranking, search
from imcat.index.overlay import Overlay
from imcat.index.ranker import Ranker
from imcat.index.ranking import Orders
from imcat.index.search import Indexes
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from imcat.trainer import blocks, calibration, indexing, windows
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import sessions
from imcat.trainer.fit import fit
from imcat.trainer.fitting import FitRequest
from imcat.trainer.intent_learner import IntentLearner, repeat_intents
from imcat.trainer.objective import Objective
from tests.trainer.devices import CPU
from tests.trainer.test_fit import groups, share_in_group

CONFIG = TrainConfig(
    dimensions=32,
    intents=2,
    batch_size=256,
    negatives=256,
    warmup_steps=0,
    max_rounds=3,
    neighbours=20,
    tag_trust=1,
)


def generated(items, users=4000):
    return dataset(Shape(users, items, 10 * users, 300, 6))


@pytest.fixture(scope="module")
def limits():
    with pytest.MonkeyPatch.context() as patch:
        for module in (search, calibration, indexing):
            patch.setattr(module, "LARGE", 5000)
        patch.setattr(ranking, "_FEW", 100)
        patch.setattr(blocks, "CONTEXT", 700)
        patch.setitem(windows._MOST_AT_ONCE, "cpu", 5000)
        yield


@pytest.fixture(scope="module")
def data():
    return generated(10_000)


@pytest.fixture(scope="module")
def built(limits, data):
    fitted = fit(FitRequest(data, None, None, CONFIG, "cpu"))
    model = calibration.assemble(data, fitted.first, fitted.config, Ranker.fixed("untrained"))
    return indexing.widened(model, data, 0, lambda _: None)


def orders_of(model, data, users=slice(40), overlay=None):
    return Orders(Tastes(Stock(model, overlay), sessions(data.likes[users], data.items)))


def test_the_index_has_lists_and_its_recall_is_measured(built):
    model, found = built
    assert model.breadth
    assert found.index.startswith("IndexIVFPQFastScan")
    assert found.recall >= 0.98


@pytest.mark.parametrize("intent", [None, 1])
@pytest.mark.parametrize("rule", ["any", "a tenth", "a tag"])
def test_nearly_all_of_the_exact_top_is_found(built, data, rule, intent):
    model, tagged = built[0], data.item_tags[:, [1]].toarray()[:, 0] > 0
    eligible = {"any": tagged | True, "a tenth": np.arange(len(tagged)) % 10 == 0, "a tag": tagged}[rule]
    exact = replace(model, indexes=Indexes.build(model.embeddings), breadth=0)
    found, wanted = (orders_of(one, data).among(intent, False, eligible, 20) for one in (model, exact))
    assert all(order.is_cut and eligible[order.items].all() for order in found)
    assert (
        np.mean([np.isin(theirs.items, ours.items) for ours, theirs in zip(found, wanted, strict=True)])
        >= 0.97
    )


@pytest.mark.parametrize("allow_seen", [False, True])
def test_a_head_is_the_same_alone_and_starts_the_order_and_is_explained(built, data, allow_seen):
    model = built[0]
    overlay = Overlay.empty(model).changed(model, [], {f"new {n}": [n, n + 1] for n in range(50)})
    for user, head in enumerate(orders_of(model, data, slice(8), overlay).heads(None, allow_seen)):
        alone = orders_of(model, data, [user], overlay)
        stock = alone.tastes.stock
        [order] = alone.among(None, allow_seen, np.ones(stock.size, bool), 300)
        assert alone.heads(None, allow_seen)[0].named(stock) == head.named(stock)
        assert alone.picks([order.items[:100]], None)[0].named(stock) == head.named(stock)
        for item in [*order.items[::100], 9999]:
            [[parts]] = alone.scorer.contributions(np.array([[item]]))
            np.testing.assert_allclose(alone.scorer.terms(item).sum(axis=0), parts, atol=1e-3)


def test_a_window_gives_the_gradients_that_every_item_would(data, monkeypatch):
    def gradients(limit):
        monkeypatch.setitem(windows._MOST_AT_ONCE, "cpu", limit)
        torch.manual_seed(0)
        objective = Objective(data, replace(CONFIG, focus_weight=0), CPU)
        objective.bind()
        objective().backward()
        own = objective.model.own.grad
        if own is None:
            items, rows = objective.own_rows
            own = torch.zeros(len(data.items), CONFIG.dimensions).index_copy(0, items, rows.grad)
        return own.flatten(), objective.model.tags.grad, objective.alignment.w0.grad

    torch.testing.assert_close(gradients(0), gradients(10**6), rtol=1e-3, atol=1e-5)


def test_a_windowed_step_makes_nothing_as_large_as_the_catalogue(limits):
    learner = IntentLearner(
        generated(200_000, users=500), replace(CONFIG, batch_size=32, alignment_weight=0), CPU
    )
    learner.warm_up()
    with torch.profiler.profile(profile_memory=True) as profile:
        learner.step()
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 200_000 * 4


def test_windows_learn_disjoint_tastes_from_likes_alone(monkeypatch):
    monkeypatch.setitem(windows._MOST_AT_ONCE, "cpu", 0)
    learnt = repeat_intents(
        data := groups(tags=0), 6, replace(CONFIG, batch_size=16, negatives=16), CPU, lambda _: None
    )
    assert share_in_group(data, learnt) > 0.9
