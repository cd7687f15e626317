"""A CSV file as rows of text, with errors that name the file and the line."""

import csv
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from imcat.core.errors import InputError

T = TypeVar("T")


def plain_name(name: str) -> str:
    """A column's name without its case, spaces and punctuation: `User ID` is `userid`."""
    return re.sub(r"[\W_]", "", name.casefold())


class Table:
    """UTF-8 and comma-separated, gzipped if named so. `columns` names those of a file with no header."""

    def __init__(self, path: Path, columns: Sequence[str] | None = None) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file")
        self.line = 0
        self._has_header = columns is None
        self.columns = [name.strip() for name in columns or next(self._records(), [])]
        if not self.columns:
            raise InputError(f"{path} is empty")
        if len(self.columns) == 1 and (mark := re.search(r"[;\t|]|::", self.columns[0])):
            raise InputError(f"{path} is separated by {mark[0]!r}; save it as CSV with commas")

    def find(self, role: str, names: Sequence[str]) -> int | None:
        """The column that goes by one of `names`. One called `role` itself wins over the others."""
        plain = [plain_name(column) for column in self.columns]
        found = [n for n, name in enumerate(plain) if name == role] or [
            n for n, name in enumerate(plain) if name in names
        ]
        if len(found) > 1:
            rivals = " and ".join(repr(self.columns[n]) for n in found)
            raise InputError(
                f"{self.path}: both {rivals} could be the {role}; rename the right one to {role!r}"
            )
        return found[0] if found else None

    def require(self, role: str, names: Sequence[str]) -> int:
        found = self.find(role, names)
        if found is None:
            raise InputError(
                f"{self.path}: no {role} column among {', '.join(map(repr, self.columns))}. "
                f"Call it {role!r} in the header or, if the file has none, name the columns with --columns"
            )
        return found

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def rows(self) -> Iterator[list[str]]:
        records = self._records()
        if self._has_header:
            next(records)
        for row in records:
            if len(row) != len(self.columns):
                raise self.error(f"{len(row)} fields, where the columns are {', '.join(self.columns)}")
            yield row

    def cell(self, row: list[str], column: int, parse: Callable[[str], T]) -> T:
        try:
            return parse(row[column])
        except InputError as error:
            raise self.error(f"{self.columns[column]} is {row[column][:60]!r}: {error}") from None

    def error(self, cause: object) -> InputError:
        """An error at the row last read."""
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def _records(self) -> Iterator[list[str]]:
        try:
            with (
                gzip.open(self.path) if self.path.suffix == ".gz" else self.path.open("rb") as file,
                io.TextIOWrapper(file, "utf-8-sig", newline="") as text,
            ):
                reader = csv.reader(text, strict=True, skipinitialspace=True)
                for row in reader:
                    self.line = reader.line_num
                    if any(row):
                        yield row
        except csv.Error as error:
            raise InputError(f"{self.path}, line {self.line + 1}: not valid CSV ({error})") from None
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as CSV in UTF-8") from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"cannot read {self.path}: {getattr(error, 'strerror', None) or error}"
            ) from None
