"""Accuracy on held-out likes, cheap enough to measure after every round."""

import numpy as np
import torch
from scipy.sparse import csr_array

from imcat.trainer.dataset import row_lengths
from imcat.trainer.device import to_tensor
from imcat.trainer.embeddings import IntentEmbeddings, unit
from imcat.trainer.metrics import CUTOFF, Accuracy, accuracy
from imcat.trainer.sparse import csr_tensor

_MAX_USERS = 6000
_MAX_SCORES = 1 << 21


class Validation:
    """Ranks for a sample of users on the training device, a bounded block of scores at a time."""

    def __init__(self, likes: csr_array, held_out: csr_array, seed: int, device: torch.device) -> None:
        judged = np.flatnonzero(row_lengths(held_out))
        users = np.random.default_rng(seed).permutation(judged)[:_MAX_USERS]
        self._held_out = held_out[users]
        size = max(1, _MAX_SCORES // likes.shape[1])
        blocks = [likes[users[start : start + size]] for start in range(0, len(users), size)]
        self._blocks = [
            (csr_tensor(block, device), to_tensor(np.stack(block.nonzero()), device, torch.long))
            for block in blocks
        ]

    @torch.no_grad()
    def __call__(self, model: IntentEmbeddings) -> Accuracy:
        items = model.item_vectors()
        weighted = items * model.history_weights[:, None]
        lists = []
        for histories, seen in self._blocks:
            scores = torch.addmm(model.priors, unit(histories @ weighted), items.T)
            scores[seen[0], seen[1]] = -torch.inf
            lists.append(scores.topk(min(CUTOFF, len(items))).indices)
        top = torch.cat(lists).cpu().numpy()
        rows = np.repeat(np.arange(len(top)), top.shape[1])
        hits = self._held_out[rows, top.ravel()].reshape(top.shape) > 0
        return accuracy(hits, row_lengths(self._held_out))
