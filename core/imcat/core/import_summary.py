"""What an import understood and did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from imcat.core.files.table import Table
from imcat.core.interactions import RatingRule
from imcat.core.store import Reader


@dataclass
class Summary:
    dry_run: bool
    items_passed_over: bool = False
    accepted: int = 0
    duplicates: int = 0
    skipped: int = 0
    users: int = 0
    liked: int = 0
    tags: int = 0
    deleted: list[str] = field(default_factory=list)
    untagged: list[str] = field(default_factory=list)
    outside_catalogue: int = 0
    """Interactions whose item is not in it."""
    _lines: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        passed_over = "The item files are as they were last imported, so the catalogue is left as it is."
        ending = [passed_over] * self.items_passed_over + [
            "This was a dry run; nothing was stored."
        ] * self.dry_run
        return self._lines + ending

    def of_tables(self, tables: Sequence[Table]) -> None:
        self._lines += [table.describe() for table in tables]
        self.skipped = sum(table.skipped for table in tables)

    def of_interactions(
        self, rows: int, accepted: int, left_out: int, items: int, rule: RatingRule | None, ratings: int
    ) -> None:
        self.accepted += accepted
        self.duplicates += rows - accepted
        self._lines.append(
            f"{accepted:,} new interactions, {rows - accepted - left_out:,} duplicates; "
            f"{self.users:,} users and {items:,} items"
        )
        if left_out:
            self._lines.append(
                f"{left_out:,} rows were left out: they are not dated after their users' erasure."
            )
        if ratings:
            self._lines.append(
                f"Rule: {rule} ({self.liked:,} of {ratings:,} are liked). --liked-from changes it."
            )

    def of_items(self, count: int, changed: int) -> None:
        self.accepted += changed
        self.duplicates += count - changed
        self._lines.append(
            f"{changed:,} new or changed items, {count - changed - len(self.deleted):,} unchanged, "
            f"{self.tags:,} distinct tags"
        )
        if self.deleted:
            self._lines.append(
                f"{len(self.deleted):,} deleted items, such as {self.deleted[0]!r}, stay deleted. "
                "PUT /items restores one."
            )
        if self.untagged:
            self._lines.append(f"{len(self.untagged):,} items have no tags, such as {self.untagged[0]!r}.")

    def of_fit(self, met: Mapping[str, int], imported: Collection[str], reader: Reader) -> None:
        """`met` has each item's number of interactions. A dry run's `imported` items are not in the store."""
        stored = reader.tagged_among(met)
        missing = [id_ for id_ in met if id_ not in stored and id_ not in imported]
        self.outside_catalogue = sum(met[id_] for id_ in missing)
        if missing and not imported and not reader.items(1, ""):
            self._lines.append("The catalogue is empty, so no item has tags; `imcat import items` adds them.")
        elif missing:
            self._lines.append(
                f"{self.outside_catalogue:,} interactions are with {len(missing):,} items that are not in "
                f"the catalogue, such as {max(missing, key=met.__getitem__)!r}."
            )
        if not imported and (bare := [id_ for id_, has_tags in stored.items() if not has_tags]):
            self.untagged = bare
            self._lines.append(f"{len(bare):,} of these items have no tags, such as {bare[0]!r}.")
