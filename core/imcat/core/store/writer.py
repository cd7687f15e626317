"""Writing to the store. Everything that one `Writer` does is committed together, or not at all."""

import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

from sqlalchemy import Connection, bindparam, case, delete, func, null, select, update
from sqlalchemy.dialects.sqlite import insert

from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.interactions import Interaction, RatingRule, identities
from imcat.core.store.database import Database, driver_sql
from imcat.core.store.erasure import erase, unerased
from imcat.core.store.reader import each_item
from imcat.core.store.schema import RANDOM_BITS, interactions, is_pending, items, state, users

Edit = Callable[[Item | None], Item]
"""From an item as it is stored, if it is, to what it becomes."""

_ADD_INTERACTION = driver_sql(insert(interactions).on_conflict_do_nothing())
_DROP_PENDING, _DROP_PENDING_ID = (
    driver_sql(
        delete(interactions).where(is_pending, *(interactions.c[name] == bindparam(name) for name in key))
    )
    for key in (("user_id", "identity"), ("id",))
)
_STAMP_USER = driver_sql(
    insert(users).on_conflict_do_update(
        ["id"], set_={"stamp": insert(users).excluded.stamp, "import_from": null()}
    )
)
_NEW = insert(items).excluded
_IS_RETAGGED = (items.c.tags != _NEW.tags) | (items.c.deleted != _NEW.deleted)
_PUT_ITEM = driver_sql(
    insert(items).on_conflict_do_update(
        ["id"],
        set_={column.name: column for column in _NEW if column.name != "id"}
        | {"tags_revision": case((_IS_RETAGGED, _NEW.tags_revision), else_=items.c.tags_revision)},
    )
)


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
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        row = connection.execute(select(state)).one()
        self._revision: int = max(row.revision, row.pending_to)
        self._is_importing = bool(row.pending_from)
        self._first_revision = self._revision
        self._catalogue_revision: int = row.catalogue_revision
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
        rows = unerased(self._connection, list(given), live=True) if self._erasures else given
        if not rows:
            return Written(0, len(given))
        received, digests = time.time(), identities(*list(zip(*rows, strict=True))[1:-1])
        # Each row has its own revision, which orders those that share a time.
        records = [
            (row.user, identity, *row[1:], received, revision)
            for revision, (row, identity) in enumerate(zip(rows, digests, strict=True), self._revision + 1)
        ]
        if self._is_importing:
            # That import may never be revealed, so its copy of an interaction must not stand in for this one.
            self._connection.exec_driver_sql(_DROP_PENDING, [record[:2] for record in records])
            if ids := [(row.id,) for row in rows if row.id]:
                self._connection.exec_driver_sql(_DROP_PENDING_ID, ids)
        if added := self._connection.exec_driver_sql(_ADD_INTERACTION, records).rowcount:
            self._revision += len(rows)
            stamps = [(user, secrets.randbits(63), None) for user in {row.user for row in rows}]
            self._connection.exec_driver_sql(_STAMP_USER, stamps)
        return Written(added, len(given) - added)

    def reveal_import(self, *, is_new: bool) -> None:
        stamp = {"import_stamp": secrets.randbits(62)} if is_new else {}
        self._connection.execute(update(state).values(pending_from=0, pending_to=0, **stamp))
        self._revision += is_new

    def note_item_files(self, digest: str) -> None:
        self._connection.execute(update(state).values(item_files=digest))

    def erase(self, user: str) -> None:
        erase(self._connection, user)
        self._erasures += 1
        self._revision += 1

    def edit_items(self, edits: Sequence[tuple[str, Edit]]) -> Written:
        """In order. If one fails, nothing has been written."""
        current, rows = dict(each_item(self._connection, {id_ for id_, _ in edits})), []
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
            self._revision += 1
            self._catalogue_revision = revision = self._revision << RANDOM_BITS | secrets.randbits(
                RANDOM_BITS
            )
            records = [(*row[:4], revision, *row[4:], revision) for row in rows]
            self._connection.exec_driver_sql(_PUT_ITEM, records)

    def _save_state(self) -> None:
        if self._revision == self._first_revision:
            return
        values = {
            "revision": self._revision,
            "catalogue_revision": self._catalogue_revision,
            "erasures": self._erasures,
            "rating_scale": self.rule and self.rule.scale,
            "liked_from": self.rule and self.rule.liked_from,
        }
        self._connection.execute(update(state), values)


@contextmanager
def writing(database: Database, *, dry_run: bool = False) -> Iterator[Writer]:
    """Open a `Writer`. A dry run does all the same work, then takes it back."""
    with database.transaction() as connection:
        writer = Writer(connection)
        yield writer
        writer._save_state()
        if dry_run:
            connection.rollback()
    if writer._erasures != writer._first_erasures:
        database.scrub()
