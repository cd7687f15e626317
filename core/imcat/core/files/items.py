"""A file of items: a row per item with a column of tags, or a row per item and tag."""

from collections.abc import Iterable, Iterator

from imcat.core.catalogue import Attribute, Item
from imcat.core.files import columns
from imcat.core.files.table import Table, plain_name
from imcat.core.ids import canonical_tag, check_id


class ItemFile:
    def __init__(self, table: Table) -> None:
        self.table = table
        plain = [plain_name(column) for column in table.columns]
        # Beside `id`, a column such as `artist` or `isbn` describes the item and is not its key.
        bare_id = "id" in plain and not any(name in columns.ITEM and name.endswith("id") for name in plain)
        self._item = table.require("item", ("id",) if bare_id else columns.ITEM)
        self._title = table.find("title", columns.TITLE)
        self.roles: dict[int | None, str] = {self._item: "item", self._title: "title"}
        self._separators: dict[int, str] = {}
        self._attributes: list[int] = []
        # Who set a tag, and when, says nothing of the item.
        tagging_log = any(name in columns.USER for name in plain) and "tag" in plain
        for column, name in enumerate(plain):
            if name in columns.TAG_LISTS or name in columns.SINGLE_TAGS:
                self._separators[column] = self._separator(column) if name in columns.TAG_LISTS else "|"
                self.roles[column] = f"tags, split at {self._separators[column]!r}"
            elif column not in self.roles and name and not tagging_log:
                self._attributes.append(column)
                self.roles[column] = "attribute"

    def _separator(self, column: int) -> str:
        """The first of `|`, `;` and `,` that the column uses: the later ones may be part of a tag."""
        used = {mark for row in self.table.rows() for mark in "|;," if mark in row[column]}
        return next((mark for mark in "|;," if mark in used), "|")

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        for row in self.table.rows():
            title = None if self._title is None else row[self._title].strip() or None
            tags = {
                canonical_tag(tag)
                for column, mark in self._separators.items()
                for tag in row[column].split(mark)
            }
            attributes: dict[str, Attribute] = {
                self.table.columns[column]: row[column] for column in self._attributes if row[column]
            }
            yield self.table.cell(row, self._item, check_id), Item(title, tags - {""}, attributes)


def read_catalogue(files: Iterable[ItemFile]) -> dict[str, Item]:
    """Every item of the files, with the rows that name the same one merged."""
    catalogue: dict[str, Item] = {}
    for file in files:
        for id_, item in file:
            catalogue.setdefault(id_, Item()).merge(item)
    return catalogue
