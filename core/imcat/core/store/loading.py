"""Storing many interactions at once, without holding up other writes.

They go in by many short transactions, under a range of revisions that readers pass over. One last transaction
reveals them all. What a killed import leaves is never seen, and the next one deletes it.
"""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, delete, select, tuple_, update

from imcat.core.errors import StoreError
from imcat.core.interactions import Interaction, identities
from imcat.core.store.backend import Check
from imcat.core.store.database import Database
from imcat.core.store.erasure import erased_among, unerased
from imcat.core.store.schema import interactions, is_pending, is_pending_user, state, users
from imcat.core.store.statements import flattened, insert_rows

IMPORT_LOCK = "import"
_SECONDS_LOCKED = 0.25
_FEWEST_ROWS, _MOST_ROWS = 1000, 100_000
_ROWS_SWEPT = 10_000
# A writer that waits looks every millisecond.
_PAUSE = 0.005


class Load:
    def __init__(self, database: Database, rows: int, check_turn: Check) -> None:
        self.check_turn = check_turn
        """To be called in each of its transactions, since the next import would delete its rows."""
        self._database, self._received, self._rows_at_once = database, time.time(), 10 * _FEWEST_ROWS
        self.accepted = self.left_out = 0
        with database.transaction() as connection:
            check_turn()
            now = connection.execute(select(state)).one()
            self._first: int = now.revision + 1
            connection.execute(update(state).values(pending_from=self._first, pending_to=now.revision + rows))

    def add(self, table: Any) -> Iterator[int]:
        """Arrow rows of `Interaction`'s fields and `row`, sorted by user. Yields the size of each step."""
        while len(table):
            part, table = table[: self._rows_at_once], table[self._rows_at_once :]
            seconds = self._store(part)
            pace = min(_SECONDS_LOCKED / seconds * len(part), 2 * self._rows_at_once, _MOST_ROWS)
            self._rows_at_once = max(int(pace), _FEWEST_ROWS)
            yield len(part)

    def _store(self, part: Any) -> float:
        """Returns how long it held the database."""
        names, records = pc.unique(part["user"]).to_pylist(), self._records(part)
        draw = random.Random().getrandbits
        with self._database.transaction() as connection:
            started = time.monotonic()
            self.check_turn()
            self._database.backend.expect_many_rows(connection)
            if connection.scalar(select(state.c.erasures)) and (erased := erased_among(connection, names)):
                part = self._without_erased(connection, part, list(erased))
                names, records = pc.unique(part["user"]).to_pylist(), self._records(part)
            self.accepted += insert_rows(connection, interactions, *records)
            stamps = list(chain.from_iterable((name, draw(63), self._first) for name in names))
            insert_rows(connection, users, ("id", "stamp", "import_from"), stamps)
        seconds = time.monotonic() - started
        time.sleep(_PAUSE)
        return seconds

    def _records(self, part: Any) -> tuple[tuple[str, ...], list[Any]]:
        user, item, type_, value, time_, id_ = map(_values, part.columns[:-1])
        columns = {
            "user_id": user,
            "identity": identities(item, type_, value, time_, id_),
            "item_id": item,
            "type": type_,
            "received": [self._received] * len(part),
            "revision": (part["row"].to_numpy() + self._first).tolist(),
        }
        return flattened(columns | {"value": value, "time": time_, "id": id_})

    def _without_erased(self, connection: Connection, part: Any, erased: list[str]) -> Any:
        theirs = pc.is_in(part["user"], pa.array(erased))
        suspects = part.filter(theirs)
        rows = list(map(Interaction, *map(_values, suspects.columns[:-1])))
        kept = set(unerased(connection, rows, live=False))
        suspects = suspects.filter([row in kept for row in rows])
        self.left_out += len(rows) - len(suspects)
        return pa.concat_tables([part.filter(pc.invert(theirs)), suspects])


def _values(column: Any) -> list[Any]:
    if column.null_count == len(column):
        return [None] * len(column)
    values: list[Any] = column.to_pylist() if column.null_count else column.to_numpy().tolist()
    return values


@contextmanager
def loading(database: Database, rows: int) -> Iterator[Load]:
    """One at a time. Unless the block reveals them with a `Writer`, its rows are deleted again."""
    with database.lock(IMPORT_LOCK) as check_turn:
        _sweep(database, check_turn)
        try:
            yield Load(database, rows, check_turn)
        # Ctrl-C should stop it at once.
        except Exception:
            with suppress(StoreError):
                _sweep(database, check_turn)
            raise
        _sweep(database, check_turn)


def _sweep(database: Database, check_turn: Check) -> None:
    with database.connect() as connection:
        if not connection.scalar(select(state.c.pending_from)):
            return
    for table, unwanted in ((interactions, is_pending), (users, is_pending_user)):
        key, start = tuple_(*table.primary_key), list[Any]()
        while True:
            with database.connect() as connection:
                keys = (
                    select(*table.primary_key)
                    .where(unwanted, *start)
                    .order_by(*table.primary_key)
                    .limit(_ROWS_SWEPT)
                )
                if not (found := connection.execute(keys).all()):
                    break
            with database.transaction() as connection:
                check_turn()
                connection.execute(
                    delete(table).where(unwanted, key >= tuple(found[0]), key <= tuple(found[-1]))
                )
            start = [key > tuple(found[-1])]
    with database.transaction() as connection:
        check_turn()
        connection.execute(update(state).values(pending_from=0, pending_to=0))
