"""Rows of text a few thousand at a time, which is what every format is read into."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

ROWS = 4096
MAX_COLUMNS = 1000
NULLS = frozenset(("", "\\N", "NULL"))
"""How databases write that there is no value."""


@dataclass
class Batch:
    lines: Sequence[int]
    column: Callable[[int], Sequence[str]]
    row: Callable[[int], str]
    """A row as it was, for a report."""
    progress: float
    """The share of the file that has been read."""
    faults: dict[int, str] = field(default_factory=dict)
    """What is wrong with each bad row."""


class BadRow(NamedTuple):
    file: str
    line: int
    error: str
    row: str


class Format(Protocol):
    columns: list[str]
    description: str
    unit: str
    """What `Batch.lines` count."""
    has_decimal_points: bool
    """Whether 1.234 is taken to be a fraction, unless its column shows otherwise."""

    def batches(self) -> Iterator[Batch]: ...


def text_of(value: Any) -> str:
    """A typed value as CSV would hold it, so that the id 7 is the same in every format."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value != value:
            return ""
        case float():
            # A spreadsheet keeps fifteen digits, so a longer whole number is left to show that it is rounded.
            return f"{value:E}" if 1e15 <= abs(value) < 1e16 else repr(value).removesuffix(".0")
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
