"""Intent-aware alignment of users with items and their tags (Eq. 7-17)."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from imcat.index.arrays import Ints
from imcat.trainer import losses
from imcat.trainer.config import TrainConfig
from imcat.trainer.sampling import Slots
from imcat.trainer.similar_sets import DRAWS, sample_similar
from imcat.trainer.sparse import SparseMatrix

_ANCHORS = 256
# An item often has nothing in a slice, and scaling that up would make its gradient explode.
_SHORTEST = 1e-3


def _weight(*shape: int, device: torch.device) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape, device=device) / shape[-2] ** 0.5)


class Alignment(nn.Module):
    """The layers and tables that only alignment needs. None of them is served."""

    def __init__(
        self, item_tags: csr_array, config: TrainConfig, device: torch.device, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._config, self._rng, self._item_tags = config, rng, item_tags
        self._tags_to_items = SparseMatrix(item_tags, device)
        (items, tags), intents = item_tags.shape, config.intents
        width = config.dimensions // intents
        self.w0 = _weight(config.dimensions, config.dimensions, device=device)
        self.w1, self.w2 = (_weight(intents, width, width, device=device) for _ in range(2))
        self.b0, self.b1 = (nn.Parameter(torch.zeros(intents, 1, width, device=device)) for _ in range(2))
        self._intent = torch.arange(intents, device=device)[:, None]
        self._in_cluster = torch.zeros(tags, intents, 1, device=device)
        self._tag_counts = torch.zeros(items, intents, device=device)
        self._similar = torch.zeros(intents, items, DRAWS, dtype=torch.long, device=device)

    def refresh(self, membership: Ints) -> None:
        """Follow the tags' clusters, and draw new similar items. In place, so a captured step sees it."""
        config = self._config
        in_cluster = np.eye(config.intents, dtype=np.float32)[membership]
        self._in_cluster.copy_(torch.from_numpy(in_cluster[..., None]))
        self._tag_counts.copy_(torch.from_numpy(self._item_tags @ in_cluster))
        similar = sample_similar(
            self._item_tags, membership, config.intents, config.jaccard_threshold, self._rng
        )
        self._similar.copy_(torch.from_numpy(similar))

    def projected_tags(self, tags: Tensor, sets: Tensor) -> Tensor:
        """Eq. 8 and 10. tags (T, d), items (K, N) -> t-hat (K, N, c).

        Eq. 10 is linear, so each tag is projected first, and one sparse product sums for all intents.
        """
        projected = (tags @ self.w0).view(len(tags), self._config.intents, -1) * self._in_cluster
        sums = self._slices(self._tags_to_items @ projected.flatten(1), sets)
        return sums / self._slices(self._tag_counts, sets).clamp(min=1) + self.b0

    def head(self, vectors: Tensor) -> Tensor:
        """Eq. 14. (K, N, c) -> (K, N, c), by each intent's own two layers."""
        return functional.leaky_relu(vectors @ self.w1 + self.b1) @ self.w2

    def forward(self, users: Tensor, likes: Slots, items: Tensor, tags: Tensor) -> Tensor:
        """Eq. 16 on a batch. users (B, d), some of whose `likes` these are, in random order; items (I, d)."""
        anchors, weights = likes.column[:_ANCHORS], likes.weights[:_ANCHORS]
        sets, in_set = self.positives(anchors)
        flat = sets.flatten(1)
        means, counts = losses.mean_by_group(
            users.index_select(0, likes.row), likes.column, likes.weights, len(items)
        )
        tag_side = functional.normalize(self.projected_tags(tags, flat), dim=2, eps=_SHORTEST)
        item_side = functional.normalize(self._slices(items, flat), dim=2, eps=_SHORTEST)
        return losses.alignment_loss(
            self.head(self._slices(means, flat)).view(*sets.shape, -1),
            self.head(tag_side + item_side).view(*sets.shape, -1),
            in_set * (counts.index_select(0, sets.flatten()).view_as(sets) > 0),
            in_set,
            losses.relatedness(self._tag_counts.index_select(0, anchors)).T * weights,
            self._config.alignment_temperature,
        )

    def positives(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """(M,) -> each anchor followed by draws from its similar sets (K, M, S), and which of those count."""
        candidates = self._similar.index_select(1, anchors)
        own = anchors[None, :, None].expand(len(candidates), -1, 1)
        shape = (*candidates.shape[:2], self._config.similar_positives)
        drawn = candidates.gather(2, torch.randint(DRAWS, shape, device=anchors.device))
        return torch.cat([own, drawn], 2), torch.cat([own == own, drawn != own], 2).float()

    def _slices(self, table: Tensor, sets: Tensor) -> Tensor:
        """table (I, K x c), items (K, N) -> (K, N, c): for each intent, that slice of its items."""
        intents = self._config.intents
        rows = sets * intents + self._intent
        return table.view(len(table) * intents, -1).index_select(0, rows.flatten()).view(*sets.shape, -1)
