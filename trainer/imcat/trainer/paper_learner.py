"""Learning a backbone as its paper does: by epochs, and under IMCAT with pre-training first."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.core.errors import TrainingError
from imcat.trainer import team
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import to_tensor
from imcat.trainer.fitting import MIN_JUDGED_USERS, HeldOut, Reporter
from imcat.trainer.learner import REFRESH_EVERY, Learner
from imcat.trainer.paper_objective import PaperObjective
from imcat.trainer.validation import Validation

# Ranking for a pairwise scorer takes as long as several epochs do.
_JUDGED_EVERY_IF_PAIRWISE = 5
_SIMILAR_SETS_EVERY = 5


class Schedule(NamedTuple):
    """The epochs at which pre-training and training end."""

    pretraining: int
    total: int


def as_applicable(config: TrainConfig, data: Dataset) -> TrainConfig:
    """Without IMCAT a backbone's vectors have no slices."""
    if config.imcat and not len(data.tags):
        raise TrainingError("IMCAT needs tags, and no item has any; import some, or use --set imcat=false")
    return config if config.imcat or config.backbone == "multi-iaigcn" else replace(config, intents=1)


class PaperLearner(Learner):
    """A round is an epoch. `data` has the users whom it is validated on."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        torch.manual_seed(config.seed)
        self.objective = PaperObjective(data, config, device)
        super().__init__(self.objective, config, device)
        self._data, self._steps, self._clustered_rounds = data, 0, 0

    def learn(self, held_out: HeldOut | None, judged_users: int, report: Reporter) -> Schedule:
        """Each stage ends early if validation stalls, and hands on its best weights.

        Only users with a trained vector can judge. With too few, each stage lasts as long as the patience.
        """
        config, pretraining = self._config, 0
        trained = np.flatnonzero(self._data.users_of(held_out.known) >= 0 if held_out else [])
        if held_out is None or len(trained) < MIN_JUDGED_USERS:
            if config.imcat:
                pretraining = min(config.pretraining_rounds, config.patience, config.max_rounds - 1)
            self.repeat(
                schedule := Schedule(pretraining, min(pretraining + config.patience, config.max_rounds)),
                report,
            )
            return schedule
        validate = Validation(HeldOut(held_out.known[trained], held_out.wanted[trained]), judged_users)
        if self.objective.imcat:
            if most := min(config.pretraining_rounds, config.max_rounds - 1):
                self.run_until_best(validate, most, f"Pre-training on {self._device}", report)
                pretraining = self._restore()
            self.start_clustering()
        self.run_until_best(validate, config.max_rounds, f"Training on {self._device}", report)
        return Schedule(pretraining, self._restore())

    def repeat(self, schedule: Schedule, report: Reporter) -> None:
        if self.objective.imcat:
            self.run(schedule.pretraining, "Pre-training on all the data", report)
            self.start_clustering()
        self.run(schedule.total, "Training on all the data", report)

    def start_clustering(self) -> None:
        assert self.objective.imcat
        self.objective.imcat.start_clustering()
        self._capture()

    def run_round(self) -> None:
        imcat = self.objective.imcat if self.objective.imcat and self.objective.imcat.clusters else None
        self.objective.backbone.refresh()
        if imcat:
            if self._clustered_rounds % _SIMILAR_SETS_EVERY == 0:
                imcat.draw_similar()
            self._clustered_rounds += 1
        for _ in range(math.ceil(self.objective.sampler.batches_in_epoch / team.size())):
            self._step()
            self._steps += 1
            if imcat and self._steps % REFRESH_EVERY == 0:
                imcat.reallocate()
        self.rounds += 1
        self._check_loss()

    @torch.no_grad()
    def scorer(self) -> Callable[[csr_array], Tensor]:
        backbone = self.objective.backbone
        users, items = backbone.vectors()
        return lambda likes: backbone.ranking(
            users, items, to_tensor(self._data.users_of(likes), self._device, torch.long)
        )

    def _is_judged(self) -> bool:
        return not self._config.is_pairwise or self.rounds % _JUDGED_EVERY_IF_PAIRWISE == 0

    def _remember(self) -> None:
        self._best = copy.deepcopy(self.objective.state_dict())

    def _restore(self) -> int:
        self.objective.load_state_dict(self._best)
        self.rounds = self.best_round
        return self.rounds
