"""One attribute's values, or the tags, of all the items, as arrays to filter by."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from imcat.core.rules import Condition, Value
from imcat.index.arrays import Flags, Floats, Ints

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NONE = np.empty(0, np.int32)


class Column(NamedTuple):
    """An entry for each item and value, in the order of the items' slots."""

    revision: int = -1
    """Of the catalogue."""
    slots: Ints = _NONE
    codes: Ints = _NONE
    """Hashes of the values' text."""
    measures: Floats = np.empty((0, 2))
    """Each value as a number and as a time, where it is one. Tags have none."""

    def changed(
        self, revision: int, slots: Sequence[int], counts: Sequence[int], codes: Ints, measures: Floats | None
    ) -> "Column":
        """With those slots' entries replaced by so many new ones each."""
        if not slots:
            return self._replace(revision=revision)
        kept = ~np.isin(self.slots, slots)
        owners = np.concatenate([self.slots[kept], np.repeat(np.array(slots, np.int32), counts)])
        order = np.argsort(owners, kind="stable")
        codes = np.concatenate([self.codes[kept], codes])[order]
        measures = (
            self.measures if measures is None else np.concatenate([self.measures[kept], measures])[order]
        )
        return Column(revision, owners[order], codes, measures)

    def having(self, codes: Ints, size: int) -> Flags:
        """For each of `size` slots, whether it has any of those values."""
        return self._flags(np.isin(self.codes, codes, kind="sort"), size)

    def meeting(self, condition: Condition, size: int) -> Flags:
        if condition.operator in _COMPARISONS:
            kind = int(np.isnan(condition.values[0].number))
            found = _COMPARISONS[condition.operator](self.measures[:, kind], condition.values[0][1 + kind])
            return self._flags(found, size)
        equal = self.having(codes_of(value.text for value in condition.values), size)
        return equal if condition.operator == "=" else ~equal

    def values(self, slots: Ints) -> list[list[int]]:
        """Each slot's codes."""
        starts, ends = (self.slots.searchsorted(slots.astype(np.int32), side) for side in ("left", "right"))
        return [
            self.codes[start:end].tolist() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]

    def _flags(self, entries: Flags, size: int) -> Flags:
        flags = np.zeros(size, np.bool_)
        flags[self.slots[entries]] = True
        return flags


def codes_of(texts: Iterable[str]) -> Ints:
    """They mean nothing to another process."""
    return np.fromiter(map(hash, texts), np.int64)


def measures_of(values: Sequence[Value]) -> Floats:
    return np.array([value[1:] for value in values]).reshape(-1, 2)
