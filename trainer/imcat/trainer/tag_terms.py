"""The objective's terms on tags, and the end-to-end clustering that they drive."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from imcat.trainer import losses
from imcat.trainer.clustering import allocate, spherical_k_means, tag_features
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import to_tensor
from imcat.trainer.embeddings import IntentEmbeddings, unit
from imcat.trainer.sampling import RowSampler, Slots
from imcat.trainer.softmax import Softmax
from imcat.trainer.windows import Window

# Adam's steps have one size, so long vectors turn slowly: the warm-up refines the first clusters
# and does not wash them out.
_FREE_TAG_SCALE = 0.5
_CENTRE_LENGTH = 5.0
# On the unit sphere Eq. 4 would be nearly uniform.
_CLUSTERING_RADIUS = 3.0
# Without a prior, a tag's direction has to say how common it is as well as what it means.
_TAG_FREQUENCY_WEIGHT = 0.4


class TagBatch(NamedTuple):
    items: Tensor
    tags: Slots
    negatives: Tensor


class TagTerms(nn.Module):
    """Items predict their tags and keep to those tags' intents; tags gather around K independent centres."""

    def __init__(
        self, data: Dataset, model: IntentEmbeddings, config: TrainConfig, rng: np.random.Generator
    ) -> None:
        """Also gives the model's tags their first vectors and clusters."""
        super().__init__()
        device = model.priors.device
        self._config = config
        self._sampler = RowSampler(data.item_tags, config.batch_size, 1, device)
        priors = _TAG_FREQUENCY_WEIGHT * config.temperature * np.log(data.item_tags.sum(axis=0))
        self._softmax = Softmax(to_tensor(priors, device), config)
        self._like_shares = to_tensor(model.likes / max(model.likes.sum(), 1), device)
        self._remoteness = torch.zeros(len(data.items), config.intents, device=device)
        # Clusters form around the tags that users meet most.
        self._masses = model.tag_weights.T @ (1 + model.likes.astype(np.float64))
        self.weight = to_tensor(config.tag_loss_start, device)
        self.centres = nn.Parameter(torch.zeros(config.intents, config.dimensions, device=device))

        features = tag_features(data.likes, model.tag_weights, rng)
        spread = features @ rng.standard_normal((features.shape[1], config.dimensions))
        model.tags.data.copy_(torch.from_numpy(_FREE_TAG_SCALE * spread).view_as(model.tags))
        model.membership.copy_(
            torch.from_numpy(spherical_k_means(features, self._masses, config.intents, rng, data.clusters))
        )
        self._centre(model)

    def draw(self) -> TagBatch:
        return TagBatch(*self._sampler(), self._softmax.negatives())

    def forward(
        self, batch: TagBatch, window: Window, items: Tensor, tags: Tensor, likes: Slots | None
    ) -> Tensor:
        """items (W, d) and tags (T, d), of length 1. In a narrow window, some `likes` stand for all."""
        config, shares = self._config, self._like_shares
        if window.items is not None:
            shares = torch.zeros(len(items), device=items.device)
            if likes:
                shares.index_add_(
                    0, window.places(likes.column), likes.weights / likes.weights.sum().clamp(min=1)
                )
        slices = items.view(len(items), config.intents, -1)
        return (
            self.weight * self._softmax(items.index_select(0, window.places(batch.items)), *batch[1:], tags)
            + config.focus_weight * losses.focus_loss(slices, window.rows(self._remoteness), shares)
            + config.clustering_weight * losses.clustering_loss(self._assignment(tags))
            + config.independence_weight * losses.independence_loss(self.centres)
        )

    @torch.no_grad()
    def reallocate(self, model: IntentEmbeddings) -> None:
        """Move each tag to its likeliest cluster by Eq. 4."""
        assignment = self._assignment(unit(model.tag_vectors())).cpu().numpy()
        model.membership.copy_(torch.from_numpy(allocate(assignment, self._masses)))

    def bind(self, model: IntentEmbeddings) -> None:
        """Follow the model, whose tags have just been bound to their slices."""
        weights = model.tag_weights @ model.tag_mask[..., 0].cpu().numpy()
        heaviest = weights.max(axis=1, keepdims=True)
        self._remoteness.copy_(torch.from_numpy((heaviest - weights) / heaviest.clip(min=1e-9)))
        self._centre(model)

    def _assignment(self, tags: Tensor) -> Tensor:
        """Eq. 4 on a sphere, as only a tag's direction is trained. tags (T, d) -> Q (T, K)."""
        return losses.soft_assignment(_CLUSTERING_RADIUS * tags, _CLUSTERING_RADIUS * unit(self.centres))

    @torch.no_grad()
    def _centre(self, model: IntentEmbeddings) -> None:
        members = functional.one_hot(model.membership, self._config.intents).T
        masses = members * to_tensor(self._masses, members.device)
        self.centres.copy_(_CENTRE_LENGTH * unit(masses @ unit(model.tag_vectors())))
