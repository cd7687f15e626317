"""Fitting the model's tables: once with held-out likes to choose by, and then on all the likes."""

import gc
from dataclasses import replace

import torch

from imcat.index.arrays import Embeddings
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import choose_device
from imcat.trainer.fitting import FitRequest, Fitted, HeldOut, Progress, Reporter, Tables
from imcat.trainer.learner import Learner
from imcat.trainer.neighbours import NeighbourProblem
from imcat.trainer.tag_ridge import TagProblem
from imcat.trainer.validation import Validation

_JUDGED_USERS = 6000
_ROUNDS_UNJUDGED = 8
_WORTHWHILE_GAIN = 1.002


def fit(request: FitRequest, report: Reporter = lambda _: None) -> Fitted:
    config, device, held_out = request.config, choose_device(request.device), request.held_out
    if held_out is None:
        rounds = min(_ROUNDS_UNJUDGED, config.max_rounds)
        embeddings = _run(request.data, rounds, config, device, report)
    else:
        embeddings, rounds = _run_until_best(request.data, held_out, config, device, report)
    # A learner refers to itself, and its CUDA graph must not be freed while the next is being captured.
    gc.collect()

    neighbours, tags = NeighbourProblem(request.data, embeddings, device), TagProblem(embeddings, device)
    report(Progress("Choosing ridges", 0, 1))
    ridge, tag_share = neighbours.choose(held_out, config.neighbour_ridge, config.neighbour_tag_share)
    tag_ridge = tags.choose(held_out) if config.tag_ridge is None else config.tag_ridge
    config = replace(config, neighbour_ridge=ridge, neighbour_tag_share=tag_share, tag_ridge=tag_ridge)
    first = Tables(
        embeddings, neighbours.solve(config.neighbours, ridge, tag_share, report), tags.solve(tag_ridge)
    )

    final = None
    if request.final:
        embeddings = _run(request.final, rounds, config, device, report)
        table = NeighbourProblem(request.final, embeddings, device).solve(
            config.neighbours, ridge, tag_share, report
        )
        final = Tables(embeddings, table, TagProblem(embeddings, device).solve(tag_ridge))
    return Fitted(first, final, config, device.type, rounds)


def _run_until_best(
    data: Dataset, held_out: HeldOut, config: TrainConfig, device: torch.device, report: Reporter
) -> tuple[Embeddings, int]:
    """The best round's embeddings, and its number."""
    validate = Validation(held_out, _JUDGED_USERS)
    learner = Learner(data, config, device)
    learner.warm_up()
    last, best = config.max_rounds, -1.0
    while learner.rounds < last:
        learner.run_round()
        accuracy = validate(learner.average.scorer())
        if (quality := accuracy.quality.sum()) > _WORTHWHILE_GAIN * best:
            best, rounds, embeddings = quality, learner.rounds, learner.average.export()
            recall = float(accuracy.recalls.sum()) / max(len(accuracy.recalls), 1)
            # Late gains come slowly, and a fixed patience would mistake them for a plateau.
            last = min(rounds + max(config.patience, rounds // 2), config.max_rounds)
        report(Progress(f"Learning intents on {device}", learner.rounds, last, recall))
    return embeddings, rounds


def _run(
    data: Dataset, rounds: int, config: TrainConfig, device: torch.device, report: Reporter
) -> Embeddings:
    learner = Learner(data, config, device)
    learner.warm_up()
    while learner.rounds < rounds:
        learner.run_round()
        report(Progress("Learning intents from all the data", learner.rounds, rounds))
    return learner.average.export()
