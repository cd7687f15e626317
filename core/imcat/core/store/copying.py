"""All that the store holds, as rows that either database can take back."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

from sqlalchemy import JSON, Connection, Table, Text, cast, delete, select, update

from imcat.core.errors import InputError
from imcat.core.store.database import Database
from imcat.core.store.erasure import MARK, erased_among
from imcat.core.store.loading import IMPORT_LOCK
from imcat.core.store.reader import Reader
from imcat.core.store.schema import experiments, interactions, is_pending, metadata, state, users
from imcat.core.store.statements import chunks, driver_sql, execute_many, flattened, insert_rows

Batch = dict[str, list[Any]]
"""Some rows of a table, by column."""

TABLES = {
    name: table for name, table in metadata.tables.items() if name not in ("state", "users", "trainings")
}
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


def rows_of(reader: Reader, name: str) -> Iterator[Sequence[Any]]:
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
        for batch in batches("erasures"):
            execute_many(connection, MARK, list(zip(batch["digest"], batch["time"], strict=True)))
        connection.execute(delete(users))
        left_out = 0
        for name in TABLES.keys() - {"erasures"}:
            connection.execute(delete(table := TABLES[name]))
            erased = sum(_add(connection, table, batch, bool(now.erasures)) for batch in batches(name))
            left_out += erased * (table is interactions)
        # Only the live model comes along.
        connection.execute(update(experiments).where(experiments.c.ended.is_(None)).values(ended=time.time()))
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


def _add(connection: Connection, table: Table, batch: Batch, has_erasures: bool) -> int:
    """Returns how many rows were left out."""
    names = batch.get("user_id", [])
    if erased := erased_among(connection, set(names)) if has_erasures else {}:
        kept = [
            received > erased.get(name, 0) for name, received in zip(names, batch["received"], strict=True)
        ]
        batch = {name: list(compress(values, kept)) for name, values in batch.items()}
    insert_rows(connection, table, *flattened(batch))
    if table is interactions:
        ids = list(set(batch["user_id"]))
        insert_rows(connection, users, *flattened({"id": ids, "stamp": [secrets.randbits(63) for _ in ids]}))
    return len(names) - len(batch.get("user_id", []))
