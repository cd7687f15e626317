"""Writing to the store. Everything that one `Writer` does is committed together, or not at all."""

import json
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, func, select, update
from sqlalchemy.dialects.sqlite import insert

from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.store.database import Database, driver_sql
from imcat.core.store.erasure import erase, unerased
from imcat.core.store.reader import item_of
from imcat.core.store.schema import RANDOM_BITS, interactions, items, state, users

T = TypeVar("T")
Edit = Callable[[Item | None], Item]
"""From an item as it is stored, if it is, to what it becomes."""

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


def _differ(old: dict[str, object], new: dict[str, object]) -> bool:
    """As JSON, since to Python true equals 1."""
    return json.dumps({name: old[name] for name in new}, sort_keys=True) != json.dumps(new, sort_keys=True)


class Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        row = connection.execute(select(state)).one()
        self._revision: int = row.revision
        self._first_revision = self._revision
        self._catalogue_revision: int = row.catalogue_revision
        self._erasures: int = row.erasures
        self._first_erasures = self._erasures
        self.left_out = 0
        """How many of the duplicates were interactions that had been erased."""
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

    def add_interactions(self, rows: Iterable[Interaction], *, live: bool = False) -> Written:
        """They are `live` if they are happening now, and not if they come from a file."""
        received = time.time()
        accepted = total = 0
        for given in _chunks(rows):
            chunk = unerased(self._connection, given, live=live) if self._erasures else given
            total += len(given)
            self.left_out += len(given) - len(chunk)
            if not chunk:
                continue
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
        return Written(accepted, total - accepted)

    def note_item_files(self, digest: str) -> bool:
        """Returns whether they differ from those imported last."""
        changed = update(state).where(state.c.item_files.is_distinct_from(digest)).values(item_files=digest)
        return bool(self._connection.execute(changed).rowcount)

    def erase(self, user: str) -> None:
        erase(self._connection, user)
        self._erasures += 1
        self._revision += 1

    def edit_items(self, edits: Sequence[tuple[str, Edit]]) -> Written:
        """In order. If one of at most 10,000 edits fails, nothing has been written."""
        accepted = 0
        for chunk in _chunks(edits):
            revision = (self._revision + 1) << RANDOM_BITS | secrets.randbits(RANDOM_BITS)
            found = self._connection.execute(select(items).where(items.c.id.in_([id_ for id_, _ in chunk])))
            rows, changed = {row.id: row._asdict() for row in found}, {}
            for id_, edit in chunk:
                old = rows.get(id_)
                item = edit(None if old is None else item_of(old))
                new = vars(item) | {"id": id_, "tags": sorted(item.tags)}
                if old is None or _differ(old, new):
                    retagged = old is None or (old["tags"], old["deleted"]) != (new["tags"], new["deleted"])
                    new["tags_revision"] = old["tags_revision"] if old and not retagged else revision
                    rows[id_] = changed[id_] = new | {"revision": revision}
                    accepted += 1
            if changed:
                self._revision += 1
                self._catalogue_revision = revision
                self._connection.execute(_PUT_ITEM, list(changed.values()))
        return Written(accepted, len(edits) - accepted)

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
