"""Reading the store: one user for a request, or everything for training."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self, cast

import orjson
from sqlalchemy import Connection, bindparam, func, select, tuple_

from imcat.core.catalogue import Attribute, Item
from imcat.core.history import History, judge
from imcat.core.interactions import FIVE_STARS, RatingRule
from imcat.core.store.database import Database, chunks, driver_sql
from imcat.core.store.schema import (
    RANDOM_BITS,
    interactions,
    is_pending,
    is_pending_user,
    items,
    moment,
    rough_moment,
    state,
    users,
    was_recent,
)

_EVENT = (interactions.c.item_id, interactions.c.type, interactions.c.value, moment.label("moment"))
_OLDEST_FIRST = (moment, interactions.c.revision)

_HOUR = 3600

_STAMP = select(users.c.stamp).where(users.c.id == bindparam("user")).scalar_subquery()
_FRESHNESS = driver_sql(
    select(
        _STAMP - state.c.import_stamp, state.c.catalogue_revision, state.c.rating_scale, state.c.liked_from
    )
)
_RULE = driver_sql(select(state.c.rating_scale, state.c.liked_from))
_REVISION = driver_sql(select(state.c.revision))
_HISTORY = driver_sql(
    select(*_EVENT).where(interactions.c.user_id == bindparam("user"), ~is_pending).order_by(*_OLDEST_FIRST)
)
_HISTORIES = driver_sql(
    select(interactions.c.user_id, *_EVENT)
    .where(~is_pending)
    .order_by(interactions.c.user_id, *_OLDEST_FIRST)
)
_MET_ITEMS = driver_sql(select(interactions.c.item_id).where(~is_pending))
_ERASURES = driver_sql(select(state.c.erasures))
_STATES = driver_sql(
    select(*items.c["id", "title", "hidden", "deleted", "revision", "tags_revision", "tags"]).where(
        items.c.revision > bindparam("since")
    )
)
_TAGS = driver_sql(select(items.c.id, items.c.tags).where(items.c.tags_revision > bindparam("since")))
_ATTRIBUTES = driver_sql(select(items.c.id, items.c.attributes).where(items.c.revision > bindparam("since")))


def _item_of(row: Mapping[Any, Any]) -> Item:
    return Item(row["title"], set(row["tags"]), dict(row["attributes"]), row["hidden"], row["deleted"])


def each_item(connection: Connection, ids: Iterable[str]) -> Iterator[tuple[str, Item | None]]:
    for chunk in chunks(ids):
        rows = connection.execute(select(items).where(items.c.id.in_(chunk))).mappings()
        found = {row["id"]: _item_of(row) for row in rows}
        yield from ((id_, found.get(id_)) for id_ in chunk)


class ItemState(NamedTuple):
    id: str
    title: str | None
    hidden: bool
    deleted: bool
    revision: int
    tags_revision: int
    tags_json: str
    """Left unparsed, since a model already has most items' tags."""

    def retagged_after(self, revision: int) -> bool:
        """`revision` is the store's, such as a model's watermark."""
        return self.tags_revision >> RANDOM_BITS > revision


class StoredInteraction(NamedTuple):
    item: str
    type: str
    value: float | None
    time: float
    id: str | None
    request: str | None
    revision: int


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
        return cast(str | None, self._connection.scalar(select(func.min(users.c.id)).where(~is_pending_user)))

    def count_users(self) -> int:
        return self._connection.execute(
            select(func.count()).select_from(users).where(~is_pending_user)
        ).scalar_one()

    def erasures(self) -> int:
        return int(self._execute(_ERASURES).fetchone()[0])

    def interactions(
        self, user: str, count: int, before: tuple[float, int] | None
    ) -> list[StoredInteraction]:
        """The latest `count`, or those just `before` a time and revision."""
        columns = (*_EVENT, *interactions.c["id", "request", "revision"])
        query = select(*columns).where(interactions.c.user_id == user, ~is_pending)
        if before:
            query = query.where(tuple_(*_OLDEST_FIRST) < before)
        query = query.order_by(*(column.desc() for column in _OLDEST_FIRST)).limit(count)
        return [StoredInteraction(*row) for row in self._connection.execute(query)]

    def histories(self) -> Iterator[tuple[str, History]]:
        """Every user's, in the order of their ids."""
        return self._judged(self._execute(_HISTORIES))

    def recent_histories(self, start: float, end: float, most: int) -> Iterator[tuple[str, History]]:
        """Of only the latest `most` interactions, to the hour, between two times in the last 30 days."""
        latest = (
            select(interactions.c.user_id, *_EVENT, interactions.c.revision)
            .where(was_recent, rough_moment.between(start - _HOUR, end + _HOUR))
            .where(moment.between(start, end), ~is_pending)
            .order_by(rough_moment.desc())
            .limit(most)
            .subquery()
        )
        query = select(latest).order_by(*latest.c["user_id", "moment", "revision"])
        return self._judged(self._connection.execute(query).all())

    def item(self, id_: str) -> Item | None:
        return next(self.each_item([id_]))[1]

    def each_item(self, ids: Iterable[str]) -> Iterator[tuple[str, Item | None]]:
        return each_item(self._connection, ids)

    def tagged_among(self, ids: Iterable[str]) -> dict[str, bool]:
        """Those in the catalogue, and whether each has a tag."""
        query = select(items.c.id, func.json_array_length(items.c.tags) > 0)
        found = (self._connection.execute(query.where(items.c.id.in_(chunk))) for chunk in chunks(ids))
        return {id_: has_tags for rows in found for id_, has_tags in rows}

    def item_counts(self) -> Counter[str]:
        """Each item's number of interactions."""
        return Counter(map(itemgetter(0), self._execute(_MET_ITEMS)))

    def item_files(self) -> str | None:
        """The digest of those last imported."""
        return cast(str | None, self._connection.scalar(select(state.c.item_files)))

    def items(self, count: int, after: str) -> dict[str, Item]:
        """Those that are not deleted, in the order of their ids."""
        query = select(items).where(items.c.id > after, ~items.c.deleted).order_by(items.c.id).limit(count)
        return {row["id"]: _item_of(row) for row in self._connection.execute(query).mappings()}

    def item_states(self, since: int) -> list[ItemState]:
        """Of the items changed after that revision of the catalogue."""
        return list(map(ItemState._make, self._execute(_STATES, (since,))))

    def tags(self, since: int) -> Iterator[tuple[str, list[str]]]:
        """Of the items retagged after that revision of the catalogue."""
        return ((id_, orjson.loads(text)) for id_, text in self._execute(_TAGS, (since,)))

    def attributes(self, since: int) -> Iterator[tuple[str, dict[str, Attribute]]]:
        """Of the items changed after that revision of the catalogue."""
        return ((id_, orjson.loads(text)) for id_, text in self._execute(_ATTRIBUTES, (since,)))

    def count_retagged(self, revision: int) -> int:
        """How many items were added or retagged after that revision of the store."""
        later = items.c.tags_revision >= (revision + 1) << RANDOM_BITS
        return self._connection.execute(select(func.count()).where(later, ~items.c.deleted)).scalar_one()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Within the block, every call sees the store at one revision."""
        self._execute("BEGIN")
        try:
            yield
        finally:
            self._execute("ROLLBACK")

    def snapshot(self) -> Snapshot:
        """A deleted item is in it only if it is in a history."""
        with self.frozen():
            histories = [history for _, history in self.histories()]
            met = set().union(*(history.items for history in histories))
            rows = self._connection.execute(select(*items.c["id", "tags", "deleted"]))
            tags = {row.id: row.tags for row in rows if not row.deleted or row.id in met}
            return Snapshot(self.revision(), histories, tags)

    def _judged(self, rows: Iterable[Any]) -> Iterator[tuple[str, History]]:
        rule = self.rule() or FIVE_STARS
        for user, events in groupby(rows, itemgetter(0)):
            yield user, judge(map(itemgetter(1, 2, 3, 4), events), rule, self.type_weights)
