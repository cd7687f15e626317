"""Interactions, and what they say about a user's likes."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from imcat.core.errors import InputError

InteractionType = Literal["view", "click", "like", "purchase", "rating", "dislike"]
TYPES: tuple[InteractionType, ...] = get_args(InteractionType)


class Interaction(NamedTuple):
    user: str
    item: str
    type: InteractionType = "like"
    value: float | None = None
    time: float | None = None
    id: str | None = None
    request: str | None = None

    def identity(self) -> int:
        """A 64-bit digest that is equal for a user's duplicates. It is stored, so it must never change."""
        if self.id is not None:
            text = self.id
        else:
            # Adding zero writes 4 and 4.0 alike, and 0.0 and -0.0.
            value, time = (None if number is None else number + 0.0 for number in (self.value, self.time))
            text = f"{self.item}\0{self.type}\0{value}\0{time}"
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


@dataclass(frozen=True)
class RatingRule:
    """Ratings run up to `scale`, and count as liked from `liked_from`."""

    scale: float
    liked_from: float

    def __post_init__(self) -> None:
        if not 0 < self.scale < float("inf"):
            raise InputError(f"the top of a rating scale is a positive number, not {self.scale:g}")
        if not 0 <= self.liked_from <= self.scale:
            raise InputError(f"--liked-from must be between 0 and {self.scale:g}, not {self.liked_from:g}")

    @classmethod
    def for_scale(cls, scale: float, liked_from: float | None = None) -> Self:
        return cls(scale, scale * 4 / 5 if liked_from is None else liked_from)

    def check(self, rating: float | None) -> None:
        if rating is None:
            raise InputError("a rating needs a value")
        if not 0 <= rating <= self.scale:
            raise InputError(
                f"the rating {rating:g} is outside the scale, 0 to {self.scale:g} (see `imcat ratings`)"
            )

    def __str__(self) -> str:
        return (
            f"ratings of {self.liked_from:g} or more out of {self.scale:g} count as liked, lower ones as seen"
        )


FIVE_STARS = RatingRule.for_scale(5)


class History(NamedTuple):
    """A user's item ids, oldest first. `seen` holds every item, liked or not."""

    liked: list[str]
    seen: list[str]


def judge(events: Iterable[tuple[str, str, float | None]], rule: RatingRule) -> History:
    """Fold one user's (item, type, value) events, oldest first, into a history.

    The latest rating or dislike of an item decides; without one, any interaction is a like.
    """
    verdicts: dict[str, bool] = {}
    for item, type_, value in events:
        liked = verdicts.pop(item, True)
        if type_ == "dislike":
            liked = False
        elif type_ == "rating":
            liked = value is not None and value >= rule.liked_from
        verdicts[item] = liked
    return History([item for item, liked in verdicts.items() if liked], list(verdicts))
