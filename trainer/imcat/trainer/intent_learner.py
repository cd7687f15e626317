"""Learning the default model's vectors: the warm-up that settles the clusters, and then rounds."""

from collections.abc import Callable
from dataclasses import replace

import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.index.arrays import Embeddings, Ints
from imcat.trainer import team
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.embeddings import IntentEmbeddings
from imcat.trainer.fitting import Reporter, Start
from imcat.trainer.learner import REFRESH_EVERY, Learner
from imcat.trainer.metrics import Accuracy
from imcat.trainer.objective import Objective
from imcat.trainer.validation import Validation
from imcat.trainer.windows import RowOptimiser

_MIN_ROUND = 25
_ROUNDS_UNJUDGED = 8
_TAG_LOSS_HALF_LIFE = 4
_AVERAGING = 0.03
_WORTHWHILE_GAIN = 1.002
_LOW_TRUST = 0.16
# Little enough that a dozen warm starts in a row do not undo the early stop.
_WARM_ROUNDS = 2
_WARM_PACE = 0.3


class IntentLearner(Learner):
    """A round is half a pass over the users, and at least 25 steps."""

    best: Embeddings

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        torch.manual_seed(config.seed)
        self._objective = Objective(data, config, device)
        super().__init__(self._objective, config, device, is_replayed=not self._objective.is_windowed)
        likes = self._objective.likes
        self._round_steps = max(
            _MIN_ROUND, likes.sampler.batches_in_epoch // (2 * team.size()) if likes else 0
        )
        self.average = IntentEmbeddings(data, config, device).requires_grad_(False)
        """A moving average of the weights, which is less noisy than the latest, and is what gets served."""
        self._rows = RowOptimiser(
            self._objective.model.own, self.average.own, config.learning_rate, _AVERAGING
        )

    def _update(self) -> None:
        super()._update()
        for average, latest in zip(
            self.average.parameters(), self._objective.model.parameters(), strict=True
        ):
            if latest.requires_grad:
                average.lerp_(latest.detach(), _AVERAGING)
        if self._objective.is_windowed:
            items, own = self._objective.own_rows
            assert own.grad is not None
            self._rows.step(items, own, own.grad)

    def warm_up(self) -> None:
        """Cluster the tags end to end while their vectors are free, then bind them to their slices."""
        for step in range(1, self._config.warmup_steps + 1 if self._objective.tags else 0):
            self._step()
            if step % REFRESH_EVERY == 0:
                self._check_loss()
                self._objective.refresh_clusters()
        self._objective.bind()
        self.average.load_state_dict(self._objective.model.state_dict())

    def resume(self, start: Start, clusters: Ints | None) -> None:
        assert start.own is not None
        assert start.tags is not None
        self._objective.resume(clusters, start.own, start.tags)
        self.average.load_state_dict(self._objective.model.state_dict())
        self.rounds = start.rounds

    def run_round(self) -> None:
        """Tags are trusted less each round, so that early stopping also chooses how far to trust them."""
        if self._objective.tags:
            faded = self._config.tag_loss_start * 0.5 ** (self.rounds / _TAG_LOSS_HALF_LIFE)
            self._objective.tags.weight.fill_(max(faded, self._config.tag_loss_floor))
        for _ in range(self._round_steps):
            self._step()
        self.rounds += 1
        self._check_loss()

    def scorer(self) -> Callable[[csr_array], Tensor]:
        return self.average.scorer()

    def _remember(self) -> None:
        self.best = self.average.export()

    def _quality(self, accuracy: Accuracy) -> float:
        return float(accuracy.quality.sum())

    def _worthwhile(self, quality: float) -> float:
        return _WORTHWHILE_GAIN * quality

    def _patience(self) -> int:
        """Late gains come slowly, and a fixed patience would mistake them for a plateau."""
        return max(self._config.patience, self.rounds // 2)


def learn_intents(
    data: Dataset, validate: Validation | None, config: TrainConfig, device: torch.device, report: Reporter
) -> tuple[Embeddings, int, TrainConfig]:
    """Also the rounds that they took, and the settings with the trust in tags that proved best."""
    doubts = config.tag_trust is None and len(data.tags)
    if config.tag_trust is None:
        config = replace(config, tag_trust=1.0)
    if validate is None:
        rounds = min(_ROUNDS_UNJUDGED, config.max_rounds)
        return repeat_intents(data, rounds, config, device, report), rounds, config
    learner, most = _start(data, config, device), config.max_rounds
    quality = learner.run_until_best(validate, most, f"Learning intents on {device}", report)
    found = learner.best, learner.best_round, config
    if doubts:
        del learner
        config = replace(config, tag_trust=_LOW_TRUST)
        # Less trust in tags peaks sooner, so that run gives up if it trails at half the rounds.
        learner, to_beat = _start(data, config, device), (quality, max(found[1] // 2, config.patience))
        if learner.run_until_best(validate, most, "Trying less trust in tags", report, to_beat) > quality:
            return learner.best, learner.best_round, config
    return found


def repeat_intents(
    data: Dataset, rounds: int, config: TrainConfig, device: torch.device, report: Reporter
) -> Embeddings:
    learner = _start(data, config, device)
    learner.run(rounds, "Learning intents from all the data", report)
    return learner.best


def resume_intents(
    data: Dataset, start: Start, config: TrainConfig, device: torch.device, report: Reporter
) -> Embeddings:
    """A few gentle rounds, with tags trusted as far as they were when the earlier model stopped."""
    gentle = replace(_trusting(config), learning_rate=_WARM_PACE * config.learning_rate)
    learner = IntentLearner(data, gentle, device)
    learner.resume(start, data.clusters)
    learner.run(start.rounds + _WARM_ROUNDS, "Learning from the new data", report)
    return learner.best


def _start(data: Dataset, config: TrainConfig, device: torch.device) -> IntentLearner:
    learner = IntentLearner(data, _trusting(config), device)
    learner.warm_up()
    return learner


def _trusting(config: TrainConfig) -> TrainConfig:
    assert config.tag_trust is not None
    trust = config.tag_trust
    weights = {"tag_weight": config.tag_weight * trust**0.5, "tag_loss_start": config.tag_loss_start * trust}
    return config.changed(weights)
