"""What held-out likes decide once the tables are fitted: the use of time and dislikes, and the ranker."""

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from imcat.core.history import DISLIKED
from imcat.index.arrays import Floats
from imcat.index.model import Predictor
from imcat.index.ranker import TRAITS, Ranker
from imcat.index.search import LARGE
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.fitting import Progress, Reporter, Tables
from imcat.trainer.indexing import indexes_for
from imcat.trainer.judging import judge_lists, judge_model, popular_lists, single_sources, top_lists
from imcat.trainer.metrics import RECALL, Accuracy, choose
from imcat.trainer.ranker_fit import fit_blend, fit_network, gather
from imcat.trainer.splitting import Cases, is_timed
from imcat.trainer.traits import item_traits

_DECAYS = [2.0**power for power in range(1, 11)]
# A mix of slower and faster decays suffers less than one from a choice made on few users.
_PACES = (1 / 3, 1, 3)
_RECENCIES = (0.25, 0.5, 1.0)
_DISLIKE_WEIGHT, _DISLIKE_WEIGHTS = 0.25, (0.0, 0.5, 1.0)
# Keeps old items in the order of their likes, however fast the trend decays.
_LASTING_SHARE = 0.01
_USERS_TO_CHOOSE_BY = 3000
_RARE_SHARE = 0.02
_MAX_BRIEF_HISTORY = 5


class Calibrated(NamedTuple):
    model: Predictor
    config: TrainConfig
    """With what was chosen."""
    accuracy: Accuracy
    """Of each case, by a network that did not learn from it."""
    metrics: dict[str, float]


def trend(data: Dataset, decay: float) -> Floats:
    """(I,). The likes' strengths, halved about `decay` times over the log, and scaled to the same total.

    Age is counted in later likes and not in days, so a pause in the log or a stray date does no harm.
    """
    strengths = data.strengths.data.astype(np.float64)
    later = 1 - np.sort(data.times).searchsorted(data.times, "right") / len(data.times)
    weights = _LASTING_SHARE * strengths
    for pace in _PACES:
        decayed = strengths * 0.5 ** (pace * decay * later)
        weights += (1 - _LASTING_SHARE) / len(_PACES) * decayed * len(decayed) / decayed.sum()
    return np.bincount(data.strengths.indices, weights, len(data.items)).astype(np.float32)


def assemble(data: Dataset, tables: Tables, config: TrainConfig, ranker: Ranker) -> Predictor:
    """What `config` leaves open gets the value that serves until validation supports another."""
    # Only a trained ranker looks at traits, and a backbone has none.
    if tables.backbone:
        traits: Floats = np.zeros((len(data.items), len(TRAITS)), np.float32)
    else:
        traits = item_traits(data.likes, tables, config.temperature)
    return Predictor(
        data.items,
        indexes_for(data, tables, config.seed),
        *tables[:3],
        ranker,
        traits,
        trend(data, config.trend_decay or 0),
        config.recency or 0.0,
        _DISLIKE_WEIGHT if config.dislike_weight is None else config.dislike_weight,
        tables.backbone,
        int(len(data.items) > LARGE),
    )


def calibrate(
    model: Predictor, data: Dataset, cases: Cases, config: TrainConfig, report: Reporter
) -> Calibrated:
    """`model` was assembled from `data`, and `cases` are in random order."""
    report(Progress("Judging the model", 0, 1) if model.backbone else Progress("Fitting the ranker", 0, 3))
    few = Cases(*(part[:_USERS_TO_CHOOSE_BY] for part in cases))
    model, config = _choose(model, data, few, config)
    if model.backbone:
        judged = _judged(model, config, top_lists(model, cases.known), cases)
        report(Progress("Judging the model", 1, 1, judged.metrics[RECALL]))
        return judged
    # The first blend picked the pools that this one learns from.
    model = _with_blend(model, few, config)

    report(Progress("Fitting the ranker", 1, 3))
    lengths = [length for history in cases.known if (length := len(history.liked))]
    brief = min(int(np.quantile(lengths, _RARE_SHARE)) - 1, _MAX_BRIEF_HISTORY)
    examples = [gather(model, cases)]
    if brief:
        examples.append(gather(model, few.shortened(cycle(range(1, brief + 1)), config.seed)))

    def learnt_from(users: slice) -> Predictor:
        networks = [fit_network(model.ranker, part.take(users), config) for part in examples]
        ranker = replace(model.ranker, network=networks[0], brief_network=networks[-1], brief_history=brief)
        return replace(model, ranker=ranker)

    # Each half of the users is judged by networks that learnt from the other.
    lists: list[list[str]] = [[]] * len(cases.known)
    even, odd = slice(0, None, 2), slice(1, None, 2)
    lists[even] = top_lists(learnt_from(odd), cases.known[even])
    lists[odd] = top_lists(learnt_from(even), cases.known[odd])
    judged = _judged(model, config, lists, cases)
    report(Progress("Fitting the ranker", 2, 3, judged.metrics[RECALL]))
    model = learnt_from(slice(None))
    report(Progress("Fitting the ranker", 3, 3, judged.metrics[RECALL]))
    return judged._replace(model=model)


def _judged(model: Predictor, config: TrainConfig, lists: list[list[str]], cases: Cases) -> Calibrated:
    accuracy, others = judge_lists(lists, cases.wanted), {"popular": popular_lists(model, cases.known)}
    if not model.backbone:
        others |= single_sources(model, cases.known, others["popular"])
    metrics = {
        **accuracy.named(),
        "coverage": len(set().union(*lists)) / len(model.items),
        **{
            f"{name.split()[0]}_{RECALL}": judge_lists(theirs, cases.wanted).named()[RECALL]
            for name, theirs in others.items()
        },
        "users": len(lists),
    }
    return Calibrated(model, config, accuracy, metrics)


def _choose(
    model: Predictor, data: Dataset, cases: Cases, config: TrainConfig
) -> tuple[Predictor, TrainConfig]:
    """Settle what the settings leave open, where the data has times or dislikes to settle it by."""
    timed, decay = is_timed(data.times), config.trend_decay or 0.0
    if config.trend_decay is None and timed:
        strangers = cases.as_of(float(data.times.max()))
        strangers = strangers._replace(known=[history.only_seen() for history in strangers.known])
        decay = choose(
            0.0, _DECAYS, lambda value: judge_model(replace(model, trend=trend(data, value)), strangers)
        )
    model = _with_blend(replace(model, trend=trend(data, decay)), cases, config)
    if config.recency is None and timed:
        recency = choose(0.0, _RECENCIES, lambda value: judge_model(replace(model, recency=value), cases))
        model = replace(model, recency=recency)
    if config.dislike_weight is None and any(DISLIKED in history.strengths for history in cases.known):
        weight = choose(
            _DISLIKE_WEIGHT,
            _DISLIKE_WEIGHTS,
            lambda value: judge_model(replace(model, dislike_weight=value), cases),
        )
        model = replace(model, dislike_weight=weight)
    return model, replace(
        config, trend_decay=decay, recency=model.recency, dislike_weight=model.dislike_weight
    )


def _with_blend(model: Predictor, cases: Cases, config: TrainConfig) -> Predictor:
    if model.backbone:
        return model
    ranker = fit_blend(model.ranker, gather(model, cases), config)
    return replace(model, ranker=ranker)
