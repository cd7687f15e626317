"""Writing to the store. Everything that one `Writer` does is committed together, or not at all."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, func, select, update
from sqlalchemy.dialects.sqlite import insert

from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.store.database import Database, driver_sql
from imcat.core.store.schema import interactions, items, state, users

T = TypeVar("T")

_CHUNK = 10_000
_ADD_INTERACTION = driver_sql(insert(interactions).on_conflict_do_nothing())
_STAMP_USER = driver_sql(
    insert(users).on_conflict_do_update(["id"], set_={"stamp": insert(users).excluded.stamp})
)
_PUT_ITEM = insert(items).on_conflict_do_update(
    ["id"], set_={column.name: column for column in insert(items).excluded if column.name != "id"}
)


class Written(NamedTuple):
    """How many rows changed the store, and how many it already held."""

    accepted: int
    duplicates: int


def _chunks(rows: Iterable[T]) -> Iterator[list[T]]:
    rows = iter(rows)
    while chunk := list(islice(rows, _CHUNK)):
        yield chunk


class Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        row = connection.execute(select(state)).one()
        self._revision: int = row.revision
        self._first_revision = self._revision
        self._catalogue_revision: int = row.catalogue_revision
        self.rule = None if row.rating_scale is None else RatingRule(row.rating_scale, row.liked_from)

    def set_rule(self, rule: RatingRule) -> None:
        """Ratings are stored as given, so a new rule applies to the old ones too."""
        if rule == self.rule:
            return
        ratings = select(func.max(interactions.c.value)).where(interactions.c.type == "rating")
        highest = self._connection.scalar(ratings) if self.rule else None
        if highest is not None and highest > rule.scale:
            raise InputError(f"the store holds a rating of {highest:g}, above a scale of {rule.scale:g}")
        self.rule = rule
        self._revision += 1

    def add_interactions(self, rows: Iterable[Interaction]) -> Written:
        received = time.time()
        accepted = total = 0
        for chunk in _chunks(rows):
            # Each row has its own revision, which orders those that share a time.
            records = [
                (row.user, row.identity(), *row[1:], received, revision)
                for revision, row in enumerate(chunk, self._revision + 1)
            ]
            if added := self._connection.exec_driver_sql(_ADD_INTERACTION, records).rowcount:
                self._revision += len(chunk)
                stamps = [(user, secrets.randbits(63)) for user in {row.user for row in chunk}]
                self._connection.exec_driver_sql(_STAMP_USER, stamps)
            accepted += added
            total += len(chunk)
        return Written(accepted, total - accepted)

    def merge_items(self, catalogue: Mapping[str, Item]) -> Written:
        accepted = 0
        for ids in _chunks(catalogue):
            rows = self._connection.execute(select(items).where(items.c.id.in_(ids)))
            stored = {row.id: Item(row.title, set(row.tags), row.attributes) for row in rows}
            changed = []
            for id_ in ids:
                item = stored.get(id_, Item())
                if item.merge(catalogue[id_]) or id_ not in stored:
                    changed.append(vars(item) | {"id": id_, "tags": sorted(item.tags)})
            if changed:
                self._revision += 1
                self._catalogue_revision = self._revision
                self._connection.execute(_PUT_ITEM, [row | {"revision": self._revision} for row in changed])
            accepted += len(changed)
        return Written(accepted, len(catalogue) - accepted)

    def _save_state(self) -> None:
        if self._revision == self._first_revision:
            return
        values = {
            "revision": self._revision,
            "catalogue_revision": self._catalogue_revision,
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
