"""What is known of an item."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from imcat.core.errors import InputError
from imcat.core.ids import MAX_ID_LENGTH

MAX_TAGS = 5000
MAX_ATTRIBUTES = 500
MAX_TITLE_LENGTH = 10_000
MAX_OVERLAY = 10_000
"""Past this many new or retagged items, retraining does not wait for its interval."""

Scalar = str | int | float | bool
Attribute = Scalar | list[Scalar]


@dataclass
class Item:
    title: str | None = None
    tags: set[str] = field(default_factory=set)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    hidden: bool = False
    deleted: bool = False

    def merge(self, newer: "Item") -> None:
        """As files do: tags add up, and a newer title or attribute replaces the older."""
        self.title = newer.title or self.title
        self.tags |= newer.tags
        self.attributes |= newer.attributes

    def patched(self, fields: Mapping[str, Any]) -> Self:
        """With those fields replaced. Attributes are replaced one by one, and None removes one."""
        attributes = self.attributes | fields.get("attributes", {})
        patched = replace(self, **fields)
        patched.tags = set(patched.tags)
        patched.attributes = {name: value for name, value in attributes.items() if value is not None}
        return patched

    def remains(self) -> "Item":
        """What deleting it leaves. The tags still say what those who liked it like."""
        return Item(tags=self.tags, deleted=True)

    def check(self) -> None:
        # PostgreSQL could not store it.
        if "\0" in (self.title or ""):
            raise InputError("a title cannot hold the character NUL", "title")
        for name, size, limit, what in (
            ("title", len(self.title or ""), MAX_TITLE_LENGTH, "characters in its title"),
            ("tags", len(self.tags), MAX_TAGS, "tags"),
            ("tags", max(map(len, self.tags), default=0), MAX_ID_LENGTH, "characters in a tag"),
            ("attributes", len(self.attributes), MAX_ATTRIBUTES, "attributes"),
        ):
            if size > limit:
                raise InputError(f"an item has at most {limit:,} {what}, not {size:,}", name)
