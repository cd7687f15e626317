"""Training the published models."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from imcat.core.errors import TrainingError
from imcat.trainer.backbones import BACKBONES
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.folding import fold
from imcat.trainer.paper_learner import PaperLearner, Schedule
from imcat.trainer.paper_objective import Imcat
from tests.histories import four_groups, liking
from tests.trainer.devices import CPU, Operations, needs_gpu
from tests.trainer.test_fit import fitted, groups


def brief(backbone="lightgcn", **settings):
    usual = {
        "backbone": backbone,
        "dimensions": 16,
        "batch_size": 128,
        "learning_rate": 0.02,
        "max_rounds": 6,
    }
    return TrainConfig.of(usual | settings)


def ready(config, device=CPU, data=None):
    learner = PaperLearner(data or groups(), config, device)
    learner.repeat(Schedule(1, 2), lambda _: None)
    return learner


def learnt_tags(**settings):
    return ready(brief(intents=2, batch_size=400, alignment_items=64, **settings)).objective.imcat.tags


@pytest.fixture(scope="module")
def usual_tags():
    return learnt_tags()


def test_each_stage_stops_early_and_the_final_fit_repeats_them():
    progress = []
    result = fitted(*four_groups(), brief(max_rounds=100, patience=3), report=progress.append)
    rounds = {}
    for now in progress:
        rounds.setdefault(now.stage, []).append(now.done)
    pretrained = rounds["Pre-training on cpu"][-1] - 3
    assert rounds["Pre-training on all the data"] == [*range(1, pretrained + 1)]
    assert rounds["Training on cpu"] == [*range(pretrained + 1, result.rounds + 4)]
    assert rounds["Training on all the data"] == [*range(pretrained + 1, result.rounds + 1)]
    assert result.rounds < 90


def test_clusters_start_after_pretraining_and_are_refreshed_every_ten_steps(monkeypatch):
    learner, steps = PaperLearner(groups(), brief(batch_size=100), CPU), []
    monkeypatch.setattr(Imcat, "reallocate", lambda _: steps.append(learner._steps))
    learner.repeat(Schedule(2, 4), lambda _: None)
    assert steps == [24, 30, 40]


@pytest.mark.parametrize(
    "change",
    [
        *({f"{term}_weight": 0} for term in ("tag_loss", "alignment", "clustering", "independence")),
        *({switch: False} for switch in ("align_items", "align_tags", "projection_head")),
        {"similar_positives": 0},
        {"jaccard_threshold": 0.1},
        {"weight_decay": 0},
    ],
    ids=str,
)
def test_every_term_and_switch_counts(usual_tags, change):
    assert not torch.equal(usual_tags, learnt_tags(**change))


def test_the_seed_decides_the_model(usual_tags):
    assert torch.equal(usual_tags, learnt_tags())
    assert not torch.equal(usual_tags, learnt_tags(seed=1))


def test_imcat_needs_tags_and_the_backbone_alone_does_not():
    with pytest.raises(TrainingError, match="imcat=false"):
        fitted(*four_groups(tags=0), brief())
    assert fitted(*four_groups(tags=0), brief(imcat=False)).final.embeddings.vectors.shape[1:] == (1, 16)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("liked", [[["a"]], [["a", "b"], ["b", "c"], []]])
def test_tiny_data(monkeypatch, backbone, liked):
    monkeypatch.setattr("imcat.trainer.folding.to_onnx", lambda *_: b"slow, and tested elsewhere")
    tables = fitted(list(map(liking, liked)), {"a": ["x"], "d": ["x"]}, brief(backbone)).final
    for array in (tables.embeddings.vectors, tables.embeddings.priors, tables.backbone.mapping):
        assert np.isfinite(array).all()


def test_folding_in_recovers_users_who_are_a_function_of_their_likes():
    data, rng = groups(), np.random.default_rng(0)
    items, mapping = rng.normal(size=(len(data.items), 4)), rng.normal(size=(4, 4))
    sums = data.likes @ (items * data.history_weights[:, None])
    found = fold(3 + sums / np.linalg.norm(sums, axis=1, keepdims=True) @ mapping, items, data)
    np.testing.assert_allclose(np.vstack(found), np.vstack([[3] * 4, mapping]), atol=0.05)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_step_is_fit_for_a_cuda_graph(backbone):
    learner = ready(brief(backbone))
    with Operations() as before:
        learner.step()
    learner.run_round()
    with Operations() as after:
        learner.step()
    assert before.seen == after.seen
    assert after.transfers() == []


@pytest.mark.slow
def test_nothing_is_as_large_as_users_or_items_by_items():
    size = 10_000
    data = Dataset.build(*four_groups(users=size, items=size, likes=1))
    with Operations() as operations:
        ready(brief(batch_size=1024), data=data)
    assert max(shape.numel() for _, shapes in operations.seen for shape in shapes) < size * size / 20


@needs_gpu
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_gpu_learns_the_groups(backbone):
    data = groups()
    learner = PaperLearner(data, replace(brief(backbone), batch_size=64), torch.device("cuda"))
    learner.repeat(Schedule(3, 10), lambda _: None)
    with torch.no_grad():
        best = learner.scorer()(data.likes).topk(20).indices.cpu().numpy()
    group = np.array([int(id_) % 4 for id_ in data.items.ids])
    assert (group[best] == np.arange(120)[:, None] % 4).mean() > 0.6
