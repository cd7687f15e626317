"""Setting likes aside to judge by: the latest if the data has times, and otherwise some at random."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from imcat.core.history import History
from imcat.index.arrays import Floats
from imcat.trainer.fitting import MIN_JUDGED_USERS

# An import without times has one moment, which is when it arrived.
_MIN_MOMENTS = 16
_HELD_OUT_SHARE = 1 / 8


class Cases(NamedTuple):
    """For each of some users: what a model is told, and the likes that it should then find."""

    known: list[History]
    wanted: list[History]

    def __bool__(self) -> bool:
        """Whether there are enough to judge by."""
        return sum(bool(history.liked) for history in self.known) >= MIN_JUDGED_USERS

    def take(self, numbers: Sequence[int]) -> "Cases":
        return Cases([self.known[n] for n in numbers], [self.wanted[n] for n in numbers])

    def as_of(self, moment: float) -> "Cases":
        """With whatever was known but came after `moment` wanted too."""
        pairs = [_cut(history, moment) for history in self.known]
        wanted = [later.joined(rest) for (_, later), rest in zip(pairs, self.wanted, strict=True)]
        return Cases([earlier for earlier, _ in pairs], wanted)

    def shortened(self, counts: Iterable[int], seed: int) -> "Cases":
        """With only each user's latest so many likes known. The rest of their items stay seen."""
        rng, known = np.random.default_rng(seed), []
        for history, count in zip(self.known, counts, strict=False):
            keys = np.array([rng.random(len(history.items)), history.times, np.sign(history.strengths)])
            ages = np.lexsort(keys)[::-1].argsort()
            known.append(
                history._replace(strengths=(np.maximum(history.strengths, 0) * (ages < count)).tolist())
            )
        return Cases(known, self.wanted)

    def sample(self, count: int, seed: int) -> "Cases":
        """In random order."""
        return self.take(np.random.default_rng(seed).permutation(len(self.known))[:count].tolist())


class Division(NamedTuple):
    """Each user's history in two parts."""

    kept: list[History]
    held_out: list[History]
    kind: Literal["time", "random", "given"]

    def cases(self) -> Cases:
        """Every user with a held-out like."""
        return Cases(self.kept, self.held_out).take([n for n, h in enumerate(self.held_out) if h.liked])


def is_timed(times: Floats) -> bool:
    return len(np.unique(times)) >= _MIN_MOMENTS


def at_random(histories: Sequence[History], share: float, seed: int) -> Division:
    """That share of each user's likes, rounded at random. Every user keeps one."""
    rng = np.random.default_rng(seed)
    division = Division([], [], "random")
    for history in histories:
        liked = np.flatnonzero(np.greater(history.strengths, 0))
        held = np.zeros(len(history.items), np.bool_)
        held[rng.permutation(liked)[1:][: int(share * len(liked) + rng.random())]] = True
        division.kept.append(history.only((~held).tolist()))
        division.held_out.append(history.only(held.tolist()))
    return division


def by_time(histories: Sequence[History], share: float) -> Division | None:
    """All that came after one moment, which is at most that share of the likes.

    None if times do not set apart at least half as much.
    """
    pairs = chain.from_iterable(zip(history.strengths, history.times, strict=True) for history in histories)
    times = np.fromiter((time for strength, time in pairs if strength > 0), np.float64)
    if not is_timed(times):
        return None
    moment = float(np.quantile(times, 1 - share, method="higher"))
    if np.mean(times > moment) < share / 2:
        return None
    kept, later = zip(*(_cut(history, moment) for history in histories), strict=True)
    return Division(list(kept), list(later), "time")


def _cut(history: History, moment: float) -> tuple[History, History]:
    later = [time > moment for time in history.times]
    return history.only([not late for late in later]), history.only(later)


def hold_out(histories: Sequence[History], seed: int) -> tuple[Division, Cases]:
    """An eighth of the likes, for validation.

    A model is retrained long before most of what people like is new to it. Where the latest eighth is like
    that, as on a news site, a shorter stretch is held out.
    """
    share = _HELD_OUT_SHARE
    while (division := by_time(histories, share)) and (cases := _with_newcomers(division, seed)):
        known = set(chain.from_iterable(history.liked for history in division.kept))
        if np.mean([item in known for history in cases.wanted for item in history.liked]) >= 0.5:
            return division, cases
        share /= 2
    division = at_random(histories, _HELD_OUT_SHARE, seed)
    return division, division.cases()


def _with_newcomers(division: Division, seed: int) -> Cases:
    """A user who came after the moment is asked for partway through their likes, as the service would be."""
    rng = np.random.default_rng(seed)
    cases = division.cases()
    for number, (known, wanted) in enumerate(zip(*cases, strict=True)):
        if not known.liked and len(wanted.liked) > 1:
            order = np.lexsort((rng.random(len(wanted.times)), np.array(wanted.times)))
            cut = rng.choice(np.flatnonzero(np.greater(wanted.strengths, 0)[order])[1:])
            early = np.isin(np.arange(len(order)), order[:cut])
            cases.known[number] = known.joined(wanted.only(early.tolist()))
            cases.wanted[number] = wanted.only((~early).tolist())
    return cases
