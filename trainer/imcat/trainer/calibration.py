"""What held-out likes decide once the tables are fitted: the use of time and dislikes, and the ranker."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Floats
from imcat.index.model import Predictor
from imcat.index.ranker import Ranker
from imcat.index.search import Indexes
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.fitting import Progress, Reporter, Tables
from imcat.trainer.judging import judge_lists, judge_model, popular_lists, top_lists
from imcat.trainer.metrics import RECALL, Accuracy, choose
from imcat.trainer.ranker_fit import fit_blend, fit_network, gather
from imcat.trainer.splitting import Cases, is_timed
from imcat.trainer.traits import item_traits

_DECAYS = [2.0**power for power in range(1, 11)]
_RECENCIES = (0.25, 0.5, 1.0)
_DISLIKE_WEIGHT, _DISLIKE_WEIGHTS = 0.25, (0.0, 0.5, 1.0)
# Keeps old items in the order of their likes, however fast the trend decays.
_LASTING_SHARE = 0.01
_USERS_TO_CHOOSE_BY = 3000
_FOLDS = 2


class Calibrated(NamedTuple):
    model: Predictor
    config: TrainConfig
    """With what was chosen."""
    accuracy: Accuracy
    """Of each case, by a network that did not learn from it."""
    metrics: dict[str, float]


def trend(data: Dataset, decay: float) -> Floats:
    """(I,). The likes' strengths, halved `decay` times over the whole log, and scaled to the same total.

    Age is counted in later likes and not in days, so a pause in the log or a stray date does no harm.
    """
    strengths = data.strengths.data.astype(np.float64)
    later = 1 - np.sort(data.times).searchsorted(data.times, "right") / len(data.times)
    decayed = strengths * 0.5 ** (decay * later)
    weights = (1 - _LASTING_SHARE) * decayed * len(decayed) / decayed.sum() + _LASTING_SHARE * strengths
    return np.bincount(data.strengths.indices, weights, len(data.items)).astype(np.float32)


def assemble(data: Dataset, tables: Tables, config: TrainConfig, ranker: Ranker) -> Predictor:
    """What `config` leaves open gets the value that serves until validation supports another."""
    return Predictor(
        data.items,
        Indexes.build(tables.embeddings),
        *tables,
        ranker,
        item_traits(data.likes, tables, config.temperature),
        trend(data, config.trend_decay or 0),
        config.recency or 0.0,
        _DISLIKE_WEIGHT if config.dislike_weight is None else config.dislike_weight,
    )


def calibrate(
    model: Predictor, data: Dataset, cases: Cases, config: TrainConfig, report: Reporter
) -> Calibrated:
    """`model` was assembled from `data`, and `cases` are in random order."""
    few = Cases(*(part[:_USERS_TO_CHOOSE_BY] for part in cases))
    strangers = few._replace(known=[history.only_seen() for history in few.known])
    timed = is_timed(data.times)
    shrinkage, seed = config.ranker_shrinkage, config.seed

    def measuring(name: str) -> Callable[[float], Accuracy]:
        return lambda value: judge_model(replace(model, **{name: value}), few)  # type: ignore[arg-type]

    report(Progress("Fitting the ranker", 0, 3))
    decay = config.trend_decay or 0.0
    if config.trend_decay is None and timed:
        decay = choose(
            0, _DECAYS, lambda value: judge_model(replace(model, trend=trend(data, value)), strangers)
        )
        model = replace(model, trend=trend(data, decay))
    model = replace(model, ranker=fit_blend(model.ranker, gather(model, few), shrinkage, seed))
    if config.recency is None and timed:
        model = replace(model, recency=choose(0, _RECENCIES, measuring("recency")))
    if config.dislike_weight is None and any(min(history.strengths, default=0) < 0 for history in few.known):
        weight = choose(_DISLIKE_WEIGHT, _DISLIKE_WEIGHTS, measuring("dislike_weight"))
        model = replace(model, dislike_weight=weight)
    model = replace(model, ranker=fit_blend(model.ranker, gather(model, few), shrinkage, seed))

    report(Progress("Fitting the ranker", 1, 3))
    examples = gather(model, cases)
    lists: dict[int, list[str]] = {}
    folds = np.arange(len(cases.known)) % _FOLDS
    for fold in range(_FOLDS):
        ranker = fit_network(model.ranker, examples.take(folds != fold), config.ranker_units, shrinkage, seed)
        users = np.flatnonzero(folds == fold).tolist()
        lists.update(
            zip(users, top_lists(replace(model, ranker=ranker), cases.take(users).known), strict=True)
        )
    accuracy = judge_lists([lists[user] for user in range(len(lists))], cases.wanted)

    report(Progress("Fitting the ranker", 2, 3, accuracy.named()[RECALL]))
    ranker = fit_network(model.ranker, examples, config.ranker_units, shrinkage, seed)
    popular = judge_lists(popular_lists(model, cases.known), cases.wanted)
    metrics = {
        **accuracy.named(),
        "coverage": len(set().union(*lists.values())) / len(model.items),
        f"popular_{RECALL}": popular.named()[RECALL],
        "users": len(lists),
    }
    chosen = replace(config, trend_decay=decay, recency=model.recency, dislike_weight=model.dislike_weight)
    report(Progress("Fitting the ranker", 3, 3, metrics[RECALL]))
    return Calibrated(replace(model, ranker=ranker), chosen, accuracy, metrics)
