"""Test Recall@20 for items and users that training never met.

A tenth of the items, and a tenth of the users, lose all their likes in train and valid. The items are ranked
among themselves, for the other users, by imcat's served scores and by LightFM's, whose settings are chosen
on those same items' valid likes. The users are then told to imcat with 1, 3 or 10 of their train likes.
"""

import csv
import shutil
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import diags

from bench.harness import arguments, print_header, print_row
from bench.matrices import Matrices, read_pairs, recall
from bench.peers import Peer, lightfm, tuned
from imcat.core.history import History
from imcat.core.interactions import TYPE_WEIGHTS
from imcat.index.model import Predictor
from imcat.index.scoring import Scorer
from imcat.index.stock import Stock
from imcat.index.tastes import in_batches
from imcat.trainer.config import TrainConfig
from imcat.trainer.evaluation import FIRST_LIKES, by_likes_known
from imcat.trainer.judging import judge_lists, popular_lists, top_lists
from imcat.trainer.learning import learn
from imcat.trainer.splitting import Cases
from imcat.trainer.trials import Trial

GRID = {"tag_weight": [0.3, 1, 3], "rate": [0.02, 0.05], "components": [128]}
LIGHTFMS = [Peer(lightfm, GRID | {"own_vectors": [own]}) for own in (True, False)]


def trained_without(split: Path, users: set[str], items: set[str]) -> Predictor:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("test", "tags"):
            shutil.copy(split / f"{name}.csv.gz", folder)
        for name in ("train", "valid"):
            pairs = [
                (u, i) for u, i in read_pairs(split / f"{name}.csv.gz") if u not in users and i not in items
            ]
            with Path(folder, f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("user", "item"), *pairs])
        lesson = Trial.of_folder(Path(folder), TYPE_WEIGHTS, 0, refit=False).lesson
    return learn(lesson, TrainConfig(), "auto", lambda _: None).model


def histories(data: Matrices, likes, seen, users: np.ndarray) -> list[History]:
    rows = ((set(likes[user].indices), seen[user].indices) for user in users)
    return [
        History([data.items[n] for n in met], [float(n in liked) for n in met], [0.0] * len(met))
        for liked, met in rows
    ]


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"]).parse_args()
    shown = ["New items: imcat", "LightFM (ratio)", "LightFM on tags alone (ratio)", "Their share of top 20s"]
    print_header("Split", *shown, "New users: no likes", *map(str, FIRST_LIKES))
    for name in options.splits:
        print_row(name, *measure(options.data / "splits" / name))


def measure(split: Path) -> list[str]:
    data, rng = Matrices.read(split), np.random.default_rng(0)
    new_items, new_users = (rng.permutation(len(ids)) < len(ids) / 10 for ids in (data.items, data.users))
    model = trained_without(split, set(np.array(data.users)[new_users]), set(np.array(data.items)[new_items]))
    seen = data.train + data.valid
    old_users, old, new = (diags(mask, dtype=np.float32) for mask in (~new_users, ~new_items, new_items))
    likes = (old_users @ data.train @ old).tocsr()
    has_likes = diags(likes.getnnz(axis=1) > 0, dtype=np.float32)
    valid, test = ((has_likes @ part @ new).tocsr() for part in (data.valid, data.test))
    numbers = model.items.places(np.array(data.items)[new_items].tolist())

    def served(users: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(users), len(data.items)))
        batches = in_batches(Stock(model), histories(data, likes, seen, users))
        scores[:, new_items] = np.vstack([Scorer(b).scores(np.tile(numbers, (b.count, 1))) for b in batches])
        return scores

    peers = [
        tuned(peer, likes, data.tags, lambda s: recall(s, data.train, valid, new_items)) for peer in LIGHTFMS
    ]
    ours, *theirs = (recall(score, seen, test, new_items) for score in (served, *peers))
    lists = top_lists(model, histories(data, likes, seen, np.flatnonzero(likes.getnnz(axis=1))[:3000]))
    share = np.isin(np.concatenate(lists), np.array(data.items)[new_items]).mean()

    likes, test = (data.train @ old).tocsr(), (data.test @ old).tocsr()
    users = np.flatnonzero(new_users & (likes.getnnz(axis=1) >= max(FIRST_LIKES)) & (test.getnnz(axis=1) > 0))
    cases = Cases(histories(data, likes, seen, users), histories(data, test, test, users))
    unknown = judge_lists(popular_lists(model, cases.known), cases.wanted).recalls.mean()
    recalls = [unknown, *(estimate.value for estimate in by_likes_known(model, cases, 0).values())]
    cells = [f"{100 * ours:.2f}", *(f"{100 * one:.2f} ({ours / one:.2f})" for one in theirs), f"{share:.1%}"]
    return cells + [f"{100 * value:.2f}" for value in recalls]


if __name__ == "__main__":
    main()
