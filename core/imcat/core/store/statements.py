"""Statements that run on both databases."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ClauseElement, Connection
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")

Sql = Mapping[str, str]
"""By the name of the dialect. Parameters are positional."""
Insert = Callable[[Any], Any]
"""A dialect's `insert`, whose `on_conflict` methods are alike in both."""

_DIALECTS: dict[str, Any] = {"sqlite": sqlite, "postgresql": postgresql}
_PARAMETERS = {"sqlite": "qmark", "postgresql": "format"}
_CHUNK = 10_000


def driver_sql(statement: ClauseElement | Callable[[Insert], ClauseElement]) -> Sql:
    """Compile once for the drivers themselves, where SQLAlchemy's cost per call would exceed the query's."""

    def compiled(name: str, module: Any) -> str:
        built = statement if isinstance(statement, ClauseElement) else statement(module.insert)
        return str(built.compile(dialect=module.dialect(paramstyle=_PARAMETERS[name])))

    return {name: compiled(name, module) for name, module in _DIALECTS.items()}


def execute_many(connection: Connection, sql: Sql, records: Sequence[tuple[Any, ...]]) -> int:
    """Returns how many rows changed."""
    return connection.exec_driver_sql(sql[connection.dialect.name], records).rowcount if records else 0


def chunks(rows: Iterable[T]) -> Iterator[list[T]]:
    """Few enough for one statement."""
    rows = iter(rows)
    while chunk := list(islice(rows, _CHUNK)):
        yield chunk
