"""Interactions, their types, and the rule for ratings."""

import hashlib
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

from imcat.core.errors import InputError

TYPE_WEIGHTS = {"view": 0.25, "click": 0.5, "like": 1.0, "rating": 1.0, "purchase": 3.0}
"""What each type counts for, unless the settings say otherwise. A dislike is a type too, with no weight."""

_DISLIKED_SHARE = 2 / 5
_DIGEST = hashlib.blake2b(digest_size=8)


def check_type(name: str, weighted: Collection[str]) -> str:
    """Return `name` unchanged if it is `dislike` or one of the `weighted` types."""
    if name not in weighted and name != "dislike":
        raise InputError(f"the types are {', '.join(weighted)} and dislike; IMCAT_TYPE_WEIGHTS adds more")
    return name


class Interaction(NamedTuple):
    user: str
    item: str
    type: str = "like"
    value: float | None = None
    time: float | None = None
    id: str | None = None
    request: str | None = None

    def identity(self) -> int:
        return identities([self.item], [self.type], [self.value], [self.time], [self.id])[0]


def identities(
    items: Iterable[str],
    types: Iterable[str],
    values: Iterable[float | None],
    times: Iterable[float | None],
    ids: Iterable[str | None],
) -> Sequence[int]:
    """64-bit digests that are equal for a user's duplicates. They are stored, so they must never change."""
    # Adding zero writes 4 and 4.0 alike, and 0.0 and -0.0. Values repeat, so each is written once.
    written, digests = cache(lambda value: str(None if value is None else value + 0.0)), []
    for item, type_, value, time, id_ in zip(items, types, map(written, values), times, ids, strict=True):
        digest = _DIGEST.copy()
        digest.update((id_ or f"{item}\0{type_}\0{value}\0{None if time is None else time + 0.0!r}").encode())
        digests.append(digest.digest())
    return struct.unpack(f">{len(digests)}q", b"".join(digests))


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

    def likes(self, rating: float) -> bool:
        return rating >= self.liked_from

    def dislikes(self, rating: float) -> bool:
        """Of a rating that is not liked."""
        return rating <= _DISLIKED_SHARE * self.scale

    def __str__(self) -> str:
        liked = f"ratings of {self.liked_from:g} or more out of {self.scale:g} count as liked"
        if self.liked_from <= (highest := _DISLIKED_SHARE * self.scale):
            return f"{liked}, and lower ones as disliked"
        return f"{liked}, those of {highest:g} or less as disliked, and the rest as seen"


FIVE_STARS = RatingRule.for_scale(5)
