"""All that differs between SQLite and PostgreSQL. On both, transactions are begun by hand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine

WRITE_TIMEOUT = 30.0

Check = Callable[[], None]
"""Raises if a lock has been lost, as it is when the server restarts."""


class Backend(ABC):
    engine: Engine
    name: str
    """For messages, so it holds no password."""
    scratch: Path
    """A folder on disk for temporary files."""
    begin_snapshot: str

    @abstractmethod
    def set_up(self) -> None:
        """Before migrating."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """In a transaction, which is the only one that writes."""

    @abstractmethod
    def lock(self, name: str, wait: float | None) -> AbstractContextManager[Check]:
        """Raises `BusyError` if another holds it for that many seconds. It is freed if its holder dies."""

    @abstractmethod
    def stream(self, driver: Any, sql: str, parameters: tuple[object, ...]) -> Iterator[Any]:
        """Rows, without holding them all. `driver` is the driver's own connection, in a snapshot."""

    @abstractmethod
    def expect_many_rows(self, connection: Connection) -> None:
        """This transaction is one of many that add a great deal."""

    @abstractmethod
    def scrub(self) -> None:
        """Get rid of old copies of deleted rows, as far as can be done quickly."""
