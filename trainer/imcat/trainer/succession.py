"""From a snapshot and the live model to its successor, or to the reason why there is none."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from imcat.core.history import History
from imcat.core.store import Snapshot
from imcat.index.manifest import Basis, Verdict
from imcat.index.model import Model
from imcat.index.stock import Stock
from imcat.trainer import gate
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.fitting import Progress, Reporter
from imcat.trainer.inheritance import Parent
from imcat.trainer.learning import Learnt, Lesson, learn, relearn

# Past any of these, the settings and the ranker that a warm start inherits are chosen again.
_MAX_GROWTH = 1.25
_MAX_WARM_STARTS = 12
_MAX_NEW_TAG_SHARE = 0.1


class Live(NamedTuple):
    model: Model
    stock: Stock


class Plan(NamedTuple):
    config: TrainConfig
    device: Device
    may_warm_start: bool
    is_judged: bool


def successor(
    snapshot: Snapshot, weights: Mapping[str, float], live: Live | None, plan: Plan, report: Reporter
) -> tuple[Learnt | None, Verdict | None]:
    started, config, old = time.monotonic(), plan.config, live and live.model
    parent = Parent(old, old.tags, old.manifest.training) if old else None
    whole = Dataset.build(snapshot.histories, snapshot.tags)
    basis = Basis(likes=whole.strengths.nnz, terms=_terms(snapshot, weights))
    inherited = _inherited(parent, basis, whole) if parent and plan.may_warm_start else None

    def candidate(histories: Sequence[History], data: Dataset) -> Learnt:
        if parent and inherited:
            return relearn(parent, data, plan.device, report)
        return learn(Lesson.of_data(data, histories, config.seed), config, plan.device, report, parent)

    exam = gate.set_exam(snapshot, config.seed) if plan.is_judged else None
    if live and exam and exam.cases:
        learnt = candidate(exam.taught, whole.of_users(exam.taught))
        report(Progress("Judging against the live model", 0, 1))
        verdict: Verdict | None = gate.judge(learnt.model, live.stock, live.model.name, exam.cases)
        if verdict and not verdict.passed:
            return None, verdict
        learnt = relearn(parent if parent and inherited else Parent(*learnt[:3]), whole, plan.device, report)
    else:
        learnt = candidate(snapshot.histories, whole)
        verdict = gate.unjudged(old.name, exam.cases) if old and exam else None
    about = {
        "watermark": snapshot.standing.revision,
        "accepted": snapshot.standing.accepted,
        "parent": old.name if old and inherited else None,
        "basis": inherited or basis,
        "verdict": verdict,
        "seconds": round(time.monotonic() - started, 1),
    }
    return learnt._replace(training=learnt.training.model_copy(update=about)), verdict


def _terms(snapshot: Snapshot, weights: Mapping[str, float]) -> str:
    """With erasures, since a warm start would keep something of an erased user's likes."""
    terms = snapshot.standing.erasures, snapshot.standing.epoch, str(snapshot.rule), sorted(weights.items())
    return hashlib.blake2b(repr(terms).encode(), digest_size=8).hexdigest()


def _inherited(parent: Parent, now: Basis, data: Dataset) -> Basis | None:
    """None unless the parent's choices still hold."""
    then = parent.training.basis
    if not then or not parent.training.metrics or then.terms != now.terms:
        return None
    is_new = ~np.isin(data.tags.ids, parent.tags)
    if (
        then.warm_starts >= _MAX_WARM_STARTS
        or now.likes > _MAX_GROWTH * then.likes
        or is_new[data.item_tags.indices].sum() > _MAX_NEW_TAG_SHARE * data.item_tags.nnz
    ):
        return None
    return then.model_copy(update={"warm_starts": then.warm_starts + 1})
