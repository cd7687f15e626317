"""Text with a separator: CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice
from typing import Any

from imcat.core.errors import InputError
from imcat.core.files.batches import ROWS, Batch
from imcat.core.files.columns import Roles
from imcat.core.files.grid import HEAD_ROWS, Rows, find_header, passed_over, squared
from imcat.core.files.source import Source

_SEPARATORS = (",", "\t", ";", "|", "::")
# The csv module takes a separator of one character.
_UNIT = "\x1f"


class Delimited:
    unit = "line"

    def __init__(self, source: Source, encoding: str, roles: Roles, given: str | None) -> None:
        self._source, self._encoding = source, encoding
        with source.text(encoding) as file:
            start, headers = next(source.blocks(file), ""), {}
        for separator in _SEPARATORS:
            head: Rows = []
            with suppress(csv.Error):
                reader = csv.reader(
                    _lines([start], separator), **_dialect(separator, quoted=separator != "::")
                )
                head.extend(islice(reader, HEAD_ROWS))
            headers[separator] = find_header(head, roles, given)
        self._separator, self._header = max(headers.items(), key=lambda pair: pair[1].merit)
        self.columns, self.has_decimal_points = self._header.names, self._separator == ","
        self.description = f"{encoding}, separated by {self._separator!r}{passed_over(self._header)}"

    def batches(self) -> Iterator[Batch]:
        return squared(self._chunks(), self._header)

    def _is_quoted(self) -> bool:
        """Databases write tabs and bars with no quoting, and a title may then start with a quotation mark."""
        if self._separator not in "\t|":
            return self._separator != "::"
        with self._source.text(self._encoding) as file, suppress(csv.Error):
            blocks = (block for block in self._source.blocks(file) if '"' in block)
            rows = csv.reader(_lines(blocks, self._separator), strict=True, **_dialect(self._separator))
            return not any("\n" in cell and self._separator in cell for cell in chain.from_iterable(rows))
        return False

    def _chunks(self) -> Iterator[tuple[Sequence[int], Rows, float]]:
        source, dialect = self._source, _dialect(self._separator, quoted=self._is_quoted())
        with source.text(self._encoding) as file:
            reader = csv.reader(_lines(source.blocks(file), self._separator), strict=True, **dialect)
            while True:
                first, rows = reader.line_num + 1, list[list[str]]()
                try:
                    rows.extend(islice(reader, ROWS))
                except csv.Error as error:
                    raise InputError(
                        f"{source.name}, line {_starts(first, rows)[-1]}: not valid CSV ({error}). "
                        "A quotation mark is not closed, or is not doubled inside quotes"
                    ) from None
                if not rows:
                    return
                simple = reader.line_num + 1 == first + len(rows)
                lines = range(first, first + len(rows)) if simple else _starts(first, rows)[:-1]
                yield lines, rows, file.buffer.tell() / source.size


def _dialect(separator: str, *, quoted: bool = True) -> dict[str, Any]:
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return {"delimiter": separator.replace("::", _UNIT), "skipinitialspace": True, "quoting": quoting}


def _lines(blocks: Iterable[str], separator: str) -> Iterator[str]:
    """Without the spaces that pad a field, unless they are inside quotes."""
    padding = re.compile(rf'("[^"\n]*+")|(?<! ) ++(?={re.escape(separator)}|$)', re.MULTILINE)

    def lines(block: str) -> Iterable[str]:
        if " " in block and (f" {separator}" in block or " \n" in block or block.endswith(" ")):
            block = padding.sub(r"\1", block)
        return io.StringIO(block.replace("::", _UNIT) if separator == "::" else block)

    return chain.from_iterable(map(lines, blocks))


def _starts(first: int, rows: Rows) -> list[int]:
    """The line that each row starts on, and the one after."""
    return list(accumulate((1 + "".join(row).count("\n") for row in rows), initial=first))
