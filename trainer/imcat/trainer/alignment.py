"""Intent-aware alignment of users with items and their tags (Eq. 7-17)."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from imcat.index.arrays import Ints
from imcat.trainer import losses
from imcat.trainer.config import TrainConfig
from imcat.trainer.similar_sets import DRAWS
from imcat.trainer.sparse import SparseMatrix
from imcat.trainer.windows import EVERY_ITEM, Window

# An item often has nothing in a slice, and scaling that up would make its gradient explode.
_SHORTEST = 1e-3


def _weight(*shape: int, device: torch.device) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape, device=device) / shape[-2] ** 0.5)


class Sets(NamedTuple):
    anchors: Tensor
    weights: Tensor
    items: Tensor
    present: Tensor
    """The last two are `Alignment.positives`."""


class Alignment(nn.Module):
    """The layers and tables that only alignment needs. None of them is served."""

    def __init__(self, item_tags: csr_array, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self._config, self._item_tags = config, item_tags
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

    def follow(self, membership: Ints) -> None:
        """Take up the tags' (T,) clusters. In place, so that a captured step sees it."""
        in_cluster = np.eye(self._config.intents, dtype=np.float32)[membership]
        self._in_cluster.copy_(torch.from_numpy(in_cluster[..., None]))
        self._tag_counts.copy_(torch.from_numpy(self._item_tags @ in_cluster))

    def pair(self, similar: Ints) -> None:
        """Take up (K, I, 4) draws from the similar sets, also in place."""
        self._similar.copy_(torch.from_numpy(similar))

    def projected_tags(self, tags: Tensor, sets: Tensor, *, only_those: bool = False) -> Tensor:
        """Eq. 8 and 10. tags (T, d), items (K, N) -> t-hat (K, N, c).

        Eq. 10 is linear, so each tag is projected first, and one sparse product sums for all intents.
        """
        projected = (tags @ self.w0).view(len(tags), self._config.intents, -1) * self._in_cluster
        items, places = torch.unique(sets, return_inverse=True) if only_those else (None, sets)
        sums = self._slices(self._tags_to_items.times(projected.flatten(1), items), places)
        return sums / self._slices(self._tag_counts, sets).clamp(min=1) + self.b0

    def head(self, vectors: Tensor) -> Tensor:
        """Eq. 14. (K, N, c) -> (K, N, c), by each intent's own two layers."""
        if not self._config.projection_head:
            return vectors
        return functional.leaky_relu(vectors @ self.w1 + self.b1) @ self.w2

    def forward(
        self,
        drawn: Sets,
        means: Tensor,
        counts: Tensor,
        items: Tensor,
        tags: Tensor,
        window: Window = EVERY_ITEM,
    ) -> Tensor:
        """Eq. 16. means (W, d) and counts (W,): Eq. 7, and its users. items (W, d); tags (T, d)."""
        config, (anchors, weights, sets, in_set) = self._config, drawn
        flat, is_narrow = window.places(sets).flatten(1), window.items is not None
        sides = (
            [self.projected_tags(tags, sets.flatten(1), only_those=is_narrow)] if config.align_tags else []
        )
        sides += [self._slices(items, flat)] if config.align_items else []
        first, *other = (functional.normalize(side, dim=2, eps=_SHORTEST) for side in sides)
        return losses.alignment_loss(
            self.head(self._slices(means, flat)).view(*sets.shape, -1),
            self.head(sum(other, first)).view(*sets.shape, -1),
            in_set * (counts.index_select(0, flat.flatten()).view_as(sets) > 0),
            in_set,
            losses.relatedness(self._tag_counts.index_select(0, anchors)).T * weights,
            config.alignment_temperature,
        )

    def draw(self, items: Tensor, weights: Tensor) -> Sets:
        """For the first of a batch's items (P,), which are in random order and have (P,) `weights`."""
        anchors = items[: self._config.alignment_items]
        return Sets(anchors, weights[: len(anchors)], *self.positives(anchors))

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
