"""Multi-IAIGCN: a user's K intent trees and an item's tree guide each other's convolution.

With one intent it is IA-GCN (Zhang et al., 2022), whose score is the product of the two roots.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor, nn

from imcat.trainer.backbones.bprmf import BPRMF, Output, xavier
from imcat.trainer.backbones.trees import ABSENT, Children, child_weights, k_means, sample_children
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import to_tensor
from imcat.trainer.sampling import take

_USER_WIDTH, _ITEM_WIDTH, _DEEPER_WIDTH = 64, 32, 4
_ATTENTION_WIDTH = 16
_PAIRS_AT_ONCE = 1 << 11
_USERS_AT_ONCE = 1 << 12
_SHORTLIST = 100


class Prediction(NamedTuple):
    contributions: Tensor
    """(B, P, K). They add up to the score."""
    attention: Tensor
    """(B, P, K)."""
    slopes: Tensor
    """(B, P, K, d). Of the score's linear part, by each intent's vector."""
    weights: Tensor
    """(B, P, K, S). Of each liked item in each intent's vector."""


class Trees(nn.Module):
    """The nodes are the I items, and then the U users."""

    likers: Tensor
    liker_counts: Tensor
    """(I, 32). The children at the root of each item's tree."""
    deeper: Tensor
    deeper_counts: Tensor
    """(I + U, 4). Each node's children below a root."""

    def __init__(self, items: nn.Parameter, users: nn.Parameter, config: TrainConfig) -> None:
        super().__init__()
        self.items, self.users, self._config = items, users, config
        width, intents, device = config.dimensions, config.intents, items.device
        self.mix = nn.Parameter(items.new_zeros(config.layers + 1))
        self.queries, self.keys = (xavier(width, _ATTENTION_WIDTH, device) for _ in range(2))
        self.hidden, self.output = (
            xavier(intents * width, width, device),
            Output(intents * width, width, device),
        )

    def convolve(
        self, roots: Tensor, children: Children, vectors: Tensor, guides: Tensor, barred: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Eq. 5 at every layer, mixed: the trees' vectors (N, G, d), and their children's weights (N, G, S).

        roots and guides (N, G, d). The children have nodes (N, S), counts (N, G, S) and `vectors` (N, S, d).
        barred (N, G, 1) is the other tree's root, which would give the answer away.
        """
        mix, (level, counts) = self.mix.softmax(0), children
        counts = counts * (level[:, None] != barred)
        steer = guides if self._config.guidance else None
        shares = child_weights(vectors, steer, (counts > 0).float(), level.shape[1])
        first = weights = shares * counts.sum(2, keepdim=True).sqrt()
        total = mix[0] * roots + (mix[1] * weights) @ vectors
        for share in mix[2:]:
            level, counts = (take(part, level).flatten(1) for part in (self.deeper, self.deeper_counts))
            vectors = take(torch.cat([self.items, self.users]), level)
            present = ((counts > 0)[:, None] & (level[:, None] != barred)).float()
            shares = child_weights(vectors, steer, present, self.deeper.shape[1])
            weights = weights.repeat_interleave(self.deeper.shape[1], 2) * shares
            total = total + (share * weights) @ vectors
        return total, mix[1] * first

    def predict(self, users: Tensor, numbers: Tensor, history: Children, candidates: Tensor) -> Prediction:
        """users (B, d), who are the nodes `numbers` (B,); their likes (B, S), with counts (B, K, S)."""
        intents, liked = self._config.intents, take(self.items, history.nodes)
        shape = (*candidates.shape, intents, -1)
        roots, items = (
            users[:, None, None].expand(shape),
            take(self.items, candidates)[:, :, None].expand(shape),
        )
        targets, counts = candidates[..., None, None].expand(shape), history.counts[:, None].expand(shape)

        # Each intent's tree, guided by the item.
        trees = Children(history.nodes, counts.flatten(1, 2))
        found = self.convolve(roots.flatten(1, 2), trees, liked, items.flatten(1, 2), targets.flatten(1, 2))
        wants, weights = (part.reshape(shape) for part in found)

        # The item's tree, guided by each intent: the user, moved to the centre of those likes.
        others = counts * (history.nodes[:, None, None] != targets)
        sizes = others.sum(3, keepdim=True)
        if intents > 1:
            roots = roots + ((others / sizes.clamp(min=1)).flatten(1, 2) @ liked).reshape(shape)
        nodes, likes = (take(table, candidates.flatten()) for table in (self.likers, self.liker_counts))
        tree = Children(nodes, likes[:, None].expand(-1, intents, -1))
        likers = take(self.users, (nodes - len(self.items)).clamp(min=0))
        barred = numbers[:, None, None, None].expand(shape).flatten(0, 1)
        offers = self.convolve(items.flatten(0, 1), tree, likers, roots.flatten(0, 1), barred)[0].reshape(
            shape
        )

        attention = self.attention(wants, offers, sizes[..., 0] > 0)
        slopes = attention[..., None] * offers
        if intents == 1:
            return Prediction((slopes * wants).sum(3), attention, slopes, weights)
        direct, last = self.output()
        hidden = ((slopes * wants).flatten(2) @ self.hidden).relu() @ last
        slopes = slopes * direct.view(intents, -1)
        return Prediction((slopes * wants).sum(3) + attention * hidden[..., None], attention, slopes, weights)

    def attention(self, wants: Tensor, offers: Tensor, present: Tensor) -> Tensor:
        """Fig. 4: each intent is a head's query, and the item its key. (B, P, K, d) -> (B, P, K)."""
        logits = ((wants @ self.queries) * (offers @ self.keys)).sum(3) / _ATTENTION_WIDTH**0.5
        return torch.softmax(logits + ABSENT * (~present).float(), 2)

    def forward(self, user: Tensor, parts: Tensor, history: Tensor, candidates: Tensor) -> dict[str, Tensor]:
        liked = history.clamp(min=0)
        vectors = take(self.items, liked)
        members = k_means(vectors[None], (history >= 0).float()[None], self._config.intents)
        nobody = history.new_full((1,), -1)
        found = self.predict(
            user[None, : self._config.dimensions], nobody, Children(liked[None], members), candidates[None]
        )
        return {
            "scores": found.contributions[0].sum(1),
            "contributions": found.contributions[0],
            "terms": (found.weights[0, 0] * (found.slopes[0, 0] @ vectors.T)).T,
            "attention": found.attention[0],
            "members": members[0].T,
        }


class MultiIAIGCN(BPRMF):
    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__(data, config, device)
        self._config, self._rng = config, np.random.default_rng(config.seed)
        self._likes = data.likes
        self._graph = csr_array(block_array([[None, data.likes.T], [data.likes, None]], format="csr"))
        self.trees = Trees(self.items, self.users, config)
        for owner, name, table in self._draw():
            owner.register_buffer(name, table)
        self.register_buffer("members", self._cluster())

    history: Tensor
    history_counts: Tensor
    """(U, 64). The children of each user."""
    members: Tensor
    """(U, K, 64). Those counts, each in its intent."""

    def forward(self, users: Tensor, items: Tensor, rows: Tensor, candidates: Tensor) -> Tensor:
        history = Children(take(self.history, rows), take(self.members, rows))
        return self.trees.predict(
            take(users, rows), rows + len(items), history, candidates
        ).contributions.sum(2)

    def sweep(self, users: Tensor, items: Tensor, rows: Tensor) -> Tensor:
        return self._in_parts(rows, torch.arange(len(items), device=rows.device).expand(len(rows), -1))

    def ranking(self, users: Tensor, items: Tensor, rows: Tensor) -> Tensor:
        """Only for the best items by IA-GCN's first layer without guidance, which is a product."""
        mix, nodes = self.trees.mix.softmax(0), torch.cat([items, users])

        def smoothed(roots: Tensor, children: Tensor, counts: Tensor) -> Tensor:
            weights = counts * counts.sum(1, keepdim=True).clamp(min=1).rsqrt()
            sums = nn.functional.embedding_bag(children, nodes, per_sample_weights=weights, mode="sum")
            return mix[0] * roots + (1 - mix[0]) * sums

        chosen = smoothed(*(take(part, rows) for part in (users, self.history, self.history_counts)))
        rough = chosen @ smoothed(items, self.trees.likers, self.trees.liker_counts).T
        rough[
            tuple(to_tensor(np.array(self._likes[rows.cpu().numpy()].nonzero()), rows.device, torch.long))
        ] = ABSENT
        shortlist = rough.topk(min(_SHORTLIST, len(items))).indices
        return torch.full_like(rough, ABSENT).scatter_(1, shortlist, self._in_parts(rows, shortlist))

    @torch.no_grad()
    def refresh(self) -> None:
        for owner, name, table in self._draw():
            owner.get_buffer(name).copy_(table)
        self.members.copy_(self._cluster())

    def served(self) -> nn.Module:
        return self.trees

    def _in_parts(self, rows: Tensor, candidates: Tensor) -> Tensor:
        pairs = _PAIRS_AT_ONCE * (32 if rows.is_cuda else 1)
        size = -(-pairs // candidates.shape[1])
        return torch.cat(
            [
                torch.cat(
                    [self(self.users, self.items, some, part) for part in torch.split(theirs, pairs, 1)], 1
                )
                for some, theirs in zip(torch.split(rows, size), torch.split(candidates, size), strict=True)
            ]
        )

    def _draw(self) -> list[tuple[nn.Module, str, Tensor]]:
        """Each table of children, with the module and the name that hold it."""
        items, device = len(self.items), self.items.device
        tables = [
            (self, "history", "history_counts", self._likes, _USER_WIDTH),
            (self.trees, "likers", "liker_counts", self._graph[:items], _ITEM_WIDTH),
            (self.trees, "deeper", "deeper_counts", self._graph, _DEEPER_WIDTH),
        ]
        return [
            (owner, name, torch.from_numpy(part).to(device))
            for owner, *names, graph, width in tables[: 2 + (self._config.layers > 1)]
            for name, part in zip(names, sample_children(graph, width, self._rng), strict=True)
        ]

    @torch.no_grad()
    def _cluster(self) -> Tensor:
        parts = (torch.split(table, _USERS_AT_ONCE) for table in (self.history, self.history_counts))
        return torch.cat(
            [
                k_means(take(self.items, nodes), counts, self._config.intents) * counts[:, None]
                for nodes, counts in zip(*parts, strict=True)
            ]
        )
