import math

import numpy as np
import pytest

from imcat.core.errors import InputError
from imcat.core.interactions import TYPE_WEIGHTS
from imcat.core.store import Snapshot, Standing
from imcat.trainer.evaluation import evaluate, popularity_groups
from imcat.trainer.intervals import bootstrap
from imcat.trainer.metrics import accuracy
from imcat.trainer.trials import Trial
from tests.histories import QUICK, four_groups
from tests.trainer.test_splitting import timed

pytestmark = pytest.mark.usefixtures("fitter")


def snapshot(histories, tags):
    return Snapshot(Standing(0, 0, 0, 0), None, histories, tags, {})


def quiet(_progress):
    pass


def test_recall_divides_by_all_of_a_users_items():
    hits = np.zeros((2, 20), dtype=bool)
    hits[0, [0, 2]] = hits[1, :] = True
    recalls, ndcgs = accuracy(hits, np.array([3, 40]))
    assert recalls == pytest.approx([2 / 3, 20 / 40])
    assert ndcgs == pytest.approx([(1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2), 1])


def test_an_interval_is_about_two_standard_errors_of_the_users_concerned():
    values = np.random.default_rng(0).standard_normal(2500)
    some = np.where(np.arange(2500) < 100, values, np.nan)
    everyone, few, nobody = bootstrap([values, some, values * np.nan], 0)
    assert (everyone.value, few.value, nobody) == (values.mean(), pytest.approx(values[:100].mean()), None)
    assert [(found.high - found.low) / 2 for found in (everyone, few)] == pytest.approx(
        [0.039, 0.196], rel=0.15
    )


def test_popularity_groups_hold_equally_many_items():
    assert popularity_groups(np.array([9, 0, 0, 0, 5, 1, 1, 70, 2, 3])).tolist() == [
        4,
        0,
        0,
        1,
        3,
        1,
        2,
        4,
        2,
        3,
    ]


def test_the_figures_agree_with_each_other_and_with_validation():
    results = evaluate(Trial.of_store(snapshot(*four_groups(400, likes=15)), 0), QUICK, "cpu", quiet)
    assert list(results.methods) == ["imcat", "popularity", "neighbours alone", "intents alone"]
    ours = results.methods["imcat"]
    for figures in results.methods.values():
        assert sum(group.value for group in figures.popularity_groups) == pytest.approx(figures.recall.value)
        assert figures.lead.value == pytest.approx(ours.recall.value - figures.recall.value)
    # A user has 48 unseen items in their group, and 228 in all.
    assert results.methods["popularity"].recall.value == pytest.approx(20 / 228, abs=0.03)
    for recall in (
        results.training.metrics["recall@20"],
        *(e.value for e in results.by_likes_known.values()),
    ):
        assert recall == pytest.approx(20 / 48, abs=0.06)
    for name in ("imcat", "neighbours alone", "intents alone"):
        assert results.methods[name].recall.value == pytest.approx(20 / 48, abs=0.06)
    assert results.methods["popularity"].coverage < 0.15 < 0.6 < ours.coverage


def test_a_store_with_times_is_tested_on_its_latest_fifth():
    trial = Trial.of_store(snapshot(timed(lambda _user, _item, chance: chance), {}), 0)
    assert (trial.split, trial.lesson.validation, trial.lesson.final.likes.nnz) == ("time", "time", 3201)
    assert trial.lesson.final.times.max() < min(min(history.times) for history in trial.test.wanted)


@pytest.mark.parametrize("refit", [False, True])
def test_the_protocol_leaves_out_train_and_valid_and_never_learns_from_test(tmp_path, refit):
    """Only t1 is left to rank; t2 is in no file but test, so it is a miss."""
    for name, items in {"train": [f"a{n}" for n in range(30)], "valid": [f"v{n}" for n in range(30)]}.items():
        (tmp_path / f"{name}.csv").write_text("user,item\n" + "".join(f"u,{item}\n" for item in items))
    (tmp_path / "test.csv").write_text("user,item\nu,t1\nu,t2\n")
    (tmp_path / "tags.csv").write_text("item,tag\nt1,x\n")
    trial = Trial.of_folder(tmp_path, TYPE_WEIGHTS, 0, refit=refit)
    learnt_from = trial.lesson.final or trial.lesson.data
    assert learnt_from.likes.nnz == len(trial.test.known[0].liked) == (60 if refit else 30)
    results = evaluate(trial, QUICK, "cpu", quiet).document()
    assert (results["recall@20"], results["users"], results["items"]) == (0.5, 1, 61)
    assert results["ndcg@20"] == pytest.approx(1 / (1 + 1 / math.log2(3)))


def test_a_split_may_hold_types_and_times_but_not_ratings(tmp_path):
    for name in ("valid", "test"):
        (tmp_path / f"{name}.csv").write_text(f"user,item\nu,{name}\n")
    (tmp_path / "train.csv").write_text("user,item,type,time\nu,a,purchase,9\nu,b,dislike,8\n")
    [history] = Trial.of_folder(tmp_path, TYPE_WEIGHTS, 0, refit=False).test.known
    assert (history.items, history.strengths) == (["valid", "b", "a"], [0, -1, 2])
    (tmp_path / "train.csv").write_text("user,item,rating\nu,a,3\n")
    with pytest.raises(InputError, match=r"train\.csv: a split has no rating scale"):
        Trial.of_folder(tmp_path, TYPE_WEIGHTS, 0, refit=False)
