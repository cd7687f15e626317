"""The catalogue's tags and attributes, each read from the store when a rule first needs it."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from cachetools import LRUCache

from imcat.core.catalogue import Attribute
from imcat.core.errors import InputError
from imcat.core.ids import Vocabulary, canonical_tag
from imcat.core.rules import Cap, Filter, Value, comparable
from imcat.core.store import Reader
from imcat.index.arrays import Flags, Ints
from imcat.index.columns import Column, codes_of, measures_of

_COLUMNS = 128
_SPARE = 16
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

    def slots(self, ids: Sequence[str]) -> list[int]:
        added, learnt = self._added, len(self._items)
        return [
            number if number >= 0 else added.setdefault(id_, learnt + len(added))
            for id_, number in zip(ids, self._items.places(ids), strict=True)
        ]

    def matching(self, rules: Filter, slots: Ints) -> Flags:
        """Whether each of those slots passes the filter."""
        flags = np.ones(len(slots), np.bool_)
        if rules.all_tags or rules.any_tags or rules.no_tags:
            tags = self.column(None)
            for alternatives in filter(None, [*zip(rules.all_tags), rules.any_tags]):
                flags &= tags.having(codes_of(alternatives), self._size)[slots]
            if rules.no_tags:
                flags &= ~tags.having(codes_of(rules.no_tags), self._size)[slots]
        for condition in rules.conditions:
            flags &= self.column(condition.attribute).meeting(condition, self._size)[slots]
        return flags

    def check(self, caps: Sequence[Cap]) -> None:
        """A misspelt cap would otherwise do nothing, and nobody would notice."""
        for cap in caps:
            if not len(self.column(cap.attribute).slots):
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
                    for cap, count, closed, codes in zip(caps, counts, full, groups, strict=True):
                        count.update(codes)
                        closed.update(code for code in codes if count[code] == cap.limit)
            for column, closed in zip(columns, full, strict=True):
                waiting = waiting[~column.having(np.fromiter(closed, np.int64), self._size)[slots[waiting]]]
        return picked

    def column(self, attribute: str | None) -> Column:
        """Of an attribute, or for None, of the tags."""
        column = self._columns.get(attribute) or Column()
        if column.revision < self.revision:
            if attribute is None:
                tags = dict(self.reader.tags(column.revision))
                ids, counts = list(tags), list(map(len, tags.values()))
                codes, measures = codes_of(chain.from_iterable(tags.values())), None
            else:
                rows = {
                    id_: _values(held, attribute) for id_, held in self.reader.attributes(column.revision)
                }
                ids, counts = list(rows), list(map(len, rows.values()))
                values = list(chain.from_iterable(rows.values()))
                codes, measures = codes_of(value.text for value in values), measures_of(values)
            column = column.changed(self.revision, self.slots(ids), counts, codes, measures)
            self._columns[attribute] = column
        return column

    @property
    def _size(self) -> int:
        return len(self._items) + len(self._added)


def _values(attributes: dict[str, Attribute], wanted: str) -> list[Value]:
    """Each once."""
    found = {}
    for name, held in attributes.items():
        if _plain(name) == wanted:
            for value in map(comparable, held if isinstance(held, list) else [held]):
                found[value.text] = value
    return list(found.values())
