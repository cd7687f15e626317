"""The neighbour table: EASE (Steck, 2019) with tags, solved a block at a time.

Each item's likes and tags are regressed on those of the others in its block, with the Gram matrix
G = X'X + tag share x ridge x AA'. One factorisation serves all of a block's targets, so time grows in
step with the catalogue, and memory does not grow with its square.
"""

from functools import cache, partial

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor

from imcat.index.arrays import Embeddings, Ints, Neighbours, row_lengths, scaled_rows
from imcat.trainer.blocks import Block, make_blocks
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import to_tensor
from imcat.trainer.fitting import HeldOut, Progress, Reporter
from imcat.trainer.metrics import Accuracy, choose
from imcat.trainer.ridge import solve_ridge
from imcat.trainer.validation import Validation

_USER_EXPONENT = -0.25
_RIDGE, _RIDGES = 30.0, (3.0, 10.0, 100.0, 300.0, 1000.0)
_TAG_SHARE, _TAG_SHARES = 0.1, (0.01, 0.03, 0.3)
_JUDGED_BLOCKS = 8
_JUDGED_USERS = 4000
_LINKS_AT_ONCE = 1 << 15


class NeighbourProblem:
    def __init__(self, data: Dataset, embeddings: Embeddings, device: torch.device) -> None:
        self._embeddings, self._device = embeddings, device
        damping = row_lengths(data.strengths).clip(min=1) ** _USER_EXPONENT
        self._likers = scaled_rows(data.strengths, damping).T.tocsr()
        traits = csr_array(hstack([self._likers, embeddings.item_tags], format="csr"))
        self._blocks = make_blocks(embeddings.vectors.reshape(len(data.items), -1), traits)

    def choose(
        self, held_out: HeldOut | None, ridge: float | None, tag_share: float | None
    ) -> tuple[float, float]:
        """Whichever of the two is None, by how well the items of a few blocks are ranked."""
        start = _RIDGE if ridge is None else ridge, _TAG_SHARE if tag_share is None else tag_share
        if held_out is None or None not in (ridge, tag_share):
            return start
        blocks = self._blocks[:: -(-len(self._blocks) // _JUDGED_BLOCKS)]
        grams = [self._grams(block) for block in blocks]
        targets = np.concatenate([block.targets for block in blocks])
        validate = Validation(held_out, _JUDGED_USERS, targets)

        @cache
        def measure(ridge: float, tag_share: float) -> Accuracy:
            weights = [
                (block.items, self._weights(block, *pair, ridge, tag_share).cpu().numpy())
                for block, pair in zip(blocks, grams, strict=True)
            ]
            return validate(lambda likes: torch.from_numpy(np.hstack([likes[:, i] @ w for i, w in weights])))

        if ridge is None:
            ridge = choose(start[0], _RIDGES, lambda value: measure(value, start[1]))
        if tag_share is None and self._embeddings.item_tags.nnz:
            tag_share = choose(start[1], _TAG_SHARES, partial(measure, ridge))
        return ridge, start[1] if tag_share is None else tag_share

    def solve(self, kept: int, ridge: float, tag_share: float, report: Reporter) -> Neighbours:
        """Each item keeps its `kept` largest weights, for or against."""
        count = len(self._embeddings.vectors)
        weights = torch.zeros(count, min(kept, count), device=self._device)
        items = torch.zeros_like(weights, dtype=torch.int32)
        for done, block in enumerate(self._blocks, 1):
            rows = to_tensor(block.items, self._device, torch.long)
            found = self._weights(block, *self._grams(block), ridge, tag_share)
            rivals = torch.cat([weights[rows], found], 1)
            names = torch.cat([items[rows], rows[-len(block.targets) :].int().expand_as(found)], 1)
            best = rivals.abs().topk(weights.shape[1], sorted=False).indices
            weights[rows], items[rows] = rivals.gather(1, best), names.gather(1, best)
            report(Progress("Finding neighbours", done, len(self._blocks)))
        targets = items.cpu().numpy()
        return Neighbours(targets, weights.cpu().numpy(), link_intents(self._embeddings, targets))

    def _grams(self, block: Block) -> tuple[Tensor, Tensor]:
        """X'X and AA' among the block's items."""
        likers, tags = self._likers[block.items], self._embeddings.item_tags[block.items]
        of_likes, of_tags = (torch.from_numpy((part @ part.T).toarray()) for part in (likers, tags))
        return of_likes.to(self._device), of_tags.to(self._device)

    def _weights(
        self, block: Block, of_likes: Tensor, of_tags: Tensor, ridge: float, tag_share: float
    ) -> Tensor:
        """(items, targets). As in the user's vector, a like of a popular item says less."""
        gram = torch.add(of_likes, of_tags, alpha=tag_share * ridge)
        columns, own = solve_ridge(gram, ridge, len(block.targets)), len(block.targets) - len(gram)
        weights = (columns / -columns.diagonal(own)).contiguous()
        weights.diagonal(own).zero_()
        return weights.mul_(to_tensor(self._embeddings.history_weights[block.items, None], self._device))


def link_intents(embeddings: Embeddings, targets: Ints) -> Ints:
    """(I, N). The intent that weighs most in the tags that two items share, or else in their product."""
    marks = embeddings.item_tags.sign()
    clusters = np.eye(embeddings.intents, dtype=np.float32)[embeddings.tag_intents]
    intents = np.zeros(targets.size, np.min_scalar_type(embeddings.intents))
    for start in range(0, targets.size, _LINKS_AT_ONCE):
        links = np.arange(start, min(start + _LINKS_AT_ONCE, targets.size))
        sources, ends = links // targets.shape[1], targets.take(links)
        shares = (embeddings.item_tags[ends] * marks[sources]) @ clusters
        bare = ~shares.any(axis=1)
        shares[bare] = np.einsum(
            "nkc,nkc->nk", embeddings.vectors[sources[bare]], embeddings.vectors[ends[bare]]
        )
        intents[links] = shares.argmax(axis=1)
    return intents.reshape(targets.shape)
