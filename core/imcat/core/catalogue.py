"""What is known of an item."""

from dataclasses import dataclass, field


@dataclass
class Item:
    title: str | None = None
    tags: set[str] = field(default_factory=set)
    attributes: dict[str, str] = field(default_factory=dict)

    def merge(self, newer: "Item") -> bool:
        """Tags add up; a newer title or attribute replaces the older. Returns whether anything changed."""
        title = newer.title or self.title
        same = (
            title == self.title
            and newer.tags <= self.tags
            and newer.attributes.items() <= self.attributes.items()
        )
        self.title = title
        self.tags |= newer.tags
        self.attributes |= newer.attributes
        return not same
