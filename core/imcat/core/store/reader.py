"""Reading the store: one user for a request, or everything for training."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

import orjson
from sqlalchemy import Executable, Text, bindparam, cast, func, select, tuple_

from imcat.core.catalogue import Attribute, Item
from imcat.core.history import History, judge
from imcat.core.interactions import FIVE_STARS, RatingRule
from imcat.core.store.database import Database
from imcat.core.store.link import Link
from imcat.core.store.schema import (
    RANDOM_BITS,
    intent_names,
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
from imcat.core.store.statements import among, chunks, driver_sql, listed

_EVENT = (interactions.c.item_id, interactions.c.type, interactions.c.value, moment.label("moment"))
_OLDEST_FIRST = (moment, interactions.c.revision)

_HOUR = 3600
_NO_HISTORY = History([], [], [])
_WHEN, _WHAT = itemgetter(4, 5), itemgetter(1, 2, 3, 4)

_FRESHNESS = driver_sql(
    select(
        users.c.id,
        users.c.stamp - state.c.import_stamp,
        *state.c["catalogue_revision", "rating_scale", "liked_from", "epoch"],
    ).select_from(state.outerjoin(users, among(users.c.id)))
)
_RULE = driver_sql(select(state.c.rating_scale, state.c.liked_from))
_STANDING = driver_sql(select(*state.c["revision", "accepted", "erasures", "epoch"]))
_EVENTS = select(interactions.c.user_id, *_EVENT, interactions.c.revision).where(~is_pending)
_OF_USERS = driver_sql(_EVENTS.where(among(interactions.c.user_id)).order_by(interactions.c.user_id))
_BY_USER = driver_sql(_EVENTS.add_columns(interactions.c.request).order_by(interactions.c.user_id))
_TAGS_JSON, _ATTRIBUTES_JSON = cast(items.c.tags, Text), cast(items.c.attributes, Text)
_HAS_TAGS = _TAGS_JSON != "[]"
_STATE = select(*items.c["id", "hidden", "deleted", "revision", "tags_revision"], _TAGS_JSON)
_STATES = driver_sql(_STATE.where(items.c.revision > bindparam("since")))
_STATES_OF = driver_sql(_STATE.where(among(items.c.id)))
_IDS = driver_sql(
    select(items.c.id, items.c.hidden | items.c.deleted | (items.c.tags_revision >= bindparam("since")))
)
_TITLES = driver_sql(select(items.c.id, items.c.title).where(among(items.c.id)))
_NAMES = driver_sql(select(*intent_names.c["id", "name", "intent"], cast(intent_names.c.tags, Text)))
_TAGS = driver_sql(select(items.c.id, _TAGS_JSON).where(items.c.tags_revision > bindparam("since")))
_ATTRIBUTES = driver_sql(select(items.c.id, _ATTRIBUTES_JSON).where(items.c.revision > bindparam("since")))


def _item_of(row: Any) -> Item:
    return Item(row.title, set(row.tags), dict(row.attributes), row.hidden, row.deleted)


def each_item(
    query: Callable[[Executable], Iterable[Any]], ids: Iterable[str]
) -> Iterator[tuple[str, Item | None]]:
    for chunk in chunks(ids):
        found = {row.id: _item_of(row) for row in query(select(items).where(items.c.id.in_(chunk)))}
        yield from ((id_, found.get(id_)) for id_ in chunk)


class ItemState(NamedTuple):
    id: str
    hidden: bool
    deleted: bool
    revision: int
    tags_revision: int
    tags_json: str
    """Left unparsed, since a model already has most items' tags."""

    def retagged_after(self, revision: int) -> bool:
        """`revision` is the store's, such as a model's watermark."""
        return self.tags_revision >> RANDOM_BITS > revision


class IntentName(NamedTuple):
    id: int
    """Later ones have higher."""
    name: str
    intent: int
    tags: list[str]
    """The intent's number and leading tags, when it was named."""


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
    epoch: int

    @property
    def history(self) -> object:
        """All that the user's history depends on."""
        return self.stamp, self.rating_scale, self.liked_from


class Standing(NamedTuple):
    """How far the store has come."""

    revision: int
    accepted: int
    erasures: int
    epoch: int


@dataclass(frozen=True)
class Snapshot:
    """The store at one revision, as training sees it: histories without their users' ids."""

    standing: Standing
    rule: RatingRule | None
    histories: list[History]
    tags: dict[str, list[str]]
    later: dict[int, dict[str, bool]]
    """By their place in `histories`, the items that users first met after a given revision.

    With whether one of our answers led to it.
    """


class Reader:
    """One connection, for one thread at a time. Every call sees all that has been committed."""

    def __init__(self, database: Database) -> None:
        self.type_weights = database.type_weights
        self.link = link = Link(database)
        self._rows, self._query = link.rows, link.query

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.link.close()

    def standing(self) -> Standing:
        return Standing(*self._rows(_STANDING)[0])

    def revision(self) -> int:
        return self.standing().revision

    def secret(self) -> str:
        return str(self._query(select(state.c.secret))[0].secret)

    def rule(self) -> RatingRule | None:
        """None until the first rating is stored."""
        [(scale, liked_from)] = self._rows(_RULE)
        return None if scale is None else RatingRule(scale, liked_from)

    def freshness(self, user: str | None) -> Freshness:
        return self.freshnesses([user])[0]

    def freshnesses(self, asking: Sequence[str | None]) -> list[Freshness]:
        """Each user's, as of one moment."""
        rows = self._rows(_FRESHNESS, listed(asking))
        stamps, shared = {row[0]: row[1] for row in rows}, rows[0][2:]
        return [tuple.__new__(Freshness, (stamps.get(user), *shared)) for user in asking]

    def history(self, user: str) -> History:
        return self.histories_of([user])[0]

    def histories_of(self, asking: Sequence[str]) -> list[History]:
        found = {user: history for user, history, _ in self._judged(self._rows(_OF_USERS, listed(asking)))}
        return [found.get(user, _NO_HISTORY) for user in asking]

    def first_user(self) -> str | None:
        first: str | None = self._query(select(func.min(users.c.id)).where(~is_pending_user))[0][0]
        return first

    def count_users(self) -> int:
        return self._count(users, ~is_pending_user)

    def count_items(self) -> int:
        return self._count(items, ~items.c.deleted)

    def interactions(
        self, user: str, count: int, before: tuple[float, int] | None
    ) -> list[StoredInteraction]:
        """The latest `count`, or those just `before` a time and revision."""
        columns = (*_EVENT, *interactions.c["id", "request", "revision"])
        query = select(*columns).where(interactions.c.user_id == user, ~is_pending)
        if before:
            query = query.where(tuple_(*_OLDEST_FIRST) < before)
        query = query.order_by(*(column.desc() for column in _OLDEST_FIRST)).limit(count)
        return [StoredInteraction(*row) for row in self._query(query)]

    def histories(self) -> Iterator[tuple[str, History]]:
        """Every user's, in the order of their ids."""
        return (judged[:2] for judged in self._judged(self.link.stream(_BY_USER)))

    def recent_histories(self, start: float, end: float, most: int) -> Iterator[tuple[str, History]]:
        """Of only the latest `most` interactions, to the hour, between two times in the last 30 days."""
        latest = (
            _EVENTS.where(was_recent, rough_moment.between(start - _HOUR, end + _HOUR))
            .where(moment.between(start, end))
            .order_by(rough_moment.desc())
            .limit(most)
            .subquery()
        )
        query = select(latest).order_by(latest.c.user_id)
        return (judged[:2] for judged in self._judged(self._query(query)))

    def item(self, id_: str) -> Item | None:
        return next(self.each_item([id_]))[1]

    def each_item(self, ids: Iterable[str]) -> Iterator[tuple[str, Item | None]]:
        return each_item(self._query, ids)

    def tagged_among(self, ids: Iterable[str]) -> dict[str, bool]:
        """Those in the catalogue, and whether each has a tag."""
        query = select(items.c.id, _HAS_TAGS)
        found = (self._query(query.where(items.c.id.in_(chunk))) for chunk in chunks(ids))
        return {id_: has_tags for rows in found for id_, has_tags in rows}

    def item_counts(self) -> Counter[str]:
        """Each item's number of interactions."""
        met = self.link.stream(driver_sql(select(interactions.c.item_id).where(~is_pending)))
        return Counter(map(itemgetter(0), met))

    def item_files(self) -> str | None:
        """The digest of those last imported."""
        digest: str | None = self._query(select(state.c.item_files))[0][0]
        return digest

    def items(self, count: int, after: str) -> dict[str, Item]:
        """Those that are not deleted, in the order of their ids."""
        query = select(items).where(items.c.id > after, ~items.c.deleted).order_by(items.c.id).limit(count)
        return {row.id: _item_of(row) for row in self._query(query)}

    def item_states(self, since: int) -> list[ItemState]:
        """Of the items changed after that revision of the catalogue."""
        return list(map(ItemState._make, self._rows(_STATES, since)))

    def states_of(self, ids: Sequence[str]) -> list[ItemState]:
        return list(map(ItemState._make, self._rows(_STATES_OF, listed(ids))))

    def item_ids(self, revision: int) -> Iterator[tuple[str, bool]]:
        """All, with whether each is hidden, deleted, or was retagged after that revision of the store."""
        return self.link.stream(_IDS, (revision + 1) << RANDOM_BITS)

    def titles(self, ids: Sequence[str]) -> list[tuple[str, str | None]]:
        return self._rows(_TITLES, listed(ids))

    def tags(self, since: int) -> Iterator[tuple[str, list[str]]]:
        """Of the items retagged after that revision of the catalogue."""
        return ((id_, orjson.loads(text)) for id_, text in self.link.stream(_TAGS, since))

    def attributes(self, since: int) -> Iterator[tuple[str, dict[str, Attribute]]]:
        """Of the items changed after that revision of the catalogue."""
        return ((id_, orjson.loads(text)) for id_, text in self.link.stream(_ATTRIBUTES, since))

    def intent_names(self) -> list[IntentName]:
        return [IntentName._make([*row[:3], orjson.loads(row[3])]) for row in self._rows(_NAMES)]

    def count_retagged(self, revision: int, *, only_with_tags: bool = False) -> int:
        """How many items were added or retagged after that revision of the store."""
        later = items.c.tags_revision >= (revision + 1) << RANDOM_BITS
        return self._count(items, later, ~items.c.deleted, *[_HAS_TAGS] * only_with_tags)

    def frozen(self) -> AbstractContextManager[None]:
        """Within the block, every call sees the store at one revision."""
        return self.link.frozen()

    def snapshot(self, since: int | None = None) -> Snapshot:
        """A deleted item is in it only if it is in a history. `since` is the revision for its `later`."""
        with self.frozen():
            histories, later = list[History](), {}
            for _, history, rows in self._judged(self.link.stream(_BY_USER)):
                if since is not None and max(map(itemgetter(5), rows)) > since:
                    old, led = {row[1] for row in rows if row[5] <= since}, {row[1] for row in rows if row[6]}
                    later[len(histories)] = {item: item in led for item in history.items if item not in old}
                histories.append(history)
            met = set().union(*(history.items for history in histories))
            catalogue = self.link.stream(driver_sql(select(items.c.id, _TAGS_JSON, items.c.deleted)))
            tags = {id_: orjson.loads(text) for id_, text, deleted in catalogue if not deleted or id_ in met}
            return Snapshot(self.standing(), self.rule(), histories, tags, later)

    def _count(self, table: Any, *conditions: Any) -> int:
        return int(self._query(select(func.count()).select_from(table).where(*conditions))[0][0])

    def _judged(self, events: Iterable[Any]) -> Iterator[tuple[str, History, list[Any]]]:
        """Of rows of `_EVENTS`, sorted by user."""
        rule = self.rule() or FIVE_STARS
        for user, group in groupby(events, itemgetter(0)):
            rows = sorted(group, key=_WHEN)
            yield user, judge(map(_WHAT, rows), rule, self.type_weights), rows
