"""The sampled softmax on cosines."""

import math

import torch
from torch import Tensor

from imcat.trainer import losses
from imcat.trainer.config import TrainConfig
from imcat.trainer.partitions import log_partition
from imcat.trainer.sampling import Draw, Slots
from imcat.trainer.windows import EVERY_ITEM, Window


class Softmax:
    """The loss of matching queries to their positives, against negatives that the batch shares."""

    def __init__(self, priors: Tensor, config: TrainConfig) -> None:
        """priors (N,): added to each candidate's cosine."""
        self._temperature = config.temperature
        self._biases = priors / config.temperature
        self.negatives = Draw(torch.arange(len(priors), device=priors.device), config.negatives)

    def __call__(
        self,
        queries: Tensor,
        positives: Slots,
        negatives: Tensor,
        candidates: Tensor,
        window: Window = EVERY_ITEM,
    ) -> Tensor:
        """queries (B, d) and the window's candidates (W, d), of length 1."""
        queries = queries / self._temperature
        pairs = queries.index_select(0, positives.row) * candidates.index_select(
            0, window.places(positives.column)
        )
        sampled = log_partition(
            queries,
            candidates.index_select(0, window.places(negatives)),
            self._biases.index_select(0, negatives),
        )
        return losses.softmax_loss(
            pairs.sum(1) + self._biases.index_select(0, positives.column),
            sampled.index_select(0, positives.row) - math.log(self.negatives.share),
            positives.weights,
        )
