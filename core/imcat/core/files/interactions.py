"""A file of interactions: a row per user and item."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from imcat.core.errors import InputError
from imcat.core.files import spellings
from imcat.core.files.batches import Batch
from imcat.core.files.one_spelling import OneSpelling
from imcat.core.files.table import BLANKS, Table
from imcat.core.interactions import TYPE_WEIGHTS, Interaction, RatingRule, check_type

SCHEMA = pa.schema(
    dict(zip(Interaction._fields, ["string"] * 3 + ["float64"] * 2 + ["string"], strict=False))
)


class InteractionFile:
    def __init__(self, table: Table, types: Collection[str] = TYPE_WEIGHTS.keys()) -> None:
        self.table, self._types = table, types
        self._numbers: dict[int, OneSpelling[str]] = {}
        self._times: OneSpelling[float] | None = None
        if table.roles["rating"] and not table.roles["type"]:
            for column in table.roles["value"]:
                del table.meanings[column]
            table.roles["value"] = []

    def __iter__(self) -> Iterator[Interaction]:
        for rows, _ in self.batches(None):
            yield from map(Interaction, *(column.to_pylist() for column in rows.columns))

    def batches(self, rule: RatingRule | None) -> Iterator[tuple[Any, float]]:
        """Arrow batches of `SCHEMA`, each with the share of the file read. Ratings must fit any `rule`."""
        table = self.table
        for batch in table.format.batches():
            users, items = (table.ids(batch, table.roles[role][0]) for role in ("user", "item"))
            types, values = self._types_and_values(batch, rule)
            ids = None if (column := table.column("id")) is None else table.ids(batch, column, optional=True)
            columns = zip((users, items, types, values, self._moments(batch), ids), SCHEMA.types, strict=True)
            arrays = [
                pa.nulls(len(users), kind) if column is None else pa.array(column, kind, from_pandas=True)
                for column, kind in columns
            ]
            rows, sound = pa.RecordBatch.from_arrays(arrays, schema=SCHEMA), table.sound_rows(batch)
            yield rows.take(pa.array(sound, pa.int64())) if batch.faults else rows, batch.progress

    def _types_and_values(self, batch: Batch, rule: RatingRule | None) -> tuple[list[str], Any]:
        table, has_ratings = self.table, bool(self.table.roles["rating"])
        usual = "rating" if has_ratings else "like"
        ratings, values = (self._floats(batch, role) for role in ("rating", "value"))
        if (column := table.column("type")) is None:
            types, rated = [usual] * len(values), np.full(len(values), has_ratings)
        else:
            types = [type_ or usual for type_ in table.parsed(batch, column, self._known_type)]
            rated = np.array(types, object) == "rating"
        values = np.where(rated, ratings, values) if has_ratings else values
        for row in np.flatnonzero(~rated & ~np.isnan(ratings)).tolist():
            advice = "give that a row of type 'rating', or pass --use type="
            batch.faults.setdefault(row, f"a {types[row]} has the rating {ratings[row]:g}; {advice}")
        top, extent = (rule.scale, f"0 to {rule.scale:g}") if rule else (math.inf, "which starts at 0")
        for row in np.flatnonzero(rated & ~((values >= 0) & (values <= top))).tolist():
            outside = f"the rating {values[row]:g} is outside the scale, {extent}"
            batch.faults.setdefault(row, "the rating is empty" if np.isnan(values[row]) else outside)
        return types, values

    def _known_type(self, text: str) -> str | None:
        return None if text in BLANKS else check_type(text.strip().lower(), self._types)

    def _floats(self, batch: Batch, role: str) -> Any:
        """NaN where there is none."""
        if (column := self.table.column(role)) is None:
            return np.full(len(batch.lines), np.nan)
        if column not in self._numbers:
            self._numbers[column] = self.table.numbers(column, batch.column(column))
        spelling = self._numbers[column]

        def read(text: str) -> float:
            if not math.isfinite(number := float(spelling.read(text.strip()))):
                raise InputError("it is too large")
            return number

        found = self.table.parsed(
            batch,
            column,
            read,
            "a number" + f" with a decimal {spelling.name}" * (len(spelling.spellings) == 1),
        )
        self.table.meanings[column] = role + ", with decimal commas" * (spelling.name == "comma")
        return np.array(found, float)

    def _moments(self, batch: Batch) -> list[float | None] | None:
        if (column := self.table.column("time")) is None:
            return None
        if self._times is None:
            self._times = self.table.times(
                column, batch.column(column), spellings.times(self.table.reading.dates)
            )
        times = self._times
        kind = (
            f"a time in the column's format, {times.name}"
            if times.share
            else "a time, such as 2026-03-01 12:00"
        )
        found = self.table.parsed(batch, column, times.reader(), kind)
        self.table.meanings[column] = "time" + f", {times.name}" * bool(times.share)
        return found
