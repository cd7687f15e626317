"""What a user's interactions say of their taste."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from operator import itemgetter
from typing import NamedTuple, Self

from imcat.core.interactions import RatingRule

DISLIKED = -1.0
_MAX_COUNT = 1e9

Event = tuple[str, str, float | None, float]
"""An item, a type, a value and a time."""


class History(NamedTuple):
    """Every item that a user has met, oldest first."""

    items: Sequence[str] = ()
    strengths: Sequence[float] = ()
    """Above 0 if liked, and 1 for one plain like; 0 if only seen; or `DISLIKED`."""
    times: Sequence[float] = ()
    """Of each item's latest interaction."""

    @classmethod
    def of_session(cls, liked: Sequence[str]) -> Self:
        """Likes of which only the order is known. A repeat moves an item to its later place."""
        items = list(dict.fromkeys(reversed(liked)))[::-1]
        return cls(items, [1.0] * len(items), range(len(items)))

    @property
    def liked(self) -> list[str]:
        return [item for item, strength in zip(self.items, self.strengths, strict=True) if strength > 0]

    def only(self, chosen: Sequence[object]) -> "History":
        """The items whose place in `chosen` is true."""
        return History(*(list(compress(column, chosen)) for column in self))  # type: ignore[arg-type]

    def joined(self, other: "History") -> "History":
        """With `other`, which has none of the same items."""
        rows = sorted([*zip(*self, strict=True), *zip(*other, strict=True)], key=itemgetter(2))
        return History(*map(list, zip(*rows, strict=True)))

    def without(self, items: Iterable[str]) -> "History":
        unwanted = set(items)
        return self.only([item not in unwanted for item in self.items])

    def only_seen(self) -> "History":
        """With nothing liked or disliked."""
        return self._replace(strengths=[0.0] * len(self.items))

    def without_likes(self) -> "History":
        """What was liked is now only seen."""
        return self._replace(strengths=[min(strength, 0.0) for strength in self.strengths])


def judge(events: Iterable[Event], rule: RatingRule, weights: Mapping[str, float]) -> History:
    """Fold one user's events, oldest first, into a history.

    The latest rating or dislike of an item decides whether it is liked. Its other events add up, each as
    its type's weight times its count, and the strength is the logarithm of that, so that a hundred plays
    of one track do not drown a user's other likes.
    """
    tallies: dict[str, tuple[float, float | None, float]] = {}
    for item, type_, value, time in events:
        total, verdict, _ = tallies.pop(item, (0.0, None, 0.0))
        if type_ == "dislike":
            verdict = DISLIKED
        elif type_ == "rating":
            verdict = 1.0 if rule.likes(value or 0) else DISLIKED if rule.dislikes(value or 0) else 0.0
        else:
            total += weights.get(type_, 1) * (
                1 if value is None else max(-_MAX_COUNT, min(value, _MAX_COUNT))
            )
        tallies[item] = total, verdict, time
    strengths = [
        math.log2(1 + max(total, 0) + (weights["rating"] if verdict else 0))
        if verdict is None or verdict > 0
        else verdict
        for total, verdict, _ in tallies.values()
    ]
    return History(list(tallies), strengths, [time for _, _, time in tallies.values()])
