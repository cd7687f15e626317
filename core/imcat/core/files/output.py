"""Writing tables, a batch at a time, as CSV or Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
_NUMBER = r"^[+-]\d+(\.\d+)?$"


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
