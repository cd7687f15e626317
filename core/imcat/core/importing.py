"""Importing files into the store, whole or not at all, and saying what was understood."""

import gc
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow.compute as pc

from imcat.core.catalogue import Item
from imcat.core.errors import InputError, unknown_name
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import Entry, ItemFile, read_catalogue
from imcat.core.files.table import Table
from imcat.core.import_summary import Summary
from imcat.core.interactions import RatingRule
from imcat.core.scales import Ratings
from imcat.core.sorting import Sorter
from imcat.core.store import Database, Reader, Writer, writing
from imcat.core.store.loading import Load, loading
from imcat.core.store.writer import ItemRow, edited

Report = Callable[[str, float], None]
"""Takes a stage, and the share of it that is done."""


@contextmanager
def _seldom_collected() -> Iterator[None]:
    """Looking for cycles among each batch's rows would take a quarter of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collected()
def import_tables(
    database: Database,
    interactions: Sequence[Table],
    items: Sequence[Table],
    ratings: Ratings,
    *,
    dry_run: bool = False,
    report: Report = lambda *_: None,
) -> Summary:
    """Every file is read and checked before anything is stored.

    Both kinds come together only at a service's start, which must not undo its live changes to the catalogue.
    So item files are then passed over if they are as they were last imported.
    """
    tables, summary = [*interactions, *items], Summary(dry_run=dry_run)
    _check_uses(tables)
    with Reader(database) as reader, tempfile.TemporaryFile(dir=database.scratch) as scratch:
        digest = " ".join(table.digest() for table in items)
        if interactions and items and digest == reader.item_files():
            items, summary.items_passed_over = [], True
        sorter, met, known = Sorter(scratch), Counter[str](), ratings.known_rule(reader.rule())
        for table in interactions:
            for rows, progress in InteractionFile(table, database.type_weights).batches(known):
                sorter.add(rows)
                ratings.add(_ratings_in(rows))
                report(f"Reading {table.name}", progress)
        rule, catalogue = ratings.rule(reader.rule()), read_catalogue(list(map(ItemFile, items)), report)
        summary.of_tables(read := [*interactions, *items])
        if unusable := next((table for table in read if table.skipped == table.rows > 0), None):
            raise InputError(f"{unusable.name}: every row is bad, such as {unusable.first_fault}")
        since, changes = reader.freshness(None).catalogue_revision, list(_changes(reader, catalogue, summary))

        with loading(database, sorter.rows) as load:
            _store(load, sorter, rule, met, summary, report)
            with writing(database, dry_run=dry_run) as writer:
                # A first rating may have come over HTTP meanwhile.
                if rule := ratings.rule(writer.rule):
                    writer.set_rule(rule)
                load.check_turn()
                writer.reveal_import(load.accepted)
                if items:
                    writer.note_item_files(digest)
                changed = _write_items(writer, catalogue, changes, since)

        if interactions:
            summary.of_interactions(sorter.rows, load.accepted, load.left_out, len(met), rule, ratings.count)
        if items:
            summary.of_items(len(catalogue), changed)
        # After an import of items alone, the question is how the store's interactions fit them.
        summary.of_fit(met if interactions else reader.item_counts(), catalogue.keys(), reader)
    return summary


def _check_uses(tables: Sequence[Table]) -> None:
    names = {name.casefold(): name for table in tables for name in table.columns}
    for _, column in tables[0].reading.uses():
        if column and column.casefold() not in names:
            raise unknown_name("column", column, names.values())


def _ratings_in(rows: Any) -> Any:
    return rows["value"].filter(pc.equal(rows["type"], "rating")).to_numpy(zero_copy_only=False)


def _store(
    load: Load, sorter: Sorter, rule: RatingRule | None, met: Counter[str], summary: Summary, report: Report
) -> None:
    done = 0
    for table in sorter:
        for count in load.add(table):
            report("Storing", (done := done + count) / sorter.rows)
        counts = pc.value_counts(table["item"])
        met.update(dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True)))
        summary.users += pc.count_distinct(table["user"]).as_py()
        summary.liked += int((_ratings_in(table) >= rule.liked_from).sum()) if rule else 0


def _changes(reader: Reader, catalogue: dict[str, Entry], summary: Summary) -> Iterator[ItemRow]:
    """Worked out beforehand, since the database is held while they are written."""
    tags: set[str] = set()
    for id_, stored in reader.each_item(sorted(catalogue)):
        item, row = edited(id_, stored, partial(_merged, id_, catalogue[id_]))
        tags |= catalogue[id_].item.tags
        if item.deleted:
            summary.deleted.append(id_)
        elif not item.tags:
            summary.untagged.append(id_)
        if row:
            yield row
    summary.tags = len(tags)


def _write_items(writer: Writer, catalogue: dict[str, Entry], rows: list[ItemRow], since: int) -> int:
    """Returns how many changed. The row of one that has been edited `since` is worked out again."""
    stale = writer.items_changed(since) & catalogue.keys()
    writer.put_items(rows := [row for row in rows if row.id not in stale])
    return (
        len(rows)
        + writer.edit_items([(id_, partial(_merged, id_, catalogue[id_])) for id_ in stale]).accepted
    )


def _merged(id_: str, entry: Entry, stored: Item | None) -> Item:
    try:
        (item := entry.onto(stored)).check()
    except InputError as error:
        raise InputError(f"the item {id_!r}: {error}") from None
    return item
