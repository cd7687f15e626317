"""Fitting the model's tables: once with held-out likes to choose by, and then on all the likes."""

import gc
from dataclasses import replace
from typing import NamedTuple

import torch

from imcat.index.arrays import Embeddings
from imcat.index.memory import keep_scratch_memory
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import choose_device
from imcat.trainer.fitting import FitRequest, Fitted, Progress, Reporter, Tables
from imcat.trainer.learner import Learner
from imcat.trainer.neighbours import NeighbourProblem
from imcat.trainer.tag_ridge import TagProblem
from imcat.trainer.validation import Validation

_JUDGED_USERS = 6000
_ROUNDS_UNJUDGED = 8
_WORTHWHILE_GAIN = 1.002
_LOW_TRUST = 0.16


class _Run(NamedTuple):
    """At its best round."""

    embeddings: Embeddings
    rounds: int
    quality: float


def fit(request: FitRequest, report: Reporter = lambda _: None) -> Fitted:
    keep_scratch_memory()
    config, device, held_out = request.config, choose_device(request.device), request.held_out
    if config.tag_trust is None:
        config = replace(config, tag_trust=1.0)
    if held_out is None:
        rounds = min(_ROUNDS_UNJUDGED, config.max_rounds)
        embeddings = _run(request.data, rounds, config, device, report)
    else:
        validate = Validation(held_out, _JUDGED_USERS)
        best = _run_until_best(request.data, validate, config, device, report)
        if request.config.tag_trust is None and len(request.data.tags):
            doubtful = replace(config, tag_trust=_LOW_TRUST)
            rival = _run_until_best(request.data, validate, doubtful, device, report, best)
            if rival.quality > best.quality:
                best, config = rival, doubtful
        embeddings, rounds, _ = best

    report(Progress("Choosing ridges", 0, 1))
    neighbours, tags = NeighbourProblem(request.data, embeddings, device), TagProblem(embeddings, device)
    ridge, share = neighbours.choose(held_out, config.neighbour_ridge, config.neighbour_tag_share)
    tag_ridge = tags.choose(held_out) if config.tag_ridge is None else config.tag_ridge
    config = replace(config, neighbour_ridge=ridge, neighbour_tag_share=share, tag_ridge=tag_ridge)
    first = Tables(
        embeddings, neighbours.solve(config.neighbours, ridge, share, report), tags.solve(tag_ridge)
    )

    final = None
    if request.final:
        embeddings = _run(request.final, rounds, config, device, report)
        table = NeighbourProblem(request.final, embeddings, device).solve(
            config.neighbours, ridge, share, report
        )
        final = Tables(embeddings, table, TagProblem(embeddings, device).solve(tag_ridge))
    return Fitted(first, final, config, device.type, rounds)


def _start(data: Dataset, config: TrainConfig, device: torch.device) -> Learner:
    # An earlier learner refers to itself, and its CUDA graph must not be freed while this one's is captured.
    gc.collect()
    trust = 1 if config.tag_trust is None else config.tag_trust
    weights = {"tag_weight": config.tag_weight * trust**0.5, "tag_loss_start": config.tag_loss_start * trust}
    learner = Learner(data, config.changed(weights), device)
    learner.warm_up()
    return learner


def _run_until_best(
    data: Dataset,
    validate: Validation,
    config: TrainConfig,
    device: torch.device,
    report: Reporter,
    leader: _Run | None = None,
) -> _Run:
    """Less trust in tags peaks sooner, so such a run gives up if it trails at half the `leader`'s rounds."""
    learner, last, best = _start(data, config, device), config.max_rounds, None
    stage = "Trying less trust in tags" if leader else f"Learning intents on {device}"
    while best is None or learner.rounds < last:
        learner.run_round()
        accuracy = validate(learner.average.scorer())
        quality = float(accuracy.quality.sum())
        if best is None or quality > _WORTHWHILE_GAIN * best.quality:
            best = _Run(learner.average.export(), learner.rounds, quality)
            recall = float(accuracy.recalls.sum()) / max(len(accuracy.recalls), 1)
            # Late gains come slowly, and a fixed patience would mistake them for a plateau.
            last = min(best.rounds + max(config.patience, best.rounds // 2), config.max_rounds)
            if leader and quality <= leader.quality:
                last = min(last, max(leader.rounds // 2, config.patience))
        report(Progress(stage, learner.rounds, last, recall))
    return best


def _run(
    data: Dataset, rounds: int, config: TrainConfig, device: torch.device, report: Reporter
) -> Embeddings:
    learner = _start(data, config, device)
    while learner.rounds < rounds:
        learner.run_round()
        report(Progress("Learning intents from all the data", learner.rounds, rounds))
    return learner.average.export()
