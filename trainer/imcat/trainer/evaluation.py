"""Test accuracy of a model, through the code that serves, beside that of simpler methods."""

import tempfile
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.manifest import Training
from imcat.index.model import Predictor
from imcat.index.versions import Versions
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.fitting import Progress, Reporter
from imcat.trainer.intervals import Estimate, bootstrap
from imcat.trainer.job import publish
from imcat.trainer.judging import (
    find_hits,
    judge_model,
    popular_lists,
    single_sources,
    top_lists,
    trained_lists,
)
from imcat.trainer.learning import Learnt, learn
from imcat.trainer.metrics import NDCG, RECALL, accuracy
from imcat.trainer.splitting import Cases
from imcat.trainer.trials import Trial

OURS = "imcat"
TRAINED = "trained user vectors"
POPULARITY_GROUPS = 5
SHORT_HISTORY = 10
FIRST_LIKES = (1, 3, 10)
_USERS_TO_SHORTEN = 3000


@dataclass(frozen=True)
class Figures:
    """Of one method. An estimate is None if there is no such user."""

    recall: Estimate
    ndcg: Estimate
    coverage: float
    """The share of the catalogue that is in anyone's top 20."""
    lead: Estimate
    """How much higher imcat's recall is, for the same users."""
    short_histories: Estimate | None
    no_history: Estimate | None
    popularity_groups: list[Estimate]
    """The part of `recall` from each fifth of the items, least liked first."""


@dataclass(frozen=True)
class Evaluation:
    split: str
    users: int
    items: int
    training: Training
    methods: dict[str, Figures]
    by_likes_known: dict[int, Estimate]
    """imcat's recall for users with long histories, when it is told only so many of their likes."""

    def document(self) -> dict[str, object]:
        """For JSON."""
        ours, training = self.methods[OURS], self.training
        names = {"recall": RECALL, "ndcg": NDCG}
        return {
            RECALL: ours.recall.value,
            NDCG: ours.ndcg.value,
            "coverage": ours.coverage,
            **{f"valid_{name}": training.metrics[name] for name in (RECALL, NDCG) if training.metrics},
            "split": self.split,
            "users": self.users,
            "items": self.items,
            "methods": {
                method: {names.get(name, name): _plain(value) for name, value in vars(figures).items()}
                for method, figures in self.methods.items()
            },
            "by_likes_known": {str(likes): _plain(value) for likes, value in self.by_likes_known.items()},
            "settings": training.settings,
            "agreement": training.agreement.model_dump(),
            "rounds": training.rounds,
            "device": training.device,
            "training_seconds": training.seconds,
        }


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    return value._asdict() if isinstance(value, Estimate) else value


def evaluate(trial: Trial, config: TrainConfig, device: Device, report: Reporter) -> Evaluation:
    return assess(trial, learn(trial.lesson, config, device, report), config.seed, report)


def assess(trial: Trial, learnt: Learnt, seed: int, report: Reporter) -> Evaluation:
    """The model is written and read back, so that the test is of what a service would load."""
    with tempfile.TemporaryDirectory(prefix="imcat-") as folder:
        model = publish(learnt, Versions(Path(folder)))
    known, wanted = trial.test
    report(Progress("Testing", 0, 2))
    lists = {OURS: top_lists(model, known)}
    report(Progress("Testing", 1, 2))
    lists["popularity"] = popular_lists(
        replace(model, trend=model.embeddings.likes.astype(np.float32)), known
    )
    if learnt.training.settings.get("trend_decay"):
        lists["recent popularity"] = popular_lists(model, known)
    if learnt.users is None:
        lists |= single_sources(model, known, popular_lists(model, known))
    else:
        lists[TRAINED] = trained_lists(model, trial.lesson.final or trial.lesson.data, learnt.users, known)
    methods = _compare(model, lists, trial.test, seed)
    shortened = by_likes_known(model, trial.test, seed)
    report(Progress("Testing", 2, 2))
    return Evaluation(trial.split, len(wanted), len(model.items), learnt.training, methods, shortened)


def popularity_groups(likes: Ints) -> Ints:
    """(I,). The paper's five groups, of equally many items, from the least liked."""
    return np.argsort(np.argsort(likes, kind="stable")) * POPULARITY_GROUPS // len(likes)


def _compare(
    model: Predictor, lists: dict[str, list[list[str]]], test: Cases, seed: int
) -> dict[str, Figures]:
    lengths, relevant = (np.array([len(history.liked) for history in part]) for part in test)
    groups = popularity_groups(model.embeddings.likes)
    columns: list[Floats] = []
    for listed in lists.values():
        hits = find_hits(listed, test.wanted)
        recalls, ndcgs = accuracy(hits, relevant)
        users, ranks = hits.nonzero()
        found = model.items.numbers(listed[user][rank] for user, rank in zip(users, ranks, strict=True))
        by_group = np.zeros((POPULARITY_GROUPS, len(hits)))
        np.add.at(by_group, (groups[found], users), 1 / relevant[users])
        short = np.where((lengths > 0) & (lengths < SHORT_HISTORY), recalls, np.nan)
        lead = (columns[0] if columns else recalls) - recalls
        columns += [recalls, ndcgs, lead, short, np.where(lengths == 0, recalls, np.nan), *by_group]
    estimates, methods = bootstrap(columns, seed), {}
    for number, (name, listed) in enumerate(lists.items()):
        # Only the estimates for some of the users can be None.
        own: list[Any] = estimates[number * len(columns) // len(lists) :][: len(columns) // len(lists)]
        coverage = len(set().union(*listed)) / len(model.items)
        methods[name] = Figures(own[0], own[1], coverage, own[2], own[3], own[4], own[5:])
    return methods


def by_likes_known(model: Predictor, test: Cases, seed: int) -> dict[int, Estimate]:
    """The same users each time, with their latest likes. All that they have seen is still left out."""
    long = [user for user, history in enumerate(test.known) if len(history.liked) >= max(FIRST_LIKES)]
    if not long:
        return {}
    cases = test.take(long).sample(_USERS_TO_SHORTEN, seed)
    columns = [judge_model(model, cases.shortened(repeat(count), seed)).recalls for count in FIRST_LIKES]
    return {count: found for count, found in zip(FIRST_LIKES, bootstrap(columns, seed), strict=True) if found}
