"""All that the store holds, as rows that either database can take back."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from sqlalchemy import JSON, Connection, Text, cast, delete, select, update

from imcat.core.errors import InputError
from imcat.core.store.database import Database
from imcat.core.store.erasure import MARK, erased_among
from imcat.core.store.loading import IMPORT_LOCK
from imcat.core.store.reader import Reader
from imcat.core.store.schema import erasures, interactions, is_pending, items, state, users
from imcat.core.store.statements import chunks, driver_sql, execute_many, insert_rows

Batch = dict[str, list[Any]]
"""Some rows of a table, by column."""

TABLES = {table.name: table for table in (erasures, items, interactions)}
_STATE = (
    "revision",
    "catalogue_revision",
    "rating_scale",
    "liked_from",
    "erasures",
    "item_files",
    "accepted",
)


def state_of(reader: Reader) -> dict[str, Any]:
    return dict(reader.link.query(select(*state.c[_STATE]))[0]._mapping)


def rows_of(reader: Reader, name: str) -> Iterator[list[Any]]:
    """Some at a time, with JSON as text."""
    table = TABLES[name]
    query = select(*(cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c))
    return chunks(
        reader.link.stream(driver_sql(query.where(~is_pending) if table is interactions else query))
    )


def replace_all(
    database: Database, saved: dict[str, Any], batches: Callable[[str], Iterable[Batch]], *, overwrite: bool
) -> int:
    """In one transaction, so readers see the old store until they see the new.

    Erasures that were made since stay in force. Returns how many interactions they left out.
    """
    with database.lock(IMPORT_LOCK), database.transaction() as connection:
        now = connection.execute(select(state)).one()
        if now.revision and not overwrite:
            raise InputError(f"the database {database.name} is not empty; --replace discards what it holds")
        database.backend.expect_many_rows(connection)
        for table in (interactions, users, items):
            connection.execute(delete(table))
        for batch in batches("erasures"):
            execute_many(connection, MARK, list(zip(batch["digest"], batch["time"], strict=True)))
        for batch in batches("items"):
            insert_rows(connection, items, tuple(batch), _flat(zip(*batch.values(), strict=True)))
        left_out = sum(_add(connection, batch, bool(now.erasures)) for batch in batches("interactions"))
        # A revision must never stand for two states of the store.
        fresh = {
            "revision": max(saved["revision"] + bool(left_out), now.revision + 1),
            "erasures": max(saved["erasures"] + bool(left_out), now.erasures),
            "epoch": secrets.randbits(63),
            "pending_from": 0,
            "pending_to": 0,
        }
        connection.execute(update(state).values({name: saved[name] for name in _STATE} | fresh))
    return left_out


def _add(connection: Connection, batch: Batch, has_erasures: bool) -> int:
    names = batch["user_id"]
    erased = erased_among(connection, set(names)) if has_erasures else {}
    kept = [
        row
        for name, received, row in zip(
            names, batch["received"], zip(*batch.values(), strict=True), strict=True
        )
        if name not in erased or received > erased[name]
    ]
    insert_rows(connection, interactions, tuple(batch), _flat(kept))
    place = list(batch).index("user_id")
    stamps = ((name, secrets.randbits(63)) for name in dict.fromkeys(row[place] for row in kept))
    insert_rows(connection, users, ("id", "stamp"), _flat(stamps))
    return len(names) - len(kept)


def _flat(rows: Iterable[tuple[Any, ...]]) -> list[Any]:
    return list(chain.from_iterable(rows))
