"""Writing to the store. Everything that one `Writer` does is committed together, or not at all."""

import json
import secrets
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Text, bindparam, case, cast, delete, func, select, update

from imcat.core.catalogue import Item
from imcat.core.errors import InputError, StoreError
from imcat.core.interactions import FIVE_STARS, Interaction, RatingRule, identities
from imcat.core.store.counting import add_credits
from imcat.core.store.database import Database
from imcat.core.store.erasure import erase, unerased
from imcat.core.store.reader import IntentName, each_item
from imcat.core.store.schema import RANDOM_BITS, intent_names, interactions, is_pending, items, state, users
from imcat.core.store.statements import (
    Insert,
    among,
    driver_sql,
    execute_many,
    flattened,
    insert_rows,
    listed,
)

Edit = Callable[[Item | None], Item]
"""From an item as it is stored, if it is, to what it becomes."""

_STATE = driver_sql(select(state))
_SAVED = ("revision", "catalogue_revision", "rating_scale", "liked_from", "erasures", "accepted")
_SAVE_STATE = driver_sql(update(state).ordered_values(*((name, bindparam(f"new_{name}")) for name in _SAVED)))
_ADDED = driver_sql(
    select(interactions.c.revision).where(
        among(interactions.c.user_id), interactions.c.revision > bindparam("since")
    )
)
_DROP_PENDING, _DROP_PENDING_ID = (
    driver_sql(
        delete(interactions).where(is_pending, *(interactions.c[name] == bindparam(name) for name in key))
    )
    for key in (("user_id", "identity"), ("id",))
)


def _put_item(insert: Insert) -> Any:
    new = insert(items).excluded
    is_retagged = (cast(items.c.tags, Text) != cast(new.tags, Text)) | (items.c.deleted != new.deleted)
    return insert(items).on_conflict_do_update(
        index_elements=["id"],
        set_={column.name: column for column in new if column.name != "id"}
        | {"tags_revision": case((is_retagged, new.tags_revision), else_=items.c.tags_revision)},
    )


PUT_ITEM = driver_sql(_put_item)


class ItemRow(NamedTuple):
    """An item as it is stored. These are equal only if the items are, though to Python true equals 1."""

    id: str
    title: str | None
    tags: str
    attributes: str
    hidden: bool
    deleted: bool

    @classmethod
    def of(cls, id_: str, item: Item) -> Self:
        attributes = json.dumps(item.attributes, sort_keys=True)
        return cls(id_, item.title, json.dumps(sorted(item.tags)), attributes, item.hidden, item.deleted)


def edited(id_: str, stored: Item | None, edit: Edit) -> tuple[Item, ItemRow | None]:
    """What the item becomes, and its row if that is a change. An edit may alter `stored` itself."""
    old = stored and ItemRow.of(id_, stored)
    new = ItemRow.of(id_, item := edit(stored))
    return item, None if new == old else new


class Written(NamedTuple):
    """How many rows changed the store, and how many it already held."""

    accepted: int
    duplicates: int


class Writer:
    def __init__(self, connection: Connection, type_weights: Mapping[str, float]) -> None:
        self._connection, self._type_weights = connection, type_weights
        row = connection.exec_driver_sql(_STATE[connection.dialect.name]).one()
        self._revision: int = max(row.revision, row.pending_to)
        self._is_importing = bool(row.pending_from)
        self._first_revision = self._revision
        self._catalogue_revision: int = row.catalogue_revision
        self._accepted: int = row.accepted
        self._secret: str = row.secret
        self._erasures: int = row.erasures
        self._first_erasures = self._erasures
        self.rule = None if row.rating_scale is None else RatingRule(row.rating_scale, row.liked_from)

    def set_rule(self, rule: RatingRule) -> None:
        """Ratings are stored as given, so a new rule applies to the old ones too."""
        if rule == self.rule:
            return
        ratings = select(func.max(interactions.c.value)).where(interactions.c.type == "rating", ~is_pending)
        highest = self._connection.scalar(ratings) if self.rule and rule.scale < self.rule.scale else None
        if highest is not None and highest > rule.scale:
            raise InputError(f"the store holds a rating of {highest:g}, above a scale of {rule.scale:g}")
        self.rule = rule
        self._revision += 1

    def add_interactions(self, given: Sequence[Interaction]) -> Written:
        """That are happening now. Files go through `imcat.core.store.loading`."""
        return self.add_batches([given])[0]

    def add_batches(self, batches: Sequence[Sequence[Interaction]]) -> list[Written]:
        """As if one after another."""
        kept = batches
        if self._erasures:
            allowed = set(unerased(self._connection, list(chain.from_iterable(batches)), live=True))
            kept = [[row for row in batch if row in allowed] for batch in batches]
        start, rows = self._revision, list(chain.from_iterable(kept))
        added, counts = self._insert(rows) if rows else 0, list(map(len, kept))
        add_credits(self._connection, rows, self._secret, self.rule or FIVE_STARS, self._type_weights)
        if len(batches) == 1 or not added:
            counts = [added] * len(batches)
        elif added < len(rows):
            users = listed([row.user for row in rows])
            stored = sorted(
                self._connection.exec_driver_sql(
                    _ADDED[self._connection.dialect.name], (users, start)
                ).scalars()
            )
            ends = [bisect_right(stored, end) for end in accumulate(counts, initial=start)]
            counts = [end - first for first, end in pairwise(ends)]
        return [Written(count, len(batch) - count) for count, batch in zip(counts, batches, strict=True)]

    def _insert(self, rows: list[Interaction]) -> int:
        user, item, type_, value, time_, id_, request = zip(*rows, strict=True)
        digests = identities(item, type_, value, time_, id_)
        if self._is_importing:
            # That import may never be revealed, so its copy of an interaction must not stand in for this one.
            execute_many(self._connection, _DROP_PENDING, list(zip(user, digests, strict=True)))
            execute_many(self._connection, _DROP_PENDING_ID, list(zip(filter(None, id_))))
        columns = {
            "user_id": user,
            "identity": digests,
            "item_id": item,
            "type": type_,
            "received": [time.time()] * len(rows),
            # Each row has its own, which orders those that share a time.
            "revision": range(self._revision + 1, self._revision + 1 + len(rows)),
            "value": value,
            "time": time_,
            "id": id_,
            "request": request,
        }
        if added := insert_rows(self._connection, interactions, *flattened(columns)):
            self._revision += len(rows)
            self._accepted += added
            names = list(set(user))
            stamps = {"id": names, "stamp": [secrets.randbits(63) for _ in names]}
            insert_rows(self._connection, users, *flattened(stamps), replacing=("stamp", "import_from"))
        return added

    def reveal_import(self, accepted: int) -> None:
        stamp = {"import_stamp": secrets.randbits(62)} if accepted else {}
        self._connection.execute(update(state).values(pending_from=0, pending_to=0, **stamp))
        self._revision += accepted > 0
        self._accepted += accepted

    def note_item_files(self, digest: str) -> None:
        self._connection.execute(update(state).values(item_files=digest))

    def erase(self, user: str) -> None:
        erase(self._connection, user)
        self._erasures += 1
        self._revision += 1

    def edit_items(self, edits: Sequence[tuple[str, Edit]]) -> Written:
        """In order. If one fails, nothing has been written."""
        current, rows = dict(each_item(self._connection.execute, {id_ for id_, _ in edits})), []
        for id_, edit in edits:
            current[id_], row = edited(id_, current[id_], edit)
            rows += [row] if row else []
        self.put_items(rows)
        return Written(len(rows), len(edits) - len(rows))

    def items_changed(self, since: int) -> set[str]:
        """After that revision of the catalogue."""
        return set(self._connection.scalars(select(items.c.id).where(items.c.revision > since)))

    def put_items(self, rows: Sequence[ItemRow]) -> None:
        if rows:
            revision = self._change_catalogue()
            records = [(*row[:4], revision, *row[4:], revision) for row in rows]
            execute_many(self._connection, PUT_ITEM, records)

    def name_intent(
        self, intent: int, name: str | None, tags: list[str], is_replaced: Callable[[IntentName], bool]
    ) -> None:
        stored = map(IntentName._make, self._connection.execute(select(intent_names)))
        replaced = [old.id for old in stored if is_replaced(old)]
        self._connection.execute(delete(intent_names).where(intent_names.c.id.in_(replaced)))
        revision = self._change_catalogue()
        if name:
            self._connection.execute(intent_names.insert().values(IntentName(revision, name, intent, tags)))

    def _change_catalogue(self) -> int:
        self._revision += 1
        self._catalogue_revision = self._revision << RANDOM_BITS | secrets.randbits(RANDOM_BITS)
        return self._catalogue_revision

    def _save_state(self) -> None:
        if self._revision == self._first_revision:
            return
        rule = (self.rule.scale, self.rule.liked_from) if self.rule else (None, None)
        values = self._revision, self._catalogue_revision, *rule, self._erasures, self._accepted
        self._connection.exec_driver_sql(_SAVE_STATE[self._connection.dialect.name], values)


@contextmanager
def writing(database: Database, *, dry_run: bool = False) -> Iterator[Writer]:
    """Open a `Writer`. A dry run does all the same work, then takes it back."""
    with database.transaction() as connection:
        writer = Writer(connection, database.type_weights)
        yield writer
        writer._save_state()
        if dry_run:
            connection.rollback()
    if writer._erasures != writer._first_erasures:
        # The writes are durable by now, so their senders must not be told otherwise.
        with suppress(StoreError):
            database.scrub()
