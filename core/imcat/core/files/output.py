"""Writing tables, a batch at a time, as CSV or Parquet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from imcat.core.errors import InputError
from imcat.core.files.batches import BadRow

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
_NUMBER = r"^[+-]\d+(\.\d+)?$"
_BAD_ROW = {"file": "string", "line": "int64", "error": "string", "row": "string"}
_BAD_ROWS_AT_ONCE = 1000


def _as_text(column: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    if column.type != pa.string():
        return column
    quoted = pc.replace_substring_regex(column, _FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(column, _NUMBER), column, quoted)


class TableWriter:
    """The format follows the suffix. `columns` gives each one's name and Arrow type, such as `float32`."""

    def __init__(self, path: Path, columns: Mapping[str, str]) -> None:
        self._schema, self._is_csv = pa.schema(columns), path.suffix == ".csv"
        self._writer = (csv.CSVWriter if self._is_csv else parquet.ParquetWriter)(str(path), self._schema)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._writer.close()

    def write(self, *columns: Any) -> None:
        arrays = [pa.array(column, kind) for column, kind in zip(columns, self._schema.types, strict=True)]
        self._writer.write(
            pa.table(list(map(_as_text, arrays)) if self._is_csv else arrays, self._schema.names)
        )


@contextmanager
def bad_rows_in(path: Path, inputs: Sequence[Path]) -> Iterator[Callable[[BadRow], None]]:
    """The file is written only if there is a bad row."""
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is being imported, so bad rows cannot go there; pass --bad-rows FILE")
    with ExitStack() as stack:
        rows, writer = list[BadRow](), cache(lambda: stack.enter_context(TableWriter(path, _BAD_ROW)))

        def flush(least: int) -> None:
            if len(rows) >= least:
                writer().write(*zip(*rows, strict=True))
                rows.clear()

        def keep(row: BadRow) -> None:
            rows.append(row)
            flush(_BAD_ROWS_AT_ONCE)

        try:
            yield keep
        finally:
            flush(1)
