"""The record of trainings, through which services and trainers on any host hear of each other."""

import time
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from sqlalchemy import delete, insert, select, update

from imcat.core.errors import StoreError
from imcat.core.store.database import Database
from imcat.core.store.schema import state, trainings

Cause = Literal["command", "request", "no model", "interval", "interactions", "items"]
State = Literal["waiting", "running", "published", "held", "refused", "failed"]

LEASE = "training"
KEPT = 100
_DIED = "the trainer was stopped or died"


class Run(NamedTuple):
    id: int
    cause: Cause
    state: State
    started: float
    """While it waits, when it was asked for."""
    finished: float | None
    revision: int | None
    accepted: int | None
    """These two are the store's, as it started."""
    progress: dict[str, Any] | None
    verdict: dict[str, Any] | None
    model: str | None
    reason: str | None


class Trainings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def recent(self, count: int = KEPT) -> list[Run]:
        """The latest first."""
        with self._database.connect() as connection:
            rows = connection.execute(select(trainings).order_by(trainings.c.id.desc()).limit(count))
            return list(map(Run._make, rows))

    def request(self) -> Run:
        """Requests that come before the training starts all share it."""
        with self._database.transaction() as connection:
            found = connection.execute(select(trainings).where(trainings.c.state == "waiting")).first()
            new = insert(trainings).values(cause="request", state="waiting", started=time.time())
            return Run._make(found or connection.execute(new.returning(trainings)).one())

    def start(self, cause: Cause) -> int:
        """For the holder of the lease. Any training answers a waiting request."""
        self._end_running(_DIED)
        with self._database.transaction() as connection:
            now = connection.execute(select(state.c.revision, state.c.accepted)).one()._asdict()
            values = {"state": "running", "started": time.time(), **now}
            waiting = update(trainings).where(trainings.c.state == "waiting").values(values)
            new = insert(trainings).values(cause=cause, **values)
            id_: int = connection.scalar(waiting.returning(trainings.c.id)) or connection.scalar(
                new.returning(trainings.c.id)
            )
            connection.execute(delete(trainings).where(trainings.c.id <= id_ - KEPT))
            return id_

    def note(self, id_: int, **fields: object) -> None:
        with self._database.transaction() as connection:
            connection.execute(update(trainings).where(trainings.c.id == id_).values(fields))

    def finish(self, id_: int, outcome: State, **fields: object) -> None:
        self.note(id_, state=outcome, finished=time.time(), progress=None, **fields)

    def notice_deaths(self, reason: str = _DIED) -> None:
        """A training that is running though nobody holds the lease has failed."""
        if any(run.state == "running" for run in self.recent(2)):
            with suppress(StoreError), self._database.lock(LEASE, 0):
                self._end_running(reason)

    def _end_running(self, reason: str) -> None:
        for run in self.recent(2):
            if run.state == "running":
                self.finish(run.id, "failed", reason=reason)
