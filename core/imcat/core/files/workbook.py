"""One sheet of an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import openpyxl

from imcat.core.errors import InputError, unknown_name
from imcat.core.files.batches import MAX_COLUMNS, ROWS, Batch, text_of
from imcat.core.files.columns import Roles
from imcat.core.files.grid import HEAD_ROWS, Rows, find_header, passed_over, squared
from imcat.core.files.reading import Reading
from imcat.core.files.source import Source

_MAX_ROWS = 1 << 20
_ZERO_PADDED = re.compile("00+")


class Workbook:
    unit, has_decimal_points = "row", True

    def __init__(self, source: Source, roles: Roles, reading: Reading) -> None:
        self._source = source
        with self._opened() as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if reading.sheet is not None and reading.sheet not in sheets:
                raise unknown_name(f"sheet of {source.name}", reading.sheet, sheets)
            names = (
                [reading.sheet]
                if reading.sheet
                else [n for n in sheets if sheets[n].sheet_state == "visible"]
            )
            heads = {name: list(islice(_rows(sheets[name]), HEAD_ROWS)) for name in names}
        headers = {name: find_header(head, roles, reading.columns) for name, head in heads.items()}
        if len(fitting := [name for name, header in headers.items() if header.merit[0]]) > 1:
            raise InputError(
                f"{source.name}: the sheets {', '.join(map(repr, fitting))} could each be meant; pass --sheet"
            )
        if not headers:
            raise InputError(f"{source.name} has no visible sheet; pass --sheet")
        self._sheet, self._header = max(headers.items(), key=lambda pair: pair[1].merit)
        self.columns = self._header.names
        self.description = f"sheet {self._sheet!r}{passed_over(self._header)}"

    def batches(self) -> Iterator[Batch]:
        return squared(self._chunks(), self._header)

    def _chunks(self) -> Iterator[tuple[Sequence[int], Rows, float]]:
        with self._opened() as book:
            sheet, size = book[self._sheet], 0
            total, rows, padding = sheet.max_row or _MAX_ROWS, _rows(sheet), [""] * len(self.columns)
            for first in range(1, _MAX_ROWS + 1, ROWS):
                with warnings.catch_warnings(action="ignore"):
                    chunk = [row + padding[len(row) :] for row in islice(rows, ROWS)]
                # Many cells can share one long text.
                self._source.check_size(size := size + sum(len(row) + sum(map(len, row)) for row in chunk))
                if not chunk:
                    return
                yield range(first, first + len(chunk)), chunk, min((first + ROWS) / total, 1)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self._source.path.open("rb") as file:
                self._source.check_size(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
                with warnings.catch_warnings(action="ignore"):
                    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
                with closing(book):
                    yield book
        except InputError:
            raise
        # A damaged workbook can fail in any way.
        except Exception as error:
            raise InputError(
                f"{self._source.name} is not a whole xlsx workbook ({error}); if it is an archive, unpack it"
            ) from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    # Many programs record a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    return ([_shown(cell) for cell in row[: MAX_COLUMNS + 1]] for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """A number in the format 000 is a code, such as 007."""
    text = text_of(float(cell.value) if type(cell.value) is int else cell.value).strip(" ")
    if cell.data_type == "n" and text.isdigit() and _ZERO_PADDED.fullmatch(cell.number_format):
        return text.zfill(len(cell.number_format))
    return text
