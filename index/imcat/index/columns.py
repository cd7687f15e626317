"""One attribute's values, or the tags, of all the items, as arrays to filter by."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from imcat.core.rules import Condition, Value
from imcat.index.arrays import Flags, Floats, Ints, row_lengths

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NONE = np.empty(0, np.int32)


def codes_of(texts: Iterable[str]) -> Ints:
    """They mean nothing to another process."""
    return np.fromiter(map(hash, texts), np.int64)


def measures_of(values: Sequence[Value]) -> Floats:
    return np.array([value[1:] for value in values]).reshape(-1, 2)


@dataclass(frozen=True)
class Postings:
    """Which slots have each of V values."""

    codes: Ints
    """(V,), rising. Hashes of the values' text."""
    measures: Floats
    """(V, 2). Each value as a number and as a time, where it is one."""
    holders: csr_array
    """(V, slots)."""

    @classmethod
    def of(cls, slots: Ints, values: Ints, codes: Ints, measures: Floats) -> Self:
        """Of pairs of a slot and a value's place in `codes` and `measures`, which may repeat."""
        codes, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
        pairs = places.astype(np.int32).take(values), slots.astype(np.int32, copy=False)
        shape = len(codes), int(slots.max(initial=0)) + 1
        return cls(codes, measures[firsts], csr_array((np.ones(len(slots), np.bool_), pairs), shape))

    def replaced(self, slots: Ints, newer: "Postings") -> "Postings":
        """With those slots' values as they are in `newer`."""
        if not self.holders.nnz:
            return newer
        kept = ~np.isin(self.holders.indices, slots)
        old, new = (np.arange(len(part.codes)).repeat(row_lengths(part.holders)) for part in (self, newer))
        used, values = np.unique(np.concatenate([old[kept], new + len(self.codes)]), return_inverse=True)
        return Postings.of(
            np.concatenate([self.holders.indices[kept], newer.holders.indices]),
            values,
            np.concatenate([self.codes, newer.codes])[used],
            np.concatenate([self.measures, newer.measures])[used],
        )

    def having(self, codes: Ints) -> Ints:
        starts, ends = (
            self.holders.indptr[self.codes.searchsorted(codes, side)] for side in ("left", "right")
        )
        return np.concatenate([_NONE, *map(self.holders.indices.__getitem__, map(slice, starts, ends))])

    def within(self, condition: Condition) -> Ints:
        kind = int(np.isnan(condition.values[0].number))
        found = _COMPARISONS[condition.operator](self.measures[:, kind], condition.values[0][1 + kind])
        return np.asarray(self.holders.indices[found.repeat(row_lengths(self.holders))])

    def values(self, slot: int) -> list[int]:
        offsets, codes = self._by_slot
        found: list[int] = (
            codes[offsets[slot] : offsets[slot + 1]].tolist() if slot + 1 < len(offsets) else []
        )
        return found

    @cached_property
    def _by_slot(self) -> tuple[Ints, Ints]:
        by_slot = self.holders.tocsc()
        return by_slot.indptr, self.codes.take(by_slot.indices)


_EMPTY = Postings.of(_NONE, _NONE, codes_of([]), measures_of([]))


class Column(NamedTuple):
    """The few slots that have changed of late are kept apart, so that a change costs little."""

    revision: int = -1
    """Of the catalogue."""
    settled: Postings = _EMPTY
    changed: Ints = _NONE
    recent: Postings = _EMPTY

    def after(self, revision: int, slots: Ints, newer: Postings) -> "Column":
        if not len(slots):
            return self._replace(revision=revision)
        recent = self.recent.replaced(slots, newer)
        changed = np.union1d(self.changed, slots) if len(self.changed) else slots
        if len(changed) ** 2 > 16 * self.settled.holders.nnz:
            return Column(revision, self.settled.replaced(changed, recent))
        return Column(revision, self.settled, changed, recent)

    def is_empty(self) -> bool:
        if self.recent.holders.nnz:
            return False
        holders = self.settled.holders.indices
        return all(np.isin(some, self.changed).all() for some in (holders[:64], holders))

    def having(self, codes: Ints, size: int) -> Flags:
        """For each of `size` slots, whether it has any of those values."""
        return self._flags(self.settled.having(codes), self.recent.having(codes), size)

    def meeting(self, condition: Condition, size: int) -> Flags:
        if condition.operator in _COMPARISONS:
            return self._flags(self.settled.within(condition), self.recent.within(condition), size)
        equal = self.having(codes_of(value.text for value in condition.values), size)
        return equal if condition.operator == "=" else ~equal

    def values(self, slots: Ints) -> list[list[int]]:
        """Each slot's codes."""
        parts = (self.recent if is_changed else self.settled for is_changed in np.isin(slots, self.changed))
        return [part.values(slot) for part, slot in zip(parts, slots.tolist(), strict=True)]

    def _flags(self, settled: Ints, recent: Ints, size: int) -> Flags:
        flags = np.zeros(size, np.bool_)
        flags[settled], flags[self.changed], flags[recent] = True, False, True
        return flags
