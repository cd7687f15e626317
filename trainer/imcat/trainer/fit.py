"""Fitting the model's tables: once with held-out likes to choose by, and then on all the likes."""

from dataclasses import replace

import torch

from imcat.index.arrays import Embeddings, Floats
from imcat.index.backbone import Backbone
from imcat.index.memory import keep_scratch_memory
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import choose_device
from imcat.trainer.fitting import FitRequest, Fitted, HeldOut, Progress, Reporter, Tables
from imcat.trainer.folding import serve
from imcat.trainer.intent_learner import learn_intents, repeat_intents, resume_intents
from imcat.trainer.neighbours import NeighbourProblem
from imcat.trainer.paper_learner import PaperLearner, Schedule, as_applicable
from imcat.trainer.tag_ridge import TagProblem
from imcat.trainer.validation import Validation

_JUDGED_USERS = 6000


def fit(request: FitRequest, report: Reporter = lambda _: None) -> Fitted:
    keep_scratch_memory()
    device = choose_device(request.device)
    return (_fit_backbone if request.config.backbone else _fit_default)(request, device, report)


def _fit_default(request: FitRequest, device: torch.device, report: Reporter) -> Fitted:
    held_out, final = request.held_out, None
    if start := request.start:
        rounds, config = start.rounds, request.config
        embeddings = resume_intents(request.data, start, config, device, report)
    else:
        validate = held_out and Validation(held_out, _JUDGED_USERS)
        embeddings, rounds, config = learn_intents(request.data, validate, request.config, device, report)
    first, config = _tables(request.data, embeddings, None, held_out, config, device, report)
    if request.final:
        embeddings = repeat_intents(request.final, rounds, config, device, report)
        final, _ = _tables(request.final, embeddings, None, None, config, device, report)
    return Fitted(first, final, config, device.type, rounds)


def _fit_backbone(request: FitRequest, device: torch.device, report: Reporter) -> Fitted:
    config = as_applicable(request.config, request.data)

    def finish(learner: PaperLearner, data: Dataset) -> tuple[Tables, Floats]:
        report(Progress("Exporting the model", 0, 1))
        embeddings, backbone, users = serve(learner.objective, data, config)
        return _tables(data, embeddings, backbone, None, config, device, report)[0], users

    learner, final = PaperLearner(request.data, config, device), None
    if start := request.start:
        learner.repeat(schedule := Schedule(start.pretraining_rounds, start.rounds), report)
    else:
        schedule = learner.learn(request.held_out, _JUDGED_USERS, report)
    first, users = finish(learner, request.data)
    if request.final:
        del learner
        learner = PaperLearner(request.final, config, device)
        learner.repeat(schedule, report)
        final, users = finish(learner, request.final)
    return Fitted(first, final, config, device.type, schedule.total, users, schedule.pretraining)


def _tables(
    data: Dataset,
    embeddings: Embeddings,
    backbone: Backbone | None,
    held_out: HeldOut | None,
    config: TrainConfig,
    device: torch.device,
    report: Reporter,
) -> tuple[Tables, TrainConfig]:
    """With the ridges that were chosen. A backbone uses them only for similar items and stated tags."""
    if held_out:
        report(Progress("Choosing ridges", 0, 1))
    neighbours, tags = NeighbourProblem(data, embeddings, device), TagProblem(embeddings, device)
    ridge, share = neighbours.choose(held_out, config.neighbour_ridge, config.neighbour_tag_share)
    tag_ridge = tags.choose(held_out) if config.tag_ridge is None else config.tag_ridge
    table = neighbours.solve(config.neighbours, ridge, share, report)
    chosen = replace(config, neighbour_ridge=ridge, neighbour_tag_share=share, tag_ridge=tag_ridge)
    return Tables(embeddings, table, tags.solve(tag_ridge), backbone), chosen
