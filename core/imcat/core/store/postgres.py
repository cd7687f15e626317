"""The store in PostgreSQL.

Writers take turns under one advisory lock, so revisions rise in commit order, as sequences do not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from imcat.core.errors import BusyError, InputError
from imcat.core.store.backend import WRITE_TIMEOUT, Backend, Check

# A host that vanishes must not keep its locks, or a worker waiting, for the system's usual two hours.
_CLIENT = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "application_name": "imcat",
}
_SESSION = """
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 4;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_LOCK_NOT_AVAILABLE = "55P03"
_ROWS_FETCHED = 10_000
_cursors = count()


def _prepare(connection: Any, _record: object) -> None:
    connection.execute(_SESSION)


def _take(connection: Connection, before: str, function: str, name: str, wait: float | None) -> None:
    key = f"hashtextextended('imcat {name} ' || current_schema(), 0)"
    timeout = 0 if wait is None else max(1, round(1000 * wait))
    try:
        connection.exec_driver_sql(f"{before} SET LOCAL lock_timeout = {timeout}; SELECT {function}({key})")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            raise BusyError(name) from None
        raise


class Postgres(Backend):
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: URL, scratch: Path) -> None:
        if not find_spec("psycopg"):
            raise InputError("PostgreSQL needs the extra `postgres`: pip install '.[postgres]'")
        self.name, self.scratch = f"{url.database or url.username} (PostgreSQL)", scratch
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**_CLIENT, **url.query}),
            isolation_level="AUTOCOMMIT",
            paramstyle="format",
            client_encoding="utf8",
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _prepare)

    def set_up(self) -> None:
        with self.engine.connect() as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise InputError(f"the database {self.name} has the encoding {encoding}; imcat needs UTF8")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # A stricter level would fix the transaction's view before its turn came.
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED;"
        with self.engine.connect() as connection:
            _take(connection, begin, "pg_advisory_xact_lock", "write", WRITE_TIMEOUT)
            yield connection

    @contextmanager
    def lock(self, name: str, wait: float | None) -> Iterator[Check]:
        def check() -> None:
            connection.exec_driver_sql("SELECT 1")

        with self.engine.connect() as connection:
            # The lock lasts as long as the connection, so that must not go back to the pool.
            connection.detach()
            _take(connection, "", "pg_advisory_lock", name, wait)
            yield check

    def stream(self, driver: Any, sql: str, parameters: tuple[object, ...]) -> Iterator[Any]:
        with driver.cursor(f"rows{next(_cursors)}") as cursor:
            cursor.execute(sql, parameters)
            while rows := cursor.fetchmany(_ROWS_FETCHED):
                yield from rows

    def expect_many_rows(self, connection: Connection) -> None:
        """The server's own cache serves."""

    def scrub(self) -> None:
        """Only the server's vacuum can."""
