"""One connection for reading, which is made again if it breaks."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Executable

from imcat.core.errors import StoreError
from imcat.core.store.database import Database
from imcat.core.store.statements import Sql


class Link:
    """For one thread at a time."""

    def __init__(self, database: Database) -> None:
        self._database, self._dialect = database, database.backend.engine.dialect.name
        self._connection: Connection | None = None
        self._driver: Any = None
        self._is_frozen = False
        self._failure, self._paused_until = "", 0.0

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def rows(self, sql: Sql, *parameters: object) -> list[Any]:
        text = sql[self._dialect]
        rows: list[Any] = self._attempt(lambda _: self._driver.execute(text, parameters).fetchall())
        return rows

    def query(self, statement: Executable) -> Sequence[Any]:
        return self._attempt(lambda connection: connection.execute(statement).all())

    def stream(self, sql: Sql, *parameters: object) -> Generator[Any, None, None]:
        """As the driver gives them, and without holding them all."""
        with self.frozen():
            try:
                yield from self._database.backend.stream(self._driver, sql[self._dialect], parameters)
            except self._database.errors as error:
                raise self._database.failure(error) from error

    @contextmanager
    def frozen(self) -> Iterator[None]:
        if self._is_frozen:
            yield
            return
        self._attempt(lambda _: self._driver.execute(self._database.backend.begin_snapshot))
        self._is_frozen = True
        try:
            yield
        finally:
            self._is_frozen = False
            with suppress(*self._database.errors):
                self._driver.rollback()

    def _attempt[T](self, call: Callable[[Connection], T]) -> T:
        if self._connection:
            try:
                return call(self._connection)
            except self._database.errors as error:
                if self._is_frozen:
                    raise self._database.failure(error) from error
                self._connection.invalidate()
                self._connection.close()
                self._connection = None
        if (started := time.monotonic()) < self._paused_until:
            raise StoreError(self._failure)
        try:
            self._connection = self._database.backend.engine.connect()
            self._driver = self._connection.connection.driver_connection
            return call(self._connection)
        except self._database.errors as error:
            # A worker is held up while it connects, so it spends at most a fifth of its time on that.
            self._paused_until = started + 5 * (time.monotonic() - started)
            self._failure = str(self._database.failure(error))
            raise StoreError(self._failure) from error
