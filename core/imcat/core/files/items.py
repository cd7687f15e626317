"""A file of items: a row per item with a column of tags, or a row per item and tag."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.files import columns
from imcat.core.files.batches import NULLS, Batch
from imcat.core.files.cells import attribute_reader, tag_reader
from imcat.core.files.table import BLANKS, Table

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_TOTALS = ("total", "totals", "grandtotal", "sum")


@dataclass
class Entry:
    """What files say of an item."""

    item: Item = field(default_factory=Item)
    hidden: bool | None = None

    def onto(self, stored: Item | None) -> Item:
        """Tags add up, and a title or attribute replaces the stored one. A deleted item stays so."""
        item = stored or Item()
        if not item.deleted:
            item.merge(self.item)
            item.hidden = item.hidden if self.hidden is None else self.hidden
        return item


def _title(text: str) -> str | None:
    return None if (text := text.strip()) in NULLS else unicodedata.normalize("NFC", text)


def _flag(text: str) -> bool | None:
    if text not in BLANKS and text.strip().lower() not in _FLAGS:
        raise InputError("it must be true or false")
    return _FLAGS.get(text.strip().lower())


class ItemFile:
    def __init__(self, table: Table) -> None:
        self.table, plain = table, list(map(columns.plain_name, table.columns))
        # RecBole's name for genres.
        table.roles["tags"] += [n for n, name in enumerate(table.columns) if name == "class:token_seq"]
        # Who set a tag, and when, says nothing of the item.
        tagging_log = "tag" in plain and any(name in columns.USER for name in plain)
        taken = {column for found in table.roles.values() for column in found}
        self._attributes = {
            n: columns.without_type(table.columns[n])
            for n, name in enumerate(plain)
            # Lists are often capped by category, which takes an attribute.
            if name and not tagging_log and (n not in taken or name == "category")
        }
        if len(set(self._attributes.values())) < len(self._attributes):
            twice = next(name for name in self._attributes.values() if table.columns.count(name) != 1)
            raise InputError(f"{table.name} has two columns called {twice!r}; rename one")

    def rows(self, report: Callable[[float], None] = lambda _: None) -> Iterator[tuple[str, Entry]]:
        """The file is read twice, since how a column is written depends on all of it."""
        table, distinct = (
            self.table,
            {n: dict[str, None]() for n in (*self.table.roles["tags"], *self._attributes)},
        )
        for batch in table.format.batches():
            for column, texts in distinct.items():
                texts |= dict.fromkeys(batch.column(column))
            report(batch.progress / 4)
        tags = {n: tag_reader(table.columns[n], list(distinct[n])) for n in table.roles["tags"]}
        attributes = {n: attribute_reader(table, n, list(distinct[n])) for n in self._attributes}
        for n in distinct:
            table.meanings[n] = "; ".join(readers[n][1] for readers in (tags, attributes) if n in readers)
        del distinct
        for batch in table.format.batches():
            found = self._entries(
                batch, *({n: read for n, (read, _) in one.items()} for one in (tags, attributes))
            )
            yield from (found[row] for row in table.sound_rows(batch))
            report((1 + 3 * batch.progress) / 4)

    def _entries(
        self, batch: Batch, tags: dict[int, Callable[[str], Any]], attributes: dict[int, Callable[[str], Any]]
    ) -> list[tuple[str, Entry]]:
        table, nothing = self.table, [None] * len(batch.lines)
        ids = table.ids(batch, table.roles["item"][0])
        titles: Any = nothing if (n := table.column("title")) is None else table.parsed(batch, n, _title)
        flags: Any = nothing if (n := table.column("hidden")) is None else table.parsed(batch, n, _flag)
        tagged = [table.parsed(batch, n, read) for n, read in tags.items()]
        described = {self._attributes[n]: table.parsed(batch, n, read) for n, read in attributes.items()}
        found = []
        for row, id_ in enumerate(ids):
            values = {name: column[row] for name, column in described.items() if column[row] is not None}
            item = Item(titles[row], set().union(*(column[row] or () for column in tagged)), values)  # type: ignore[arg-type]
            try:
                item.check()
                if (
                    not item.title
                    and not item.tags
                    and item.attributes
                    and columns.plain_name(id_ or "") in _TOTALS
                ):
                    raise InputError(f"{id_!r} looks like a row of totals, and not an item")
            except InputError as error:
                batch.faults.setdefault(row, str(error))
            found.append((id_ or "", Entry(item, flags[row])))
        return found


def read_catalogue(
    files: Iterable[ItemFile], report: Callable[[str, float], None] = lambda *_: None
) -> dict[str, Entry]:
    """Every item of the files, with the rows that name the same one merged."""
    catalogue: dict[str, Entry] = {}
    for file in files:
        for id_, entry in file.rows(partial(report, f"Reading {file.table.name}")):
            if (first := catalogue.setdefault(id_, entry)) is not entry:
                first.item.merge(entry.item)
                first.hidden = first.hidden if entry.hidden is None else entry.hidden
    return catalogue
