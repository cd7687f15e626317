"""Connections, write transactions and migrations."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock, Timeout
from sqlalchemy import URL, ClauseElement, Connection, create_engine, event, make_url
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from imcat.core.errors import InputError, StoreError
from imcat.core.settings import Settings

T = TypeVar("T")

WRITE_TIMEOUT = 30.0
_CHUNK = 10_000
_SCRUB_TIMEOUT = 0.25


def driver_sql(statement: ClauseElement) -> str:
    """Compile once for the driver itself, where SQLAlchemy's cost per call would exceed the query's."""
    return str(statement.compile(dialect=sqlite.dialect()))


def chunks(rows: Iterable[T]) -> Iterator[list[T]]:
    """Few enough for one statement."""
    rows = iter(rows)
    while chunk := list(islice(rows, _CHUNK)):
        yield chunk


def _path(settings: Settings) -> Path:
    if settings.database_url is None:
        return settings.home / "imcat.db"
    wrong = InputError("IMCAT_DATABASE_URL must name a SQLite file, as in sqlite:///data/imcat.db")
    try:
        url = make_url(settings.database_url.get_secret_value())
    except ArgumentError:
        raise wrong from None
    if url.drivername != "sqlite" or not url.database or url.database == ":memory:":
        raise wrong
    return Path(url.database)


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    # Transactions are begun by hand; the driver would otherwise begin them late, or not for DDL.
    connection.isolation_level = None
    # NORMAL could lose acknowledged commits at a power cut.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")


class Database:
    """A SQLite file, created or brought up to date on opening."""

    def __init__(self, settings: Settings) -> None:
        self.path = _path(settings)
        self.type_weights = settings.type_weights
        self.path.parent.mkdir(parents=True, exist_ok=True)
        url = URL.create("sqlite", database=str(self.path))
        self.engine = create_engine(url, connect_args={"timeout": WRITE_TIMEOUT})
        event.listen(self.engine, "connect", _prepare)
        # SQLite before 3.51.3 can corrupt a WAL that one connection writes while another
        # checkpoints. Checkpoints run inside commits, so a lock around both rules that out.
        self._write_lock = FileLock(f"{self.path.resolve()}.lock")
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise StoreError(f"the database {self.path.name} failed: {error.orig}") from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """The one write transaction across all processes. It is durable when the block ends."""
        with self._locked(), self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def scrub(self) -> None:
        """Empty the write-ahead log, which holds old copies of pages, unless a long read is using it."""
        with self._locked(), self.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _SCRUB_TIMEOUT:.0f}")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * WRITE_TIMEOUT:.0f}")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            lock = self._write_lock.acquire(timeout=WRITE_TIMEOUT, poll_interval=0.001)
        except Timeout:
            raise StoreError(f"another write has held the database for {WRITE_TIMEOUT:g} s") from None
        with lock:
            yield

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "imcat.core.store:migrations")
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        with self.connect() as connection:
            current = MigrationContext.configure(connection).get_current_revision()
        if current == known[0]:
            return
        if current is not None and current not in known:
            raise StoreError(
                f"{self.path} has format {current}, from a newer imcat; this one reads {known[0]}"
            )
        with self._locked(), self.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.transaction() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
