from dataclasses import replace

import numpy as np
import pytest
import torch

from imcat.core.errors import TrainingError
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset, like_matrices
from imcat.trainer.fit import fit
from imcat.trainer.fitting import FitRequest, HeldOut
from imcat.trainer.intent_learner import IntentLearner
from imcat.trainer.splitting import hold_out
from tests.histories import QUICK, four_groups, liking
from tests.trainer.devices import CPU, Operations, needs_gpu


def groups(**shape):
    return Dataset.build(*four_groups(**shape))


def fitted(histories, tags, config=QUICK, device="cpu", report=lambda _: None):
    whole, (division, cases) = Dataset.build(histories, tags), hold_out(histories, 0)
    held_out = HeldOut(*(like_matrices(part, whole.items)[0] for part in cases)) if cases else None
    return fit(FitRequest(whole.of_users(division.kept), held_out, whole, config, device), report)


def share_in_group(data, arrays):
    """How many of each liked item's nearest others are from its own quarter."""
    liked = arrays.likes > 1
    vectors = arrays.vectors[liked].reshape(liked.sum(), -1)
    group = np.array([int(id_) % 4 for id_ in data.items.ids])[liked]
    return (group[np.argsort(-vectors @ vectors.T)[:, 1:6]] == group[:, None]).mean()


@pytest.mark.parametrize("tags", [0, 1, 2, 12])
def test_disjoint_tastes_are_learnt_with_any_number_of_tags(tags):
    data = groups(tags=tags)
    arrays = fitted(*four_groups(tags=tags)).final.embeddings
    assert share_in_group(data, arrays) > 0.9
    assert len(set(arrays.tag_intents)) == min(tags, 4)


@pytest.mark.parametrize(
    ("liked", "tags"),
    [
        ([["a"]], {}),
        ([["a"]], {"a": ["x"]}),
        ([["a", "b"]], {}),
        ([["a"], ["b"], []], {"a": ["x"], "b": ["x"], "c": []}),
        ([["a", "b"], ["b", "c"]], {"a": ["x", "y"], "d": ["y"]}),
    ],
)
def test_tiny_data(liked, tags):
    histories = list(map(liking, liked))
    data = Dataset.build(histories, tags)
    result = fitted(histories, tags, TrainConfig(max_rounds=1))
    learnable = [
        bool(tags.get(id_)) or any(id_ in ids and len(ids) > 1 for ids in liked) for id_ in data.items.ids
    ]
    np.testing.assert_allclose(
        np.linalg.norm(result.final.embeddings.vectors, axis=(1, 2)), learnable, atol=1e-4
    )


@pytest.mark.slow
def test_the_seed_decides_the_model():
    first, again, other = (
        fitted(*four_groups(), replace(QUICK, seed=seed, max_rounds=1)).final.embeddings for seed in (1, 1, 2)
    )
    assert (first.vectors == again.vectors).all()
    assert (first.vectors != other.vectors).any()


def test_it_stops_early_and_then_learns_from_everything():
    progress = []
    result = fitted(*four_groups(), replace(QUICK, max_rounds=50, patience=2), report=progress.append)
    stopped = result.rounds + max(2, result.rounds // 2)
    rounds = [now.done for now in progress if now.stage.startswith("Learning intents")]
    assert rounds == [*range(1, stopped + 1), *range(1, result.rounds + 1)]
    assert stopped < 50
    assert result.first.embeddings.likes.sum() < result.final.embeddings.likes.sum() == groups().likes.nnz


@pytest.mark.slow
def test_tags_that_say_nothing_of_taste_are_trusted_less():
    histories, tags = four_groups(users=400)
    shuffled = dict(
        zip(tags, np.random.default_rng(0).permutation(list(tags.values())).tolist(), strict=True)
    )
    assert fitted(histories, shuffled, replace(QUICK, tag_trust=None)).config.tag_trust < 1


def test_an_item_that_nobody_likes_is_the_sum_of_its_tags_in_their_slices():
    arrays = fitted(*four_groups(users=8), replace(QUICK, max_rounds=1)).final.embeddings
    cold = arrays.likes == 0
    bound = np.eye(4)[arrays.tag_intents][:, :, None] * arrays.tag_vectors[:, None]
    expected = (arrays.item_tags @ bound.reshape(len(bound), -1))[cold]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert cold.sum() > 100
    np.testing.assert_allclose(arrays.vectors[cold].reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize(
    "term",
    [
        "tag_loss_start",
        "focus_weight",
        "alignment_weight",
        "similar_positives",
        "clustering_weight",
        "independence_weight",
    ],
)
def test_every_term_is_in_the_default_objective(term):
    def vectors(config):
        learner = IntentLearner(groups(), replace(config, warmup_steps=10), CPU)
        learner.warm_up()
        learner.step()
        return learner.average.item_vectors()

    assert not torch.equal(vectors(QUICK), vectors(replace(QUICK, **{term: 0})))


def test_a_loss_that_is_not_finite_ends_the_fit():
    with pytest.raises(TrainingError, match="no longer finite"):
        fitted(*four_groups(), replace(QUICK, temperature=1e-45))


def test_a_step_is_fit_for_a_cuda_graph():
    """The same operations on the same shapes, before and after binding, and none reads a value back."""
    learner = IntentLearner(groups(), QUICK, CPU)
    learner.step()
    with Operations() as before:
        learner.step()
    learner.warm_up()
    with Operations() as after:
        learner.step()
    assert before.seen == after.seen
    assert after.transfers() == []


@pytest.mark.slow
def test_nothing_is_as_large_as_users_or_items_by_items():
    size = 7_500
    with Operations() as operations:
        fitted(
            *four_groups(users=size, items=size, likes=3),
            replace(QUICK, max_rounds=1, batch_size=512, warmup_steps=0),
        )
    assert max(shape.numel() for _, shapes in operations.seen for shape in shapes) < size * size / 10


@needs_gpu
def test_a_gpu_is_chosen_and_learns_as_the_cpu_does():
    settings = replace(QUICK, neighbour_ridge=30, neighbour_tag_share=0.1, tag_ridge=30)
    result, on_cpu = (fitted(*four_groups(), settings, device) for device in ("auto", "cpu"))
    assert result.device == "cuda"
    assert share_in_group(groups(), result.final.embeddings) > 0.9
    found, expected = (np.sort(np.abs(run.final.neighbours.weights)) for run in (result, on_cpu))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_allclose(result.final.tag_ridge.inverse, on_cpu.final.tag_ridge.inverse, atol=1e-5)


@needs_gpu
def test_a_gpu_replays_its_steps():
    learner = IntentLearner(groups(), QUICK, torch.device("cuda"))
    learner.warm_up()
    before = learner.average.item_vectors()
    with Operations() as operations:
        learner.run_round()
    assert len(operations.seen) < 200
    assert not torch.equal(before, learner.average.item_vectors())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error():
    with pytest.raises(TrainingError, match="no CUDA GPU"):
        fitted(*four_groups(), device="cuda")
