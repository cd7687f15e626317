"""Test accuracy, through the code that serves.

Fitting and histories use `train`; stopping uses `valid`. Every item but the user's own in those two is
ranked, and the lists are judged on `test`. With `refit`, `valid` joins the final fit and the histories.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from imcat.core.errors import InputError
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.table import Table
from imcat.core.interactions import History
from imcat.core.store import Snapshot
from imcat.index.model import Model
from imcat.index.ranking import Query, rank
from imcat.index.versions import Versions
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset, incidence
from imcat.trainer.fitting import FitRequest, Reporter
from imcat.trainer.job import build_model
from imcat.trainer.metrics import CUTOFF, Accuracy, accuracy

_USERS_AT_ONCE = 1024


@dataclass(frozen=True)
class Split:
    """Three lists with an entry for each user, and the items' tags."""

    train: list[History]
    """`seen` includes the user's `valid` items."""
    valid: list[list[str]]
    test: list[list[str]]
    tags: dict[str, list[str]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From train, valid, test and (if there is one) tags, each .csv or .csv.gz."""
        parts = train, valid, test = [_read_pairs(folder, name) for name in ("train", "valid", "test")]
        users = list(dict.fromkeys(user for part in parts for user in part))
        tags = _find(folder, "tags")
        catalogue = read_catalogue([ItemFile(Table(tags))] if tags else [])
        return cls(
            [History(list(train[user]), list(train[user] | valid[user])) for user in users],
            [[item for item in valid[user] if item not in train[user]] for user in users],
            [list(test[user]) for user in users],
            {id_: sorted(item.tags) for id_, item in catalogue.items()},
        )

    @classmethod
    def at_random(cls, snapshot: Snapshot, seed: int) -> Self:
        """Each user's likes go 7:1:2 to train, valid and test; at least one goes to train."""
        rng = np.random.default_rng(seed)
        split = cls([], [], [], snapshot.tags)
        for liked, seen in snapshot.histories:
            places = (rng.permutation(len(liked)) + rng.random()) / max(len(liked), 1)
            parts = np.where(places == places.min(initial=1), 0, np.digitize(places, (0.7, 0.8))).tolist()
            train, valid, test = (
                [item for item, p in zip(liked, parts, strict=True) if p == n] for n in range(3)
            )
            hidden = set(test)
            split.train.append(History(train, [item for item in seen if item not in hidden]))
            split.valid.append(valid)
            split.test.append(test)
        return split


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / f"{name}.csv.gz", folder / f"{name}.csv") if path.exists()), None)


def _read_pairs(folder: Path, name: str) -> defaultdict[str, dict[str, None]]:
    """Each user's items, in order and without repeats."""
    path = _find(folder, name)
    if path is None:
        raise InputError(f"{folder} has no {name}.csv or {name}.csv.gz")
    file = InteractionFile(Table(path))
    if file.may_hold_ratings:
        raise InputError(f"{path}: a split holds only likes, so it has no rating or type column")
    pairs: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for row in file:
        pairs[row.user][row.item] = None
    return pairs


def judge_model(model: Model, histories: Sequence[History], targets: Sequence[list[str]]) -> Accuracy:
    """Over the users who have targets."""
    judged = [(history, set(items)) for history, items in zip(histories, targets, strict=True) if items]
    hits = np.zeros((len(judged), CUTOFF), dtype=bool)
    for start in range(0, len(judged), _USERS_AT_ONCE):
        batch = judged[start : start + _USERS_AT_ONCE]
        rankings = rank(model, [Query(history, CUTOFF) for history, _ in batch])
        for row, (ranking, (_, wanted)) in enumerate(zip(rankings, batch, strict=True), start):
            hits[row, : len(ranking.items)] = [item in wanted for item in ranking.items]
    return accuracy(hits, np.array([len(wanted) for _, wanted in judged]))


def evaluate(
    split: Split, config: TrainConfig, device: Device, refit: bool, report: Reporter
) -> dict[str, object]:
    if not any(split.test) or not any(history.liked for history in split.train):
        raise InputError("there are too few likes to evaluate: some are needed to train on, and some to test")
    data = Dataset.build(split.train, split.tags)
    held_out = incidence(split.valid, data.items)
    final, histories = None, split.train
    if refit:
        final = replace(data, likes=data.likes + held_out)
        histories = [
            History(h.liked + valid, h.seen) for h, valid in zip(split.train, split.valid, strict=True)
        ]
    with tempfile.TemporaryDirectory(prefix="imcat-") as folder:
        model = build_model(
            FitRequest(data, held_out, final, config, device), Versions(Path(folder)), 0, report
        )
        training = model.manifest.training
        return {
            **judge_model(model, histories, split.test).named(),
            **{f"valid_{name}": value for name, value in training.metrics.items()},
            "users": sum(map(bool, split.test)),
            "items": len(data.items),
            "rounds": training.rounds,
            "device": training.device,
            "training_seconds": training.seconds,
        }
