"""Splitting users between two arms, and telling whether the arms differ. Each user counts once."""

import hashlib
import math
from statistics import NormalDist
from typing import NamedTuple

LIVE, POPULAR = "live", "popular"
"""What an arm may serve, besides a model by its name."""
ARMS = ("control", "treatment")
LEAST_SHARE = 0.01

# With fewer, the means are too far from normal for an interval to keep its promise.
_FEWEST_USERS, _FEWEST_CLICKING = 50, 10
_STANDARD_ERRORS = NormalDist().inv_cdf(0.975)


class Arm(NamedTuple):
    experiment: int
    number: int
    """Its place in `ARMS`."""
    serves: str


class Experiment(NamedTuple):
    id: int
    control: str
    treatment: str
    share: float
    """Of the users, who get the treatment."""
    salt: str
    """So that each experiment splits them anew."""
    started: float
    ended: float | None = None

    @property
    def models(self) -> set[str]:
        return {self.control, self.treatment} - {LIVE, POPULAR}

    def arm(self, user: str) -> Arm:
        draw = int.from_bytes(hashlib.blake2b((self.salt + user).encode(), digest_size=4).digest())
        return Arm(self.id, 1, self.treatment) if draw < self.share * 2**32 else Arm(self.id, 0, self.control)


class Sample(NamedTuple):
    """Of a figure from 0 to 1 for each of an arm's users, which is 0 unless they clicked."""

    users: int
    clicking: int
    total: float
    squares: float

    @property
    def mean(self) -> float | None:
        return self.total / self.users if self.users else None

    @property
    def variance(self) -> float:
        return max(self.squares - self.total**2 / self.users, 0) / (self.users - 1)


class Difference(NamedTuple):
    """The treatment's mean less the control's, and its 95% interval."""

    value: float
    low: float
    high: float


def difference(control: Sample, treatment: Sample) -> Difference | None:
    """None while there is too little to tell by."""
    both = Sample(*(ours + theirs for ours, theirs in zip(control, treatment, strict=True)))  # type: ignore[arg-type]
    if min(control.users, treatment.users) < _FEWEST_USERS or both.clicking < _FEWEST_CLICKING:
        return None
    # A small arm may have had no clicks yet, and its own variance would then make it look certain.
    welch = control.variance / control.users + treatment.variance / treatment.users
    pooled = both.variance * (1 / control.users + 1 / treatment.users)
    value = treatment.total / treatment.users - control.total / control.users
    margin = _STANDARD_ERRORS * math.sqrt(max(welch, pooled))
    return Difference(value, value - margin, value + margin)
