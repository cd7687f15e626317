"""Taking optimiser steps: the warm-up that settles the clusters, and then rounds."""

import torch
from torch import Tensor

from imcat.core.errors import TrainingError
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import replayed
from imcat.trainer.embeddings import IntentEmbeddings
from imcat.trainer.objective import Objective

_MIN_ROUND = 25
_REFRESH_EVERY = 10
_TAG_LOSS_HALF_LIFE = 4
_AVERAGING = 0.03


class Learner:
    """One run from the seed. A round is half a pass over the users, and at least 25 steps."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        torch.manual_seed(config.seed)
        self._config = config
        self._objective = Objective(data, config, device)
        self._optimiser = torch.optim.Adam(
            self._objective.parameters(), config.learning_rate, fused=True, capturable=device.type == "cuda"
        )
        likes = self._objective.likes
        self._round_steps = max(_MIN_ROUND, likes.sampler.batches_in_epoch // 2 if likes else 0)
        self._loss = torch.zeros((), device=device)
        self._step = replayed(self.step, device)
        self.rounds = 0
        self.average = IntentEmbeddings(data, config, device).requires_grad_(False)
        """A moving average of the weights, which is less noisy than the latest, and is what gets served."""

    def step(self) -> None:
        self._optimiser.zero_grad()
        loss: Tensor = self._objective()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self._loss.copy_(loss.detach())
        for average, latest in zip(
            self.average.parameters(), self._objective.model.parameters(), strict=True
        ):
            average.lerp_(latest.detach(), _AVERAGING)

    def warm_up(self) -> None:
        """Cluster the tags end to end while their vectors are free, then bind them to their slices."""
        for step in range(1, self._config.warmup_steps + 1 if self._objective.tags else 0):
            self._step()
            if step % _REFRESH_EVERY == 0:
                self._check_loss()
                self._objective.refresh_clusters()
        self._objective.bind()
        self.average.load_state_dict(self._objective.model.state_dict())

    def run_round(self) -> None:
        """Tags are trusted less each round, so that early stopping also chooses how far to trust them."""
        if self._objective.tags:
            faded = self._config.tag_loss_start * 0.5 ** (self.rounds / _TAG_LOSS_HALF_LIFE)
            self._objective.tags.weight.fill_(max(faded, self._config.tag_loss_floor))
        for _ in range(self._round_steps):
            self._step()
        self.rounds += 1
        self._check_loss()

    def _check_loss(self) -> None:
        if not self._loss.isfinite():
            raise TrainingError(
                "the loss is no longer finite; try a lower learning_rate or higher temperature"
            )
