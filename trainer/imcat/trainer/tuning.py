"""Searching the settings that training does not choose for itself. Needs the `tune` extra."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage

from imcat.core.errors import InputError, TrainingError
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.fitting import Progress, Reporter
from imcat.trainer.learning import Lesson, learn
from imcat.trainer.metrics import RECALL, is_gain

_SPACE: dict[str, BaseDistribution] = {
    "dimensions": CategoricalDistribution([64, 128, 256]),
    "tag_weight": FloatDistribution(0.5, 10, log=True),
    "own_vector_likes": FloatDistribution(0.5, 20, log=True),
    "popularity_weight": FloatDistribution(0, 1.2),
    "temperature": FloatDistribution(0.05, 0.3, log=True),
    "tag_loss_start": FloatDistribution(0.3, 12, log=True),
    "learning_rate": FloatDistribution(0.005, 0.04, log=True),
    "target_share": FloatDistribution(0.15, 0.6),
    "neighbours": CategoricalDistribution([50, 100, 200]),
    "ranker_units": CategoricalDistribution([0, 16, 32]),
    "ranker_shrinkage": FloatDistribution(1, 40, log=True),
}
_SCALING = CategoricalDistribution([1e-3, 1e-2, 0.1, 1.0, 5.0, 10.0])
# The grids of section V-D.
_PAPER_SPACE: dict[str, BaseDistribution] = {
    **dict.fromkeys(("tag_loss_weight", "alignment_weight", "clustering_weight"), _SCALING),
    "jaccard_threshold": CategoricalDistribution([0.1, 0.3, 0.5, 0.7, 0.9]),
    "intents": CategoricalDistribution([1, 2, 4, 8, 16]),
}
_PLAIN_SPACE: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
    "weight_decay": FloatDistribution(1e-4, 1, log=True),
    "l2_weight": FloatDistribution(1e-5, 0.1, log=True),
}
_RANDOM_TRIALS = 6
# The best of many trials is ahead by some noise even if none is better.
_STANDARD_ERRORS = 2


class _OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Tuned:
    config: TrainConfig
    """The best found, or the starting one if nothing beat it beyond noise."""
    trials: int
    """Finished on this data, in this run and earlier ones."""
    start_recall: float
    best_recall: float


def tune(
    lesson: Lesson,
    start: TrainConfig,
    device: Device,
    folder: Path,
    seconds: float,
    max_trials: int | None,
    report: Reporter,
    announce: Callable[[int, float], None],
) -> Tuned:
    """Trials are kept in `folder`, and a later search of the same data from the same `start` goes on."""
    if not lesson.cases:
        raise InputError("too few users have several likes to compare settings by")
    deadline, fixed = time.monotonic() + seconds, start.overrides()
    whole = _PAPER_SPACE if start.imcat else _PLAIN_SPACE if start.backbone else _SPACE
    space = {name: values for name, values in whole.items() if name in start.settings() and name not in fixed}
    if start.dimensions % 16:
        space.pop("intents", None)
    if any(size % start.intents for size in (64, 128, 256)):
        space.pop("dimensions", None)
    if not space:
        raise InputError("every setting that could be searched has been given; leave some out")
    name = _fingerprint(lesson, start)
    study = _open_study(folder, name, space)

    def keep_time(progress: Progress) -> None:
        if time.monotonic() > deadline:
            raise _OutOfTimeError
        report(progress)

    def attempt(params: dict[str, object]) -> tuple[float, float]:
        learnt = learn(lesson._replace(final=None), start.changed(params), device, keep_time)
        assert learnt.accuracy
        np.save(folder / f"{name}-{len(study.trials)}.npy", learnt.accuracy.quality.astype(np.float32))
        return float(learnt.accuracy.quality.mean()), learnt.training.metrics[RECALL]

    # The starting settings, and then those that did best on the data as it was before.
    firsts = [{key: getattr(start, key) for key in space}, *study.user_attrs.get("earlier", [])]
    while time.monotonic() < deadline and (max_trials is None or len(study.trials) < max_trials):
        number = len(study.trials)
        params = firsts[number] if number < len(firsts) else _suggest(study, space, start.seed)
        try:
            quality, recall = attempt(params)
        except _OutOfTimeError:
            break
        except TrainingError:
            if not number:
                raise
            quality = recall = 0.0
            np.save(folder / f"{name}-{number}.npy", np.zeros(len(lesson.cases.known), np.float32))
        attributes = {"recall": recall}
        study.add_trial(
            optuna.create_trial(value=quality, params=params, distributions=space, user_attrs=attributes)
        )
        announce(number, recall)

    if not study.trials:
        raise TrainingError("the budget ran out before one training had finished; give it more time")
    first, best = study.trials[0], study.best_trial
    gains = np.subtract(*(np.load(folder / f"{name}-{trial.number}.npy") for trial in (best, first)))
    chosen = start.changed(best.params) if is_gain(gains, _STANDARD_ERRORS) else start
    return Tuned(chosen, len(study.trials), first.user_attrs["recall"], best.user_attrs["recall"])


def _suggest(study: optuna.Study, space: dict[str, BaseDistribution], seed: int) -> dict[str, object]:
    """From a copy, so that the journal only ever holds finished trials, however a search is stopped."""
    seed = (seed + len(study.trials)) % 2**32
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
    scratch = optuna.create_study(direction="maximize", sampler=sampler)
    scratch.add_trials(study.trials)
    params = scratch.ask(space).params
    return {
        key: float(f"{value:.3g}") if isinstance(value, float) else value for key, value in params.items()
    }


def _open_study(folder: Path, name: str, space: dict[str, BaseDistribution]) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    storage = JournalStorage(JournalFileBackend(str(folder / "journal.log")))
    others = [other for other in optuna.get_all_study_names(storage) if other != name]
    study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
    if not study.trials and others:
        earlier = optuna.load_study(study_name=others[-1], storage=storage)
        if earlier.trials and earlier.best_trial.number and earlier.best_params.keys() == space.keys():
            study.set_user_attr("earlier", [earlier.best_params])
    return study


def _fingerprint(lesson: Lesson, start: TrainConfig) -> str:
    digest = hashlib.blake2b(repr((start, lesson.cases)).encode(), digest_size=8)
    for matrix in (lesson.data.strengths, lesson.data.item_tags):
        for part in (matrix.data, matrix.indices, matrix.indptr):
            digest.update(part.tobytes())
    return digest.hexdigest()
