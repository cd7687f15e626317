"""The store as a SQLite file."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

from imcat.core.errors import BusyError
from imcat.core.store.backend import WRITE_TIMEOUT, Backend, Check

_SCRUB_TIMEOUT = 0.25
_IMPORT_CACHE_KIB = 32 << 10


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    # The driver would otherwise begin transactions late, or not for DDL.
    connection.isolation_level = None
    # NORMAL could lose acknowledged commits at a power cut.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")


@contextmanager
def _holding(path: str, name: str, wait: float | None, poll: float) -> Iterator[None]:
    """Across threads and processes. With filelock, each turn would take as long as a sync does."""
    descriptor, started = os.open(path, os.O_RDWR | os.O_CREAT, 0o644), time.monotonic()
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if wait is not None and time.monotonic() - started >= wait:
                raise BusyError(name)
            time.sleep(poll)
        yield
    finally:
        os.close(descriptor)


class Sqlite(Backend):
    begin_snapshot = "BEGIN"

    def __init__(self, path: Path) -> None:
        self.name, self.scratch, self._path = path.name, path.parent, path.resolve()
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": WRITE_TIMEOUT}, hide_parameters=True)
        event.listen(self.engine, "connect", _prepare)
        self._write_lock = f"{self._path}.lock"

    def set_up(self) -> None:
        with self._alone() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._alone() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def lock(self, name: str, wait: float | None) -> Iterator[Check]:
        with _holding(f"{self._path}.{name}.lock", name, wait, 0.05):
            yield lambda: None

    def stream(self, driver: Any, sql: str, parameters: tuple[object, ...]) -> Iterator[Any]:
        rows: Iterator[Any] = driver.execute(sql, parameters)
        return rows

    def expect_many_rows(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"PRAGMA cache_size = -{_IMPORT_CACHE_KIB}")

    def scrub(self) -> None:
        """Empty the write-ahead log, which holds old copies of pages, unless a long read is using it."""
        with self._alone() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _SCRUB_TIMEOUT:.0f}")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * WRITE_TIMEOUT:.0f}")

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        # SQLite before 3.51.3 can corrupt a WAL that one connection writes while another
        # checkpoints. Checkpoints run inside commits, so a lock around both rules that out.
        with _holding(self._write_lock, "write", WRITE_TIMEOUT, 0.001), self.engine.connect() as connection:
            yield connection
