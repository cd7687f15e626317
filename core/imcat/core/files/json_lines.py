"""A JSON object on each line, or one array of objects."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from imcat.core.errors import InputError
from imcat.core.files.batches import ROWS, Batch, text_of
from imcat.core.files.grid import check_width
from imcat.core.files.source import Source

START = re.compile(r'\s*(\{\s*"|(\[)\s*[{\]])')
# A whole number keeps its digits, however many.
_DECODE = json.JSONDecoder(parse_int=str).decode

Record = dict[str, Any]


def _decoded(text: str) -> Any:
    value = _DECODE(text)
    if "\\u" in text:
        # Half of a surrogate pair could not be stored.
        text_of(value).encode()
    return value


def _flat(record: Any) -> Record:
    """`attributes` may hold more columns, as in an item that is sent over HTTP."""
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    return record.pop("attributes") | record if isinstance(record.get("attributes"), dict) else record


class JsonLines:
    has_decimal_points = True

    def __init__(self, source: Source, encoding: str, *, is_array: bool) -> None:
        self._source, self._encoding, self._is_array = source, encoding, is_array
        self.description, self.unit = ("JSON", "record") if is_array else ("JSON Lines", "line")
        keys: Record = {}
        for _, _, record, _ in self._records():
            if not isinstance(record, str):
                keys |= record
                check_width(source.name, len(keys))
        self.columns = list(keys)
        if not keys and (first := next(self._records(), None)) and isinstance(first[2], str):
            raise InputError(f"{source.name}, {self.unit} {first[0]}: {first[2]}")

    def batches(self) -> Iterator[Batch]:
        records = self._records()
        while chunk := list(islice(records, ROWS)):
            yield self._batch(chunk)

    def _batch(self, chunk: list[tuple[int, Any, Record | str, float]]) -> Batch:
        lines, given, found, progress = zip(*chunk, strict=True)
        faults = {n: record for n, record in enumerate(found) if isinstance(record, str)}
        records: list[Record] = [{} if isinstance(record, str) else record for record in found]
        column = cache(lambda n: [text_of(record.get(self.columns[n])) for record in records])
        return Batch(lines, column, lambda n: text_of(given[n]), progress[-1], faults)

    def _records(self) -> Iterator[tuple[int, Any, Record | str, float]]:
        """Each one's number, its text, its fields or else its fault, and the progress."""
        for number, (given, progress) in enumerate(self._array() if self._is_array else self._lines(), 1):
            if self._is_array or given.strip():
                try:
                    yield number, given, _flat(given if self._is_array else _decoded(given)), progress
                except (ValueError, RecursionError) as error:
                    cause = getattr(error, "msg", error)
                    yield number, given, f"not a JSON object ({cause}): {text_of(given)[:60]!r}", progress

    def _lines(self) -> Iterator[tuple[str, float]]:
        with self._source.text(self._encoding) as file:
            for block in self._source.blocks(file):
                progress = file.buffer.tell() / self._source.size
                yield from ((line, progress) for line in block.removesuffix("\n").split("\n"))

    def _array(self) -> Iterator[tuple[Any, float]]:
        with self._source.text(self._encoding) as file:
            text = file.read()
        try:
            records = _decoded(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self._source.name} is not valid JSON: {error}") from None
        return ((record, n / len(records)) for n, record in enumerate(records, 1))
