"""A file of any format as columns of text, with errors that name the file, the line and the value."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

from imcat.core.errors import InputError, TooLargeError
from imcat.core.files import spellings
from imcat.core.files.batches import BadRow, Batch, Format
from imcat.core.files.columns import Roles
from imcat.core.files.delimited import Delimited
from imcat.core.files.grid import check_width
from imcat.core.files.json_lines import START, JsonLines
from imcat.core.files.one_spelling import OneSpelling
from imcat.core.files.parquet import Parquet
from imcat.core.files.reading import DoubtError, Reading
from imcat.core.files.source import BLOCK, Source
from imcat.core.ids import are_ids, check_id

BLANKS = frozenset(("", "\\N", "NULL", "null", "None", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "#N/A"))
"""In a column of numbers or times, these say that there is none."""
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d\d")
_NO_ID = re.compile(r"\\N|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!)")
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as xlsx or CSV",
    b"SQLite format 3": "a SQLite database; export a table as CSV",
    **dict.fromkeys(
        (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"), "compressed, and not by gzip; unpack it"
    ),
}


def _format(source: Source, roles: Roles, reading: Reading) -> Format:
    """By its content, since a stream has no name and a name may be wrong."""
    for mark, what in _UNREADABLE.items():
        if source.starts_with(mark):
            raise InputError(f"{source.name} is {what}")
    if source.starts_with(b"PK\x03\x04"):
        # Slow to import, and seldom needed.
        from imcat.core.files.workbook import Workbook

        return Workbook(source, roles, reading)
    if source.starts_with(b"PAR1\x15"):
        return Parquet(source)
    with source.text(encoding := source.encoding()) as file:
        start = START.match(file.read(BLOCK))
    if start or source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
        return JsonLines(source, encoding, is_array=bool(start and start[2]))
    return Delimited(source, encoding, roles, reading.columns)


def _id(text: str) -> str:
    if _NO_ID.fullmatch(text):
        raise InputError("this stands for a missing value")
    if _ROUNDED.fullmatch(text):
        raise InputError("this id has been rounded as a number; export the column as text")
    return check_id(text)


class Table:
    """`usual` has each role's usual names. With `skip`, bad rows go there and do not stop the reading."""

    def __init__(
        self,
        source: Source,
        usual: Mapping[str, Sequence[str]],
        reading: Reading,
        skip: Callable[[BadRow], None] | None = None,
    ) -> None:
        self.name, self.source, self.reading, self._skip = source.name, source, reading, skip
        roles = Roles(usual, reading.uses())
        self.format = _format(source, roles, reading)
        self.columns = [name.strip() for name in self.format.columns]
        if not self.columns or not source.size:
            raise InputError(f"{self.name} is empty")
        if reading.columns and self.format.columns != reading.columns.split(","):
            raise InputError(
                f"{self.name} names its own columns; choose among them with --use, not --columns"
            )
        check_width(self.name, len(self.columns))
        self.roles = roles.assign(self.name, self.columns)
        self.meanings = {column: role for role, columns in self.roles.items() for column in columns}
        """How each column is read, for a summary."""
        self.rows = self.skipped = 0
        self.first_fault = ""

    @classmethod
    def at(cls, path: Path, usual: Mapping[str, Sequence[str]]) -> Self:
        """With no options."""
        return cls(Source(path, Reading()), usual, Reading())

    def column(self, role: str) -> int | None:
        return next(iter(self.roles[role]), None)

    def digest(self) -> str:
        with self.source.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def describe(self) -> str:
        parts = (f"{name} ({self.meanings.get(n, 'ignored')})" for n, name in enumerate(self.columns) if name)
        return f"{self.name} ({self.format.description}), {self.rows:,} rows: {', '.join(parts)}"

    def parsed[T](
        self, batch: Batch, column: int, read: Callable[[str], T], kind: str = ""
    ) -> list[T | None]:
        """A value that cannot be read becomes None, and its row a bad one. `kind` is what it should be."""
        texts, values, causes = batch.column(column), dict[str, T | None](), {}
        for text in set(texts):
            try:
                values[text] = read(text)
            except (DoubtError, TooLargeError):
                raise
            except (ValueError, OverflowError) as error:
                values[text] = None
                if not kind or text.strip() not in BLANKS:
                    causes[text] = str(error) if isinstance(error, InputError) else f"not {kind}"
        for row, text in enumerate(texts if causes else ()):
            if text in causes:
                batch.faults.setdefault(row, f"{self.columns[column]} is {text[:60]!r}: {causes[text]}")
        return list(map(values.__getitem__, texts))

    def ids(self, batch: Batch, column: int, *, optional: bool = False) -> Sequence[str | None]:
        texts = batch.column(column)
        joined = "".join(texts)
        if are_ids(texts) and not any(mark in joined for mark in "+#\\"):
            return texts
        return self.parsed(batch, column, lambda text: None if optional and text in BLANKS else _id(text))

    def numbers(self, column: int, first: Sequence[str], currency: str = "") -> OneSpelling[str]:
        def settle(text: str, _: list[str]) -> str:
            if self.format.has_decimal_points and "," not in text:
                return "point"
            raise self._doubt(column, text, "--decimal point or --decimal comma")

        return OneSpelling(
            spellings.numbers(self.reading.decimal, currency), first, partial(self._stretches, column), settle
        )

    def times(
        self, column: int, first: Sequence[str], ways: Mapping[str, Callable[[str], float]]
    ) -> OneSpelling[float]:
        def settle(text: str, names: list[str]) -> str:
            raise self._doubt(column, text, " or ".join(f"--dates {name}" for name in names))

        return OneSpelling(ways, first, partial(self._stretches, column), settle)

    def sound_rows(self, batch: Batch) -> list[int]:
        """Once all of a batch's faults are known. The first is raised, unless bad rows are skipped."""
        for row, cause in sorted(batch.faults.items()):
            if self._skip is None:
                raise InputError(
                    f"{self._place(batch, row)}: {cause}. "
                    "Nothing was imported; --skip-bad-rows would leave such rows out"
                )
            self.first_fault = self.first_fault or f"{self.format.unit} {batch.lines[row]}: {cause}"
            self._skip(BadRow(self.name, batch.lines[row], cause, batch.row(row)))
        self.rows += len(batch.lines)
        self.skipped += len(batch.faults)
        return [row for row in range(len(batch.lines)) if row not in batch.faults]

    def _place(self, batch: Batch, row: int) -> str:
        return f"{self.name}, {self.format.unit} {batch.lines[row]}"

    def _stretches(self, column: int) -> Iterator[Sequence[str]]:
        return (batch.column(column) for batch in self.format.batches())

    def _doubt(self, column: int, text: str, options: str) -> DoubtError:
        for batch in self.format.batches():
            if text in (texts := [cell.strip() for cell in batch.column(column)]):
                break
        return DoubtError(
            f"{self._place(batch, texts.index(text))}: {self.columns[column]} is {text!r}, which can "
            f"be read in two ways, and no other value tells which. Pass {options}"
        )
