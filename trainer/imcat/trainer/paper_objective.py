"""The published objectives on one random batch: a backbone's BPR, and on top of it IMCAT's terms (Eq. 18)."""

import numpy as np
import torch
from torch import Tensor, nn

from imcat.index.arrays import row_lengths, scaled_rows, unit_vectors
from imcat.trainer import losses
from imcat.trainer.alignment import Alignment
from imcat.trainer.backbones import BACKBONES
from imcat.trainer.backbones.bprmf import xavier
from imcat.trainer.clustering import spherical_k_means
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import to_tensor
from imcat.trainer.sampling import TripleSampler, take
from imcat.trainer.similar_sets import draw_similar
from imcat.trainer.sparse import SparseMatrix


class Imcat(nn.Module):
    """All that IMCAT adds to a backbone. Until `start_clustering` there are no intents, and so only Eq. 2."""

    membership: Tensor
    """(T,). Each tag's cluster."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self._config, self._item_tags, self._rng = config, data.item_tags, np.random.default_rng(config.seed)
        self._earlier = data.clusters
        self._sampler = TripleSampler(data.item_tags, config.batch_size, device)
        likers = data.likes.T.tocsr()
        self._users_to_items = SparseMatrix(scaled_rows(likers, 1 / row_lengths(likers).clip(min=1)), device)
        self._likers = to_tensor(row_lengths(likers), device)
        self.tags = xavier(len(data.tags), config.dimensions, device)
        self.centres = xavier(config.intents, config.dimensions, device)
        self.alignment = Alignment(data.item_tags, config, device)
        self.register_buffer("membership", torch.zeros(len(data.tags), dtype=torch.long, device=device))
        self.clusters = False

    def forward(self, users: Tensor, items: Tensor, liked: Tensor) -> Tensor:
        """users (U, d) and items (I, d), from the backbone; liked (P,), the batch's items."""
        config, (rows, tags, weights) = self._config, self._sampler()
        scores = (take(items, rows)[:, None] * take(self.tags, tags)).sum(2)
        loss = config.tag_loss_weight * losses.bpr_loss(scores, weights)
        if self.clusters:
            loss = loss + config.clustering_weight * losses.clustering_loss(self._assignment())
            loss = loss + config.independence_weight * losses.independence_loss(self.centres)
        if self.clusters and config.alignment_weight:
            likers = self._users_to_items @ users, self._likers
            aligned = self.alignment(
                self.alignment.draw(liked, torch.ones_like(liked)), *likers, items, self.tags
            )
            loss = loss + config.alignment_weight * aligned
        return loss

    @torch.no_grad()
    def start_clustering(self) -> None:
        """From k-means of the tags, as the deep embedded clustering that Eq. 4 to 6 come from does."""
        tags, intents = self.tags.cpu().numpy(), self._config.intents
        members = np.eye(intents)[
            spherical_k_means(unit_vectors(tags), np.ones(len(tags)), intents, self._rng, self._earlier)
        ]
        self.centres.copy_(torch.from_numpy(members.T @ tags / members.sum(axis=0).clip(min=1)[:, None]))
        self.clusters = True
        self.reallocate()

    @torch.no_grad()
    def reallocate(self) -> None:
        self.membership.copy_(self._assignment().argmax(1))
        self.alignment.follow(self.membership.cpu().numpy())

    def draw_similar(self) -> None:
        config, membership = self._config, self.membership.cpu().numpy()
        if config.similar_positives and config.alignment_weight:
            self.alignment.pair(
                draw_similar(self._item_tags, membership, config.intents, config.jaccard_threshold, self._rng)
            )

    def _assignment(self) -> Tensor:
        return losses.soft_assignment(self.tags, self.centres)


class PaperObjective(nn.Module):
    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self._l2_weight = config.l2_weight
        self.sampler = TripleSampler(data.likes, config.batch_size, device)
        self.backbone = BACKBONES[config.backbone](data, config, device)
        self.imcat = Imcat(data, config, device) if config.imcat else None

    def forward(self) -> Tensor:
        backbone, (rows, pairs, weights) = self.backbone, self.sampler()
        users, items = backbone.vectors()
        loss = losses.bpr_loss(backbone(users, items, rows, pairs), weights)
        if self._l2_weight:
            squares = take(backbone.users, rows).square().sum() + take(backbone.items, pairs).square().sum()
            loss = loss + self._l2_weight / 2 * squares / len(rows)
        return loss + self.imcat(users, items, pairs[:, 0]) if self.imcat else loss
