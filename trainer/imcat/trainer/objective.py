"""The default model's joint objective (Eq. 18) on one random batch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from imcat.index.arrays import Floats, Ints, row_lengths
from imcat.trainer import losses
from imcat.trainer.alignment import Alignment
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.embeddings import IntentEmbeddings, unit
from imcat.trainer.sampling import RowSampler, Slots
from imcat.trainer.similar_sets import sample_similar
from imcat.trainer.softmax import Softmax
from imcat.trainer.tag_terms import TagTerms
from imcat.trainer.windows import EVERY_ITEM, Narrow, Window, is_windowed


class LikeBatch(NamedTuple):
    users: int
    targets: Slots
    known: Slots
    negatives: Tensor


class LikeTerm:
    """Users predict a random share of their likes from the rest."""

    def __init__(self, data: Dataset, model: IntentEmbeddings, config: TrainConfig) -> None:
        self.sampler = RowSampler(data.strengths, config.batch_size, 2, model.priors.device)
        self._softmax = Softmax(model.priors, config)
        self._weights = model.history_weights
        self._target_share = config.target_share

    def draw(self) -> LikeBatch:
        rows, likes = self.sampler()
        order = torch.rand_like(likes.weights).argsort()
        split = max(1, int(self._target_share * len(order)))
        return LikeBatch(
            len(rows), likes.take(order[:split]), likes.take(order[split:]), self._softmax.negatives()
        )

    def __call__(self, batch: LikeBatch, window: Window, items: Tensor) -> tuple[Tensor, Tensor, Slots]:
        """items (W, d) -> the loss, the users (B, d) without their targets, and the targets that count."""
        count, targets, known, negatives = batch
        weights = self._weights.index_select(0, known.column) * known.weights
        parts = items.index_select(0, window.places(known.column)) * weights[:, None]
        users = unit(items.new_zeros(count, items.shape[1]).index_add_(0, known.row, parts))
        has_history = users.detach().any(1).index_select(0, targets.row)
        targets = targets._replace(weights=targets.weights * has_history)
        return self._softmax(users, targets, negatives, items, window), users, targets


class Objective(nn.Module):
    """All the terms that the data allows: those on tags need tags, and those on users a history of two."""

    own_rows: tuple[Tensor, Tensor]
    """If it is windowed: the latest batch's items, and a copy of their own vectors, with the gradient."""

    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__()
        self._rng = rng = np.random.default_rng(config.seed)
        self._config, self._item_tags = config, data.item_tags
        self.model = IntentEmbeddings(data, config, device)
        self.likes = LikeTerm(data, self.model, config) if (row_lengths(data.likes) > 1).any() else None
        self.tags = TagTerms(data, self.model, config, rng) if len(data.tags) else None
        aligns = self.likes and self.tags and config.alignment_weight
        self.alignment = Alignment(data.item_tags, config, device) if aligns else None
        self._follow_clusters()
        self.is_windowed = is_windowed(len(data.items), device)
        self.model.own.requires_grad_(not self.is_windowed)
        self._scratch = torch.zeros(len(data.items), dtype=torch.long, device=device)

    def forward(self) -> Tensor:
        of_tags, of_likes = self.tags and self.tags.draw(), self.likes and self.likes.draw()
        sets = self.alignment.draw(*of_likes.targets[1:]) if self.alignment and of_likes else None
        window, own = EVERY_ITEM, None
        if self.is_windowed:
            wanted = [self._scratch[:0], *(part.items for part in (of_tags, sets) if part)]
            wanted += [of_likes.targets.column, of_likes.known.column, of_likes.negatives] if of_likes else []
            window = Narrow(wanted, self._scratch)
            own = window.rows(self.model.own.flatten(1)).requires_grad_()
            self.own_rows = window.items, own

        items, tags = self.model.item_vectors(window, own), unit(self.model.tag_vectors())
        loss: Tensor = (
            self.tags(of_tags, window, items, tags, of_likes and of_likes.targets)
            if self.tags
            else 0 * items.sum()
        )
        if self.likes and of_likes:
            like_loss, users, (rows, liked, weights) = self.likes(of_likes, window, items)
            loss = loss + like_loss
            if self.alignment and sets:
                likers = losses.mean_by_group(
                    users.index_select(0, rows), window.places(liked), weights, len(items)
                )
                sets = sets._replace(weights=weights[: len(sets.anchors)])
                loss = loss + self._config.alignment_weight * self.alignment(
                    sets, *likers, items, tags, window
                )
        return loss

    def refresh_clusters(self) -> None:
        """Only before `bind`: a bound tag merely confirms its own cluster."""
        if self.tags:
            self.tags.reallocate(self.model)
            self._follow_clusters()

    def bind(self) -> None:
        self.model.bind()
        if self.tags:
            self.tags.bind(self.model)

    def resume(self, clusters: Ints | None, own: Floats, tags: Floats) -> None:
        """In place of the warm-up and `bind`: an earlier model's tags stay in its (T,) clusters."""
        if clusters is not None:
            membership = self.model.membership
            membership.copy_(torch.from_numpy(np.where(clusters < 0, membership.cpu().numpy(), clusters)))
            self._follow_clusters()
        self.model.bind()
        self.model.resume(own, tags)
        if self.tags:
            self.tags.bind(self.model)

    def _follow_clusters(self) -> None:
        if self.alignment:
            config, membership = self._config, self.model.membership.cpu().numpy()
            self.alignment.follow(membership)
            self.alignment.pair(
                sample_similar(
                    self._item_tags, membership, config.intents, config.jaccard_threshold, self._rng
                )
            )
