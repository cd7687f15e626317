"""The record of experiments, and what came of each."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Double, case, cast, func, insert, select, update

from imcat.core.errors import ConflictError, NotFoundError
from imcat.core.experiments import ARMS, Difference, Experiment, Sample, difference
from imcat.core.store.database import Database
from imcat.core.store.schema import credits, experiments, exposures

_LATEST = select(experiments).order_by(experiments.c.id.desc())
_SHOWN = 100


class Experiments:
    def __init__(self, database: Database) -> None:
        self._database = database

    def recent(self, count: int = _SHOWN) -> list[Experiment]:
        """The latest first."""
        with self._database.connect() as connection:
            return list(map(Experiment._make, connection.execute(_LATEST.limit(count))))

    def running(self) -> Experiment | None:
        return next((one for one in self.recent(1) if one.ended is None), None)

    def get(self, id_: int | None) -> Experiment:
        """For None, the latest."""
        with self._database.connect() as connection:
            query = _LATEST if id_ is None else _LATEST.where(experiments.c.id == id_)
            if not (row := connection.execute(query.limit(1)).first()):
                raise NotFoundError("there is no such experiment", "experiment")
            return Experiment._make(row)

    def start(self, control: str, treatment: str, share: float) -> Experiment:
        """One runs at a time. Asking for that one again changes nothing."""
        with self._database.transaction() as connection:
            last = next(map(Experiment._make, connection.execute(_LATEST.limit(1)).all()), None)
            if last and last.ended is None:
                if (last.control, last.treatment, last.share) == (control, treatment, share):
                    return last
                raise ConflictError(f"experiment {last.id} is still running; stop it first")
            id_ = last.id + 1 if last else 1
            new = Experiment(id_, control, treatment, share, secrets.token_hex(8), time.time())
            connection.execute(insert(experiments).values(new._asdict()))
            return new

    def stop(self, id_: int | None) -> Experiment:
        running = experiments.c.id == (id_ := self.get(id_).id), experiments.c.ended.is_(None)
        with self._database.transaction() as connection:
            connection.execute(update(experiments).where(*running).values(ended=time.time()))
        return self.get(id_)

    def results(self, experiment: Experiment) -> dict[str, Any]:
        with self._database.connect() as connection:
            found = {row[0]: row[1:] for row in connection.execute(_by_arm(experiment))}
        arms, rates, reached = [], [], []
        for number, name in enumerate(ARMS):
            *counts, total, squares = found.get(number, [0] * 6)
            users, clicking, answers, clicked = map(int, counts)
            rates.append(Sample(users, clicking, total, squares))
            reached.append(Sample(users, clicking, clicking, clicking))
            arms.append(
                {"arm": name, "serves": getattr(experiment, name), "users": users, "answers": answers}
                | {"clicked": clicked, "click_through": rates[-1].mean, "users_clicking": reached[-1].mean}
            )
        lead, reach = difference(*rates), difference(*reached)
        return described(experiment) | {
            "arms": arms,
            "click_through": lead and lead._asdict(),
            "users_clicking": reach and reach._asdict(),
            "verdict": _verdict(lead),
        }


def described(experiment: Experiment) -> dict[str, Any]:
    id_, control, treatment, share, _, *times = experiment
    started, ended = (moment and datetime.fromtimestamp(moment, UTC) for moment in times)
    arms = {"control": control, "treatment": treatment, "share": share}
    return {"experiment": id_, **arms, "started": started, "ended": ended}


def _verdict(lead: Difference | None) -> str:
    if lead is None:
        return "too early"
    return "treatment" if lead.low > 0 else "control" if lead.high < 0 else "unclear"


def _by_arm(experiment: Experiment) -> Any:
    theirs = credits.c.experiment == experiment.id, credits.c.day >= int(experiment.started // 86400) - 1
    clicks = (
        select(credits.c.user_id, func.count(credits.c.answer.distinct()).label("clicked"))
        .where(*theirs, credits.c.is_click)
        .group_by(credits.c.user_id)
        .subquery()
    )
    # A worker that was killed has lost its last second of counts, and a browser can send what it likes.
    answers, claimed = exposures.c.answers, func.coalesce(clicks.c.clicked, 0)
    clicked = case((claimed > answers, answers), else_=claimed)
    rate = cast(clicked, Double) / cast(answers, Double)
    sums = map(func.sum, (answers, clicked, rate, rate * rate))
    return (
        select(exposures.c.arm, func.count(), func.count(clicks.c.user_id), *sums)
        .select_from(exposures.outerjoin(clicks, clicks.c.user_id == exposures.c.user_id))
        .where(exposures.c.experiment == experiment.id)
        .group_by(exposures.c.arm)
    )
