"""Accuracy of one part of the model on held-out likes, cheap enough to measure again and again."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.index.arrays import Ints, row_lengths
from imcat.trainer.fitting import HeldOut
from imcat.trainer.metrics import CUTOFF, Accuracy, accuracy

_MAX_SCORES = 1 << 21
_FEWEST_AT_ONCE = 32
# In a large catalogue fewer users are judged, or that would cost more than learning does.
_SCORES_IN_ALL, _FEWEST_USERS = 1 << 28, 1000


class Validation:
    """Ranks for the first `users` users who want one of the items, a bounded block of scores at a time."""

    def __init__(self, held_out: HeldOut, users: int, items: Ints | None = None) -> None:
        """With `items`, only those are ranked, and scores come in their order."""
        seen, wanted = (part if items is None else part[:, items] for part in held_out)
        users = min(users, max(_SCORES_IN_ALL // wanted.shape[1], _FEWEST_USERS))
        judged = np.flatnonzero(row_lengths(wanted) * row_lengths(held_out.known))[:users]
        self._wanted = wanted[judged]
        size = max(_FEWEST_AT_ONCE, _MAX_SCORES // wanted.shape[1])
        blocks = [judged[start : start + size] for start in range(0, len(judged), size)]
        self._blocks = [(held_out.known[block], np.stack(seen[block].nonzero())) for block in blocks]

    @torch.no_grad()
    def __call__(self, score: Callable[[csr_array], Tensor]) -> Accuracy:
        """score: (B, I) likes -> the (B, I or items) scores."""
        if not self._blocks:
            return Accuracy(np.zeros(0), np.zeros(0))
        lists = []
        for histories, seen in self._blocks:
            scores = score(histories)
            rows, columns = torch.from_numpy(seen).to(scores.device)
            scores[rows, columns] = -torch.inf
            lists.append(scores.topk(min(CUTOFF, scores.shape[1])).indices)
        top = torch.cat(lists).cpu().numpy()
        users = np.repeat(np.arange(len(top)), top.shape[1])
        hits = self._wanted[users, top.ravel()].reshape(top.shape) > 0
        return accuracy(hits, row_lengths(self._wanted))
