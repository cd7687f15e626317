"""The default model: K sub-embeddings of each item (Eq. 3), with each tag bound to its intent's slice."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from imcat.index.arrays import Embeddings, Floats, row_lengths
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset, tf_idf
from imcat.trainer.device import to_tensor
from imcat.trainer.sparse import SparseMatrix, csr_tensor
from imcat.trainer.windows import EVERY_ITEM, Window

_OWN_SCALE = 0.03
_BOUND_TAG_LENGTH = 0.4


def unit(vectors: Tensor) -> Tensor:
    """Rows of length 1; a row of zeros stays so, and has a bounded gradient."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-12).rsqrt()


class IntentEmbeddings(nn.Module):
    """An item is its own vector plus its tags' vectors. Users have no parameters: they are their items."""

    membership: Tensor
    """(T,). Each tag's cluster."""
    tag_mask: Tensor
    """(T, K, 1). The slices that each tag may use: all of them, until `bind`."""
    own_gate: Tensor
    """(I, 1). How much of its own vector each item may use: none, until `bind`."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self._config = config
        self.tag_weights = tf_idf(data.item_tags)
        self._tags_to_items = SparseMatrix(config.tag_weight * self.tag_weights, device)
        self.likes = data.likes.sum(axis=0)
        self._likes_in_company = data.likes[row_lengths(data.likes) > 1].sum(axis=0)
        self.history_weights = to_tensor(data.history_weights, device)
        self.priors = to_tensor(config.popularity_weight * config.temperature * np.log1p(self.likes), device)

        items, tags, intents = len(data.items), len(data.tags), config.intents
        width = config.dimensions // intents
        self.own = nn.Parameter(_OWN_SCALE * torch.randn(items, intents, width, device=device))
        self.tags = nn.Parameter(torch.zeros(tags, intents, width, device=device))
        self.register_buffer("membership", torch.zeros(tags, dtype=torch.long, device=device))
        self.register_buffer("tag_mask", torch.ones(tags, intents, 1, device=device))
        self.register_buffer("own_gate", torch.zeros(items, 1, device=device))

    def tag_vectors(self) -> Tensor:
        """(T, d)."""
        return (self.tags * self.tag_mask).flatten(1)

    def item_vectors(self, window: Window = EVERY_ITEM, own: Tensor | None = None) -> Tensor:
        """(W, d), of length 1. `own` (W, d) stands in for the window's own vectors."""
        return unit(self._sums(window, own))

    def scorer(self) -> Callable[[csr_array], Tensor]:
        """From (B, I) likes to the (B, I) scores that training gives, with the weights as they are now."""
        items = self.item_vectors()
        weighted = items * self.history_weights[:, None]
        return lambda likes: torch.addmm(
            self.priors, unit(csr_tensor(likes, items.device) @ weighted), items.T
        )

    @torch.no_grad()
    def bind(self) -> None:
        """Confine each tag to its cluster's slice, and let items depart from their tags.

        An item departs further the more likes there are to learn from.
        """
        self.tag_mask.copy_(functional.one_hot(self.membership, self._config.intents)[..., None])
        self.tags.copy_(_BOUND_TAG_LENGTH * unit(self.tag_vectors()).view_as(self.tags))
        likes = self._likes_in_company
        trust = likes / (likes + self._config.own_vector_likes).clip(min=1)
        self.own_gate.copy_(torch.from_numpy(trust)[:, None])

    @torch.no_grad()
    def resume(self, own: Floats, tags: Floats) -> None:
        """Once bound, take up an earlier model's (I, K, c) and (T, c), where they are not 0."""
        gates, device = self.own_gate[..., None], self.own.device
        known = to_tensor(own, device) / gates.clamp(min=1e-6)
        self.own.copy_(
            torch.where((gates > 0) & (known.norm(dim=(1, 2), keepdim=True) > 1e-3), known, self.own)
        )
        known = to_tensor(tags, device)[:, None] / max(self._config.tag_weight, 1e-6)
        self.tags.copy_(torch.where(known.any(2, keepdim=True), known * self.tag_mask, self.tags))

    def _sums(self, window: Window = EVERY_ITEM, own: Tensor | None = None) -> Tensor:
        vectors = (self.own.flatten(1) if own is None else own) * window.rows(self.own_gate)
        return (
            vectors + self._tags_to_items.times(self.tag_vectors(), window.items)
            if len(self.tags)
            else vectors
        )

    @torch.no_grad()
    def export(self) -> Embeddings:
        sums = self._sums()
        return Embeddings(
            vectors=unit(sums).view_as(self.own).cpu().numpy(),
            history_weights=self.history_weights.cpu().numpy(),
            priors=self.priors.cpu().numpy(),
            likes=self.likes.astype(np.int64),
            tag_vectors=(self._config.tag_weight * self.tags * self.tag_mask).sum(1).cpu().numpy(),
            tag_intents=self.membership.cpu().numpy(),
            item_tags=self.tag_weights,
            lengths=sums.norm(dim=1).cpu().numpy(),
        )
