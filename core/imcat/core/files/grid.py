"""Rows of cells as people lay them out: perhaps under a title, with gaps, and not all of one length."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import median_low
from typing import NamedTuple

from imcat.core.errors import InputError
from imcat.core.files.batches import MAX_COLUMNS, Batch
from imcat.core.files.columns import Roles

HEAD_ROWS = 50
_NUMBER = re.compile(r"[\d.,]+")

Rows = list[list[str]]


class Header(NamedTuple):
    merit: tuple[int, int]
    """Of two ways to cut a file into cells, the one with the greater is right."""
    names: list[str]
    rows: int
    """How many come before the data."""


def _length(cells: Sequence[str]) -> int:
    """Without empty cells at the end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def find_header(head: Rows, roles: Roles, given: str | None) -> Header:
    """The row that names most roles. Failing any, the first full one, whose cells an error can then list."""
    width = median_low([length for row in head if (length := _length(row))] or [0])
    merits = [roles.as_header(row[:MAX_COLUMNS]) for row in head]
    if given:
        names = given.split(",")
        # A file may have a header after all.
        first = next((n for n, row in enumerate(head) if _length(row)), 0)
        rows = first + 1 if head and merits[first] and not any(map(_NUMBER.fullmatch, head[first])) else 0
        return Header((sum(_length(row) <= len(names) <= len(row) for row in head), width), names, rows)
    if not any(merits):
        n = next((n for n, row in enumerate(head) if _length(row) >= width), 0)
    else:
        n = max(range(len(head)), key=lambda n: (merits[n], merits[n] and _length(head[n]) >= width, -n))
    return Header((max(merits, default=0), width), head[n] if width else [], n + 1)


def squared(chunks: Iterable[tuple[Sequence[int], Rows, float]], header: Header) -> Iterator[Batch]:
    """From each chunk's line numbers, rows and progress. Empty rows and repeats of the header are dropped."""
    skipped, names = header.rows, header.names
    for lines, rows, progress in chunks:
        if skipped:
            lines, rows, skipped = lines[skipped:], rows[skipped:], max(skipped - len(rows), 0)
        columns = _columns(rows, len(names)) if set(map(len, rows)) == {len(names)} else None
        faults = {}
        if not columns or not all(columns[0]) or names[0] in columns[0]:
            kept = [
                n
                for n, row in enumerate(rows)
                if any(map(str.strip, row)) and not (header.rows and row == names)
            ]
            lines, rows, named = [lines[n] for n in kept], [rows[n] for n in kept], _length(names)
            for n, row in enumerate(rows):
                if len(row) < named or (len(row) > len(names) and _length(row) > len(names)):
                    expected = f"the columns are {', '.join(names[:named])}"
                    faults[n] = f"{len(row)} fields in {_joined(row)[:80]!r}, where {expected}"
            padding = [""] * len(names)
            columns = _columns([(row + padding)[: len(names)] for row in rows], len(names))
        if rows:
            yield Batch(lines, columns.__getitem__, lambda n, rows=rows: _joined(rows[n]), progress, faults)  # type: ignore[misc]


def _columns(rows: Rows, width: int) -> Rows:
    cells = list(chain.from_iterable(rows))
    return [cells[column::width] for column in range(width)]


def _joined(row: Sequence[str]) -> str:
    csv.writer(text := io.StringIO()).writerow(row)
    return text.getvalue().removesuffix("\r\n")


def passed_over(header: Header) -> str:
    """For a file's description."""
    return f", header in row {header.rows}" * (header.rows > 1)


def check_width(file: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{file} has over {MAX_COLUMNS:,} columns")
