"""Judging a candidate against the live model, on likes that neither has learnt from."""

from typing import NamedTuple

import numpy as np

from imcat.core.history import History
from imcat.core.store import Snapshot
from imcat.index.manifest import Verdict
from imcat.index.model import Predictor
from imcat.index.stock import Stock
from imcat.trainer.fitting import MIN_JUDGED_USERS
from imcat.trainer.judging import judge_lists, judge_model, stock_lists
from imcat.trainer.metrics import CUTOFF, NDCG, RECALL, is_gain
from imcat.trainer.splitting import Cases

_MAX_USERS = 5000
# Of two equal models, the candidate is then refused once in forty times.
_STANDARD_ERRORS = 2


class Exam(NamedTuple):
    taught: list[History]
    """Every user's history, without the likes that are asked for."""
    cases: Cases


def set_exam(snapshot: Snapshot, seed: int) -> Exam:
    """The later half of each user's new likes.

    The candidate learns from the rest, so it has all that the live model had, and harm in new data shows.
    Likes that the live model's own answers led to would flatter it, so they count only if others are too few.
    """
    unprompted = _exam(snapshot, seed, with_prompted=False)
    return unprompted if unprompted.cases else _exam(snapshot, seed, with_prompted=True)


def _exam(snapshot: Snapshot, seed: int, *, with_prompted: bool) -> Exam:
    rng, exam = np.random.default_rng(seed), Exam(list(snapshot.histories), Cases([], []))
    for user in rng.permutation(list(snapshot.later)).tolist():
        history, later = snapshot.histories[user], snapshot.later[user]
        liked = history.liked
        new = [item for item in liked if item in later and (with_prompted or not later[item])]
        # An import with no times may be sorted by item, so only times say which came later.
        times = dict(zip(history.items, history.times, strict=True))
        new.sort(key=lambda item: (-times[item], rng.random()))
        if asked := set(new[: min(-(-len(new) // 2), len(liked) - 1)]):
            exam.taught[user] = history.without(asked)
            exam.cases.known.append(exam.taught[user])
            exam.cases.wanted.append(history.only([item in asked for item in history.items]))
            if len(exam.cases.known) == _MAX_USERS:
                break
    return exam


def unjudged(against: str, cases: Cases) -> Verdict:
    users = len(cases.known)
    reason = f"too few to judge by: {users} users have new likes to find, and {MIN_JUDGED_USERS} are needed"
    return Verdict(passed=True, reason=reason, against=against, users=users)


def judge(candidate: Predictor, live: Stock, against: str, cases: Cases) -> Verdict:
    """`live` has the new items that the service would list too."""
    ours, theirs = judge_model(candidate, cases), judge_lists(stock_lists(live, cases.known), cases.wanted)
    is_worse = is_gain(theirs.quality - ours.quality, _STANDARD_ERRORS)
    new, old = ours.named(), theirs.named()
    return Verdict(
        passed=not is_worse,
        reason=(
            f"{'worse than' if is_worse else 'not worse than'} {against} on the new likes of "
            f"{len(cases.known):,} users: recall@{CUTOFF} {new[RECALL]:.3f} against {old[RECALL]:.3f}, "
            f"NDCG {new[NDCG]:.3f} against {old[NDCG]:.3f}"
        ),
        against=against,
        users=len(cases.known),
        live=old,
        candidate=new,
    )
