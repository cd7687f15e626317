"""Reading the store: one user for a request, or everything for training."""

import sqlite3
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self, cast

from sqlalchemy import bindparam, func, select

from imcat.core.history import History, judge
from imcat.core.interactions import FIVE_STARS, RatingRule
from imcat.core.store.database import Database, driver_sql
from imcat.core.store.schema import interactions, items, state, users

_MOMENT = func.coalesce(interactions.c.time, interactions.c.received)
_EVENT = (interactions.c.item_id, interactions.c.type, interactions.c.value, _MOMENT.label("moment"))
_OLDEST_FIRST = (_MOMENT, interactions.c.revision)

_STAMP = select(users.c.stamp).where(users.c.id == bindparam("user")).scalar_subquery()
_FRESHNESS = driver_sql(select(_STAMP, state.c.catalogue_revision, state.c.rating_scale, state.c.liked_from))
_RULE = driver_sql(select(state.c.rating_scale, state.c.liked_from))
_REVISION = driver_sql(select(state.c.revision))
_HISTORY = driver_sql(
    select(*_EVENT).where(interactions.c.user_id == bindparam("user")).order_by(*_OLDEST_FIRST)
)
_HISTORIES = driver_sql(
    select(interactions.c.user_id, *_EVENT).order_by(interactions.c.user_id, *_OLDEST_FIRST)
)
_TITLES = driver_sql(select(items.c.id, items.c.title).where(items.c.revision > bindparam("since")))


class Freshness(NamedTuple):
    """All that a cached answer depends on in the store. An unknown user has no stamp."""

    stamp: int | None
    catalogue_revision: int
    rating_scale: float | None
    liked_from: float | None


@dataclass(frozen=True)
class Snapshot:
    """The store at one revision, as training sees it: histories without their users' ids."""

    revision: int
    histories: list[History]
    tags: dict[str, list[str]]


class Reader:
    """One open connection, for one thread at a time. Every call sees all that has been committed."""

    def __init__(self, database: Database) -> None:
        self.type_weights = database.type_weights
        self._connection = database.engine.connect()
        self._execute = cast(sqlite3.Connection, self._connection.connection.driver_connection).execute

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._connection.close()

    def revision(self) -> int:
        return int(self._execute(_REVISION).fetchone()[0])

    def rule(self) -> RatingRule | None:
        """None until the first rating is stored."""
        scale, liked_from = self._execute(_RULE).fetchone()
        return None if scale is None else RatingRule(scale, liked_from)

    def freshness(self, user: str | None) -> Freshness:
        return Freshness(*self._execute(_FRESHNESS, (user,)).fetchone())

    def history(self, user: str) -> History:
        events = self._execute(_HISTORY, (user,)).fetchall()
        return judge(events, self.rule() or FIVE_STARS, self.type_weights)

    def first_user(self) -> str | None:
        return cast(str | None, self._connection.scalar(select(func.min(users.c.id))))

    def titles(self, since: int) -> dict[str, str | None]:
        """The titles of the items changed after revision `since`."""
        return dict(self._execute(_TITLES, (since,)))

    def snapshot(self) -> Snapshot:
        self._execute("BEGIN")
        try:
            rule = self.rule() or FIVE_STARS
            histories = [
                judge(map(itemgetter(1, 2, 3, 4), events), rule, self.type_weights)
                for _, events in groupby(self._execute(_HISTORIES), itemgetter(0))
            ]
            tags = self._connection.execute(select(items.c.id, items.c.tags))
            return Snapshot(self.revision(), histories, {row.id: row.tags for row in tags})
        finally:
            self._execute("ROLLBACK")
