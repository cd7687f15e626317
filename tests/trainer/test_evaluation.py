import math

import numpy as np
import pytest

from imcat.core.interactions import History
from imcat.core.store import Snapshot
from imcat.index.versions import Versions
from imcat.trainer.dataset import Dataset
from imcat.trainer.evaluation import Split, evaluate, judge_model
from imcat.trainer.fitting import FitRequest
from imcat.trainer.job import build_model
from imcat.trainer.metrics import accuracy
from tests.trainer.test_fit import QUICK, groups


def quiet(_progress):
    pass


def id_lists(data: Dataset, matrix):
    return [[data.items.ids[item] for item in row] for row in matrix.tolil().rows]


def test_recall_divides_by_all_of_a_users_items():
    hits = np.zeros((2, 20), dtype=bool)
    hits[0, [0, 2]] = hits[1, :] = True
    recall, ndcg = accuracy(hits, np.array([3, 40]))
    assert recall == pytest.approx((2 / 3 + 20 / 40) / 2)
    assert ndcg == pytest.approx(((1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2) + 1) / 2)


def test_early_stopping_measures_what_is_served(tmp_path):
    data, held_out = groups().hold_out(0)
    model = build_model(FitRequest(data, held_out, None, QUICK), Versions(tmp_path), 0, quiet)
    histories = [History(ids, ids) for ids in id_lists(data, data.likes)]
    served = judge_model(model, histories, id_lists(data, held_out))
    assert served.named() == pytest.approx(model.manifest.training.metrics, abs=0.02)


def test_a_random_split_hides_only_test_likes():
    liked = [str(n) for n in range(100)]
    split = Split.at_random(
        Snapshot(0, [History(liked, [*liked, "low"]), History(["a"], ["a"]), History([], [])], {}), 0
    )
    assert [len(part) for part in (split.train[0].liked, split.valid[0], split.test[0])] == [70, 10, 20]
    assert set(split.train[0].seen) == {*liked, "low"} - set(split.test[0])
    assert split.train[1].liked == ["a"]


@pytest.mark.parametrize("refit", [False, True])
def test_the_protocol_leaves_out_train_and_valid_and_never_learns_from_test(tmp_path, refit):
    """Only t1 is left to rank; t2 is in no file but test, so it is a miss."""
    for name, items in {"train": [f"a{n}" for n in range(30)], "valid": [f"v{n}" for n in range(30)]}.items():
        (tmp_path / f"{name}.csv").write_text("user,item\n" + "".join(f"u,{item}\n" for item in items))
    (tmp_path / "test.csv").write_text("user,item\nu,t1\nu,t2\n")
    (tmp_path / "tags.csv").write_text("item,tag\nt1,x\n")
    results = evaluate(Split.read(tmp_path), QUICK, "cpu", refit, quiet)
    assert (results["recall@20"], results["users"], results["items"]) == (0.5, 1, 61)
    assert results["ndcg@20"] == pytest.approx(1 / (1 + 1 / math.log2(3)))
