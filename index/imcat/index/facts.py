"""The catalogue's tags and attributes, each read from the store when a rule first needs it."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from itertools import batched, chain, count
from typing import Any

import numpy as np
from cachetools import LRUCache

from imcat.core.catalogue import Attribute
from imcat.core.errors import InputError
from imcat.core.ids import canonical_tag
from imcat.core.rules import Cap, Filter, Value, comparable
from imcat.core.store import Reader
from imcat.index.arrays import Flags, Ints
from imcat.index.columns import Column, Postings, codes_of, measures_of
from imcat.index.vocabulary import Vocabulary

_COLUMNS = 128
_SPARE = 16
_READ_AT_ONCE = 500
_plain = lru_cache(4096)(canonical_tag)


class Facts:
    """Items have *slots*, which unlike an overlay's numbers never change. A model's slots are its numbers."""

    def __init__(self, items: Vocabulary, reader: Reader) -> None:
        self.reader, self._items = reader, items
        self.revision = 0
        """Of the catalogue. A column that is older catches up before it is used."""
        self._added: dict[str, int] = {}
        self._columns: LRUCache[str | None, Column] = LRUCache(_COLUMNS)

    @property
    def used(self) -> list[str | None]:
        return list(self._columns)

    def slots(self, ids: Sequence[str]) -> Ints:
        slots, added = self._items.places(ids), self._added
        for place in np.flatnonzero(slots < 0).tolist():
            slots[place] = added.setdefault(ids[place], self._size)
        return slots

    def matching(self, rules: Filter) -> Flags:
        """Whether each slot passes the filter."""
        tags = self.column(None) if rules.all_tags or rules.any_tags or rules.no_tags else Column()
        columns = [self.column(condition.attribute) for condition in rules.conditions]
        flags = np.ones(size := self._size, np.bool_)
        for alternatives in filter(None, [*zip(rules.all_tags), rules.any_tags]):
            flags &= tags.having(codes_of(alternatives), size)
        if rules.no_tags:
            flags &= ~tags.having(codes_of(rules.no_tags), size)
        for column, condition in zip(columns, rules.conditions, strict=True):
            flags &= column.meeting(condition, size)
        return flags

    def check(self, caps: Sequence[Cap]) -> None:
        """A misspelt cap would otherwise do nothing, and nobody would notice."""
        for cap in caps:
            if self.column(cap.attribute).is_empty():
                raise InputError(f"no item has the attribute {cap.attribute!r}", "max_per")

    def capped(self, slots: Ints, caps: Sequence[Cap], n: int) -> list[int]:
        """The places of the first `n` slots, passing over any that would break a cap."""
        columns = [self.column(cap.attribute) for cap in caps]
        counts: list[Counter[int]] = [Counter() for _ in caps]
        full: list[set[int]] = [set() for _ in caps]
        picked, waiting, size = list[int](), np.arange(len(slots)), 2 * n + _SPARE
        while len(waiting):
            block, waiting = waiting[:size], waiting[size:]
            values = (column.values(slots[block]) for column in columns)
            for place, *groups in zip(block.tolist(), *values, strict=True):
                if all(map(set.isdisjoint, full, groups)):
                    picked.append(place)
                    if len(picked) == n:
                        return picked
                    for cap, tally, closed, codes in zip(caps, counts, full, groups, strict=True):
                        tally.update(codes)
                        closed.update(code for code in codes if tally[code] == cap.limit)
            for column, closed in zip(columns, full, strict=True):
                waiting = waiting[~column.having(np.fromiter(closed, np.int64), self._size)[slots[waiting]]]
        return picked

    def column(self, attribute: str | None) -> Column:
        """Of an attribute, or for None, of the tags."""
        for _ in self.reading(attribute, self.reader):
            pass
        return self._columns[attribute]

    def reading(self, attribute: str | None, reader: Reader) -> Iterator[None]:
        """Bring that column up to date, pausing after every few items. The catalogue may change meanwhile."""
        column, revision = self._columns.get(attribute) or Column(), self.revision
        if column.revision < revision:
            changes = yield from self._read(attribute, column.revision, reader)
            self._columns[attribute] = column.after(revision, *changes)

    def _read(
        self, attribute: str | None, since: int, reader: Reader
    ) -> Generator[None, None, tuple[Ints, Postings]]:
        """The slots that have changed, and their values now."""
        rows = reader.tags(since) if attribute is None else reader.attributes(since)
        numbers: defaultdict[Any, int] = defaultdict(count().__next__)
        slots, owners, values = ([np.empty(0, np.int32)] for _ in range(3))
        for chunk in batched(rows, _READ_AT_ONCE):
            ids, held = zip(*chunk, strict=True)
            lists = held if attribute is None else [_values(one, attribute) for one in held]
            slots.append(self.slots(ids).astype(np.int32))
            owners.append(slots[-1].repeat(list(map(len, lists))))
            values.append(np.fromiter(map(numbers.__getitem__, chain.from_iterable(lists)), np.int32))
            yield
        distinct = list(map(Value, numbers) if attribute is None else map(comparable, numbers))
        table = codes_of(value.text for value in distinct), measures_of(distinct)
        return np.concatenate(slots), Postings.of(np.concatenate(owners), np.concatenate(values), *table)

    @property
    def _size(self) -> int:
        return len(self._items) + len(self._added)


def _values(attributes: dict[str, Attribute], wanted: str) -> list[str]:
    return [
        str(value)
        for name, held in attributes.items()
        if _plain(name) == wanted
        for value in (held if isinstance(held, list) else [held])
    ]
