"""Taking optimiser steps until held-out likes are found best. Every model trains through this."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from imcat.core.errors import TrainingError
from imcat.trainer import team
from imcat.trainer.adamw import AdamW
from imcat.trainer.config import TrainConfig
from imcat.trainer.device import replayed
from imcat.trainer.fitting import Progress, Reporter
from imcat.trainer.metrics import Accuracy
from imcat.trainer.validation import Validation

REFRESH_EVERY = 10
"""Steps between two allocations of tags to clusters."""


class Learner(ABC):
    """One run from the seed."""

    def __init__(
        self, objective: nn.Module, config: TrainConfig, device: torch.device, *, is_replayed: bool = True
    ) -> None:
        self._is_replayed = is_replayed
        self._loss_of_batch, self._config, self._device = objective, config, device
        self._optimiser = AdamW(objective.parameters(), config.learning_rate, config.weight_decay)
        self._loss = torch.zeros((), device=device)
        team.draw_apart(config.seed)
        self._capture()
        self.rounds = self.best_round = 0

    def step(self) -> None:
        self._differentiate()
        self._update()

    def run(self, last: int, stage: str, report: Reporter) -> None:
        while self.rounds < last:
            self.run_round()
            report(Progress(stage, self.rounds, last))
        self._remember()

    def run_until_best(
        self,
        validate: Validation,
        most: int,
        stage: str,
        report: Reporter,
        to_beat: tuple[float, int] = (-1, 0),
    ) -> float:
        """Its best quality. Until that beats the first of `to_beat`, it gives up at the second's round."""
        last, best, recall = most, None, None
        while best is None or self.rounds < last:
            self.run_round()
            if self._is_judged() or self.rounds >= last:
                accuracy = team.from_leader(validate(self.scorer()))
                recall = float(accuracy.recalls.sum()) / max(len(accuracy.recalls), 1)
                if (quality := self._quality(accuracy)) > (-1 if best is None else self._worthwhile(best)):
                    best, self.best_round = quality, self.rounds
                    self._remember()
                    last = min(
                        self.rounds + self._patience(), most, to_beat[1] if best <= to_beat[0] else most
                    )
            report(Progress(stage, self.rounds, last, recall))
        return best

    @abstractmethod
    def run_round(self) -> None: ...

    @abstractmethod
    def scorer(self) -> Callable[[csr_array], Tensor]:
        """From (B, I) likes to (B, I) scores, with the weights as they are now."""

    @abstractmethod
    def _remember(self) -> None:
        """These are the weights to serve, unless better ones come."""

    def _quality(self, accuracy: Accuracy) -> float:
        return float(accuracy.recalls.sum())

    def _worthwhile(self, quality: float) -> float:
        """What a later round must exceed."""
        return quality

    def _patience(self) -> int:
        return self._config.patience

    def _is_judged(self) -> bool:
        return True

    def _differentiate(self) -> None:
        self._loss_of_batch.zero_grad()
        loss: Tensor = self._loss_of_batch()
        loss.backward()  # type: ignore[no-untyped-call]
        self._loss.copy_(loss.detach())

    def _update(self) -> None:
        self._optimiser.step()

    def _shared_step(self) -> Callable[[], None]:
        differentiate, update = (replayed(half, self._device) for half in (self._differentiate, self._update))

        def step() -> None:
            differentiate()
            gradients = (weights.grad for weights in self._loss_of_batch.parameters())
            team.average([self._loss, *(gradient for gradient in gradients if gradient is not None)])
            update()

        return step

    def _capture(self) -> None:
        """Needed again whenever a step is to do something else."""
        alone = replayed(self.step, self._device) if self._is_replayed else self.step
        self._step = alone if team.size() == 1 else self._shared_step()
        # An earlier learner refers to itself, and its CUDA graph must not be freed during a capture.
        gc.collect()

    def _check_loss(self) -> None:
        if not self._loss.isfinite():
            raise TrainingError(
                "the loss is no longer finite; try a lower learning_rate or higher temperature"
            )
