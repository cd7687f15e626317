"""Statements that run on both databases."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import batched
from typing import Any

import orjson
from sqlalchemy import (
    Boolean,
    ClauseElement,
    ColumnElement,
    Connection,
    Table,
    bindparam,
    column,
    literal_column,
)
from sqlalchemy import table as table_clause
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

Sql = Mapping[str, str]
"""By the name of the dialect. Parameters are positional."""
Insert = Callable[[Any], Any]
"""A dialect's `insert`, whose `on_conflict` methods are alike in both."""

_DIALECTS: dict[str, Any] = {"sqlite": sqlite, "postgresql": postgresql}
_PARAMETERS = {"sqlite": "qmark", "postgresql": "format"}
_ROWS_IN_STATEMENT = 100


class _Among(FunctionElement[bool]):
    type, inherit_cache, _is_implicitly_boolean = Boolean(), True, True


@compiles(_Among)
def _compile_among(element: _Among, compiler: Any, **options: Any) -> str:
    value, texts = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{value} IN (SELECT value FROM json_each({texts}))"
    return f"{value} = ANY(ARRAY(SELECT json_array_elements_text({texts}::json)))"


def among(value: ColumnElement[str]) -> ColumnElement[bool]:
    """Its one parameter is `listed`, so that one compiled statement serves any number of texts."""
    return _Among(value, bindparam("texts"))


def listed(texts: Sequence[str | None]) -> str:
    return orjson.dumps(texts).decode()


def driver_sql(statement: ClauseElement | Callable[[Insert], ClauseElement]) -> Sql:
    """Compile once for the drivers themselves, where SQLAlchemy's cost per call would exceed the query's."""

    def compiled(name: str, module: Any) -> str:
        built = statement if isinstance(statement, ClauseElement) else statement(module.insert)
        return str(built.compile(dialect=module.dialect(paramstyle=_PARAMETERS[name])))

    return {name: compiled(name, module) for name, module in _DIALECTS.items()}


def execute_many(connection: Connection, sql: Sql, records: Sequence[tuple[Any, ...]]) -> int:
    """Returns how many rows changed."""
    return connection.exec_driver_sql(sql[connection.dialect.name], records).rowcount if records else 0


def flattened(columns: Mapping[str, Sequence[Any]]) -> tuple[tuple[str, ...], list[Any]]:
    """The names of the columns that hold anything, and their values row by row."""
    held = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    flat: list[Any] = [None] * sum(map(len, held.values()))
    for place, values in enumerate(held.values()):
        flat[place :: len(held)] = values
    return tuple(held), flat


def insert_rows(
    connection: Connection,
    table: Table,
    names: tuple[str, ...],
    flat: list[Any],
    replacing: tuple[str, ...] = (),
) -> int:
    """Returns how many rows were written. One that is there keeps all but the columns in `replacing`.

    A statement for many costs under half as much a row.
    """
    written = start = 0
    while start < len(flat):
        rows = min(_ROWS_IN_STATEMENT, (len(flat) - start) // len(names))
        starts = range(start, len(flat) - (size := rows * len(names)) + 1, size)
        values = [tuple(flat[first : first + size]) for first in starts]
        written += execute_many(connection, _statement(table, names, rows, replacing), values)
        start += size * len(values)
    return written


@lru_cache(512)
def _statement(table: Table, names: tuple[str, ...], rows: int, replacing: tuple[str, ...]) -> Sql:
    def of_one(insert: Insert) -> Any:
        in_order = table_clause(table.name, *map(column, dict.fromkeys(names + replacing)))
        statement = insert(in_order).values({name: bindparam(name) for name in names})
        if not replacing:
            return statement.on_conflict_do_nothing()
        new: dict[str, Any] = {name: literal_column(f"excluded.{name}") for name in replacing}
        return statement.on_conflict_do_update(index_elements=table.primary_key.columns.keys(), set_=new)

    # Compiling a statement of many rows would take longer than running it.
    return {
        dialect: re.sub(r"(?<=VALUES )\(.*?\)", lambda row: ", ".join([row[0]] * rows), sql)
        for dialect, sql in driver_sql(of_one).items()
    }


def chunks[T](rows: Iterable[T]) -> Iterator[Sequence[T]]:
    """Few enough for one statement."""
    return batched(rows, 10_000)
