"""The joint objective (Eq. 18) on one random batch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from imcat.index.arrays import Ints
from imcat.trainer import losses
from imcat.trainer.alignment import Alignment
from imcat.trainer.clustering import allocate, spherical_k_means, tag_features
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset, row_lengths, tf_idf
from imcat.trainer.device import to_tensor
from imcat.trainer.embeddings import IntentEmbeddings, unit
from imcat.trainer.sampling import RowSampler, Slots
from imcat.trainer.softmax import Softmax

# Adam's steps have one size, so long vectors turn slowly: the warm-up refines the first clusters
# and does not wash them out.
_FREE_TAG_SCALE = 0.5
_CENTRE_LENGTH = 5.0
# On the unit sphere Eq. 4 would be nearly uniform.
_CLUSTERING_RADIUS = 3.0
# Without a prior, a tag's direction has to say how common it is as well as what it means.
_TAG_FREQUENCY_WEIGHT = 0.4


class LikeTerm:
    """Users predict a random share of their likes from the rest."""

    def __init__(self, data: Dataset, model: IntentEmbeddings, config: TrainConfig) -> None:
        self.sampler = RowSampler(data.likes, config.batch_size, 2, model.priors.device)
        self._softmax = Softmax(model.priors, config)
        self._weights = model.history_weights
        self._target_share = config.target_share

    def __call__(self, items: Tensor) -> tuple[Tensor, Tensor, Slots]:
        """items (I, d) -> the loss, the users (B, d) without their targets, and those targets."""
        rows, likes = self.sampler()
        order = torch.rand_like(likes.filled).argsort()
        split = max(1, int(self._target_share * len(order)))
        targets, known = likes.take(order[:split]), likes.take(order[split:])
        weights = self._weights.index_select(0, known.column) * known.filled
        parts = items.index_select(0, known.column) * weights[:, None]
        users = unit(items.new_zeros(len(rows), items.shape[1]).index_add_(0, known.row, parts))
        has_history = users.detach().any(1).index_select(0, targets.row)
        targets = targets._replace(filled=targets.filled * has_history)
        return self._softmax(users, targets, items), users, targets


class TagTerms(nn.Module):
    """Items predict their tags, and tags gather around K independent centres."""

    def __init__(self, data: Dataset, model: IntentEmbeddings, config: TrainConfig) -> None:
        super().__init__()
        device = model.priors.device
        self._config = config
        self._sampler = RowSampler(data.item_tags, config.batch_size, 1, device)
        priors = _TAG_FREQUENCY_WEIGHT * config.temperature * np.log(data.item_tags.sum(axis=0))
        self._softmax = Softmax(to_tensor(priors, device), config)
        self.weight = to_tensor(config.tag_loss_start, device)
        self.centres = nn.Parameter(torch.zeros(config.intents, config.dimensions, device=device))

    def assignment(self, tags: Tensor) -> Tensor:
        """Eq. 4 on a sphere, as only a tag's direction is trained. tags (T, d) -> Q (T, K)."""
        return losses.soft_assignment(_CLUSTERING_RADIUS * tags, _CLUSTERING_RADIUS * unit(self.centres))

    def forward(self, items: Tensor, tags: Tensor) -> Tensor:
        """items (I, d) and tags (T, d), of length 1."""
        rows, pairs = self._sampler()
        return (
            self.weight * self._softmax(items.index_select(0, rows), pairs, tags)
            + self._config.clustering_weight * losses.clustering_loss(self.assignment(tags))
            + self._config.independence_weight * losses.independence_loss(self.centres)
        )


class Objective(nn.Module):
    """All the terms that the data allows: those on tags need tags, and those on users a history of two."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        rng = np.random.default_rng(config.seed)
        self._config = config
        self.model = IntentEmbeddings(data, config, device)
        self.likes = LikeTerm(data, self.model, config) if (row_lengths(data.likes) > 1).any() else None
        self.tags = TagTerms(data, self.model, config) if len(data.tags) else None
        aligns = self.likes and self.tags and config.alignment_weight
        self.alignment = Alignment(data.item_tags, config, device, rng) if aligns else None
        if self.tags:
            features = tag_features(data.likes, tf_idf(data.item_tags), rng)
            spread = features @ rng.standard_normal((features.shape[1], config.dimensions))
            self.model.tags.data.copy_(torch.from_numpy(_FREE_TAG_SCALE * spread).view_as(self.model.tags))
            self._set_membership(spherical_k_means(features, config.intents, rng))
            self._centre()

    def forward(self) -> Tensor:
        items, tags = self.model.item_vectors(), unit(self.model.tag_vectors())
        loss: Tensor = self.tags(items, tags) if self.tags else 0 * items.sum()
        if self.likes:
            like_loss, users, targets = self.likes(items)
            loss = loss + like_loss
            if self.alignment:
                loss = loss + self._config.alignment_weight * self.alignment(users, targets, items, tags)
        return loss

    @torch.no_grad()
    def refresh_clusters(self) -> None:
        """Allocate each tag by Eq. 4. Only before `bind`: a bound tag merely confirms its own cluster."""
        if self.tags:
            assignment = self.tags.assignment(unit(self.model.tag_vectors()))
            self._set_membership(allocate(assignment.cpu().numpy()))

    def bind(self) -> None:
        self.model.bind()
        self._centre()

    def _set_membership(self, membership: Ints) -> None:
        self.model.membership.copy_(torch.from_numpy(membership))
        if self.alignment:
            self.alignment.refresh(membership)

    @torch.no_grad()
    def _centre(self) -> None:
        if self.tags:
            in_cluster = functional.one_hot(self.model.membership, self._config.intents).float()
            self.tags.centres.copy_(_CENTRE_LENGTH * unit(in_cluster.T @ unit(self.model.tag_vectors())))
