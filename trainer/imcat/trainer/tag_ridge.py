"""Fitting the tag regression. It needs only the catalogue: a user's own part is solved when they ask."""

import numpy as np
import torch

from imcat.index.arrays import Embeddings, TagRidge, column_lengths, entries, row_lengths, tag_marks
from imcat.trainer.device import to_tensor
from imcat.trainer.fitting import HeldOut
from imcat.trainer.metrics import Accuracy, choose
from imcat.trainer.ridge import solve_ridge
from imcat.trainer.validation import Validation

MAX_TAGS = 3000
_RIDGE, _RIDGES = 30.0, (3.0, 10.0, 100.0, 300.0, 1000.0)
_JUDGED_USERS = 2000
_PAIRS_AT_ONCE = 1 << 20
_MAX_GAIN = 10


class TagProblem:
    """On the most used tags. Rarer ones still count in the intents and the neighbours."""

    def __init__(self, embeddings: Embeddings, device: torch.device) -> None:
        counts = column_lengths(embeddings.item_tags)
        tags = embeddings.tags_by_use[: min(MAX_TAGS, np.count_nonzero(counts > 1))]
        self._intents = embeddings.tag_intents[tags]
        self._marks = tag_marks(embeddings.item_tags, tags)
        self._gram = to_tensor((self._marks.T @ self._marks).toarray(), device)

    def choose(self, held_out: HeldOut | None) -> float:
        if held_out is None or not self._marks.nnz:
            return _RIDGE
        validate = Validation(held_out, _JUDGED_USERS)

        def measure(ridge: float) -> Accuracy:
            solved = self.solve(ridge)
            return validate(lambda likes: torch.from_numpy(solved.scores(solved.coefficients(likes))))

        return choose(_RIDGE, _RIDGES, measure)

    def solve(self, ridge: float) -> TagRidge:
        inverse = solve_ridge(self._gram.clone(), ridge, len(self._gram)).contiguous().cpu().numpy()
        # An item's leverage is the sum of the inverse over all pairs of its tags.
        marks, leverages = self._marks, np.zeros(self._marks.shape[0])
        owners, _ = entries(marks, np.arange(marks.shape[0]))
        size = _PAIRS_AT_ONCE // row_lengths(marks).max(initial=1)
        for start in range(0, marks.nnz, size):
            first, second = entries(marks, owners[start : start + size])
            first += start
            np.add.at(
                leverages, owners[first], inverse[marks.indices[first], marks.indices[second]].astype(float)
            )
        gains = 1 / (1 - leverages).clip(min=1 / _MAX_GAIN)
        return TagRidge(self._intents, marks, inverse, gains.astype(np.float32))
