"""A Parquet file, with its values as text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from imcat.core.errors import InputError
from imcat.core.files.batches import ROWS, Batch, text_of
from imcat.core.files.source import Source


class Parquet:
    description, unit, has_decimal_points = "Parquet", "row", True

    def __init__(self, source: Source) -> None:
        self._source = source
        with self._checked(), parquet.ParquetFile(source.path) as file:
            self.columns: list[str] = file.schema_arrow.names
            self._leaves = [column.path for column in file.schema]
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            source.check_size(
                max(sum(g.total_byte_size for g in groups), file.metadata.num_rows * len(self.columns))
            )

    def batches(self) -> Iterator[Batch]:
        # A dictionary keeps a long text once, however many rows repeat it.
        with self._checked(), parquet.ParquetFile(self._source.path, read_dictionary=self._leaves) as file:
            first, size = 1, 0

            def count(length: int) -> None:
                nonlocal size
                self._source.check_size(size := size + length)

            for rows in file.iter_batches(ROWS):
                lines = range(first, first := first + len(rows))
                yield self._batch(rows, lines, lines[-1] / file.metadata.num_rows, count)

    def _batch(self, rows: Any, lines: range, progress: float, count: Callable[[int], None]) -> Batch:
        @cache
        def column(number: int) -> list[str]:
            with self._checked(f", column {self.columns[number]!r},"):
                count(_size(rows[number]))
                return _texts(rows[number])

        return Batch(lines, column, lambda n: text_of(rows.slice(n, 1).to_pylist()[0]), progress)

    @contextmanager
    def _checked(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self._source.name}{where} cannot be read as Parquet: {error}") from None


def _size(array: Any) -> int:
    """In bytes, with every repeat of a text counted."""
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        return _size(array.flatten())
    return sum(map(_size, array.flatten())) if pa.types.is_struct(array.type) else int(array.nbytes)


def _texts(array: Any) -> list[str]:
    if pa.types.is_float32(array.type):
        # Through text, since 4.1 would otherwise widen to 4.0999999.
        array = array.cast(pa.string()).cast(pa.float64())
    if (
        pa.types.is_nested(array.type)
        or pa.types.is_floating(array.type)
        or isinstance(array, pa.ExtensionArray)
    ):
        return list(map(text_of, array.to_pylist()))
    texts: list[str] = array.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False).tolist()
    return texts
