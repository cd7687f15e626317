"""Telling the scale of a file's ratings."""

import math
from typing import Any

import numpy as np

from imcat.core.errors import InputError
from imcat.core.interactions import RatingRule

# Each usual top, with the one below it.
_TOPS = {5: 1, 10: 5, 100: 10}
# A few mistyped ratings must not decide the scale.
_SHARE_ABOVE_LESSER_TOP = 0.05


class Ratings:
    """What has been seen of them, and what the user has said."""

    def __init__(self, scale: float | None, liked_from: float | None) -> None:
        self._scale, self._liked_from = scale, liked_from
        self.count, self._lowest, self._highest, self._binary = 0, math.inf, 0.0, True
        self._above = dict.fromkeys(_TOPS, 0)

    def add(self, values: Any) -> None:
        self.count += len(values)
        self._lowest, self._highest = values.min(initial=self._lowest), values.max(initial=self._highest)
        self._binary &= bool(np.all((values == 0) | (values == 1)))
        for top, lesser in _TOPS.items():
            self._above[top] += int(np.count_nonzero(values > lesser))

    def known_rule(self, stored: RatingRule | None) -> RatingRule | None:
        """As far as it does not depend on the files."""
        if stored is None:
            return None if self._scale is None else RatingRule.for_scale(self._scale, self._liked_from)
        if self._scale not in (None, stored.scale):
            raise InputError(
                f"the store's ratings are out of {stored.scale:g}, not {self._scale:g}, and one scale "
                "holds for all. Convert the file or, if the stored scale is wrong, run "
                f"`imcat ratings --scale {self._scale:g}`"
            )
        return stored if self._liked_from is None else RatingRule(stored.scale, self._liked_from)

    def rule(self, stored: RatingRule | None) -> RatingRule | None:
        if rule := self.known_rule(stored):
            rule.check(self._highest)
            return rule
        if self.count:
            return RatingRule.for_scale(self._evident_scale(), self._liked_from)
        if self._liked_from is not None:
            raise InputError("--liked-from needs ratings, and no file has any")
        return None

    def _evident_scale(self) -> float:
        if self._binary and self._lowest < self._highest:
            return 1
        for top, above in self._above.items():
            if 0.8 * top < self._highest <= top and above >= _SHARE_ABOVE_LESSER_TOP * self.count:
                return top
        raise InputError(
            f"the ratings run from {self._lowest:g} to {self._highest:g}, which leaves their scale in doubt. "
            "Give its top with --rating-scale or, if they are counts, pass --use value=COLUMN"
        )
