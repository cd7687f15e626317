"""Importing files into the store, and saying what was understood."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.store import Writer


def import_interactions(
    writer: Writer,
    files: Sequence[InteractionFile],
    rating_scale: float | None = None,
    liked_from: float | None = None,
) -> list[str]:
    """Add the files' rows. Returns the lines of a summary."""
    rule = _choose_rule(writer.rule, files, rating_scale, liked_from)
    if rule:
        writer.set_rule(rule)
    ratings = liked = 0

    def checked(file: InteractionFile) -> Iterator[Interaction]:
        nonlocal ratings, liked
        for row in file:
            if rule and row.type == "rating" and row.value is not None:
                try:
                    rule.check(row.value)
                except InputError as error:
                    raise file.table.error(error) from None
                ratings += 1
                liked += rule.likes(row.value)
            yield row

    written = writer.add_interactions(chain.from_iterable(map(checked, files)))
    summary = [
        *map(_describe, files),
        f"{written.accepted:,} new interactions, {written.duplicates - writer.left_out:,} duplicates",
    ]
    if writer.left_out:
        summary.append(
            f"{writer.left_out:,} rows were left out: they are not dated after their users' erasure."
        )
    if ratings:
        summary.append(f"Rule: {rule} ({liked:,} of {ratings:,} are liked). --liked-from changes it.")
    return summary


def import_items(writer: Writer, files: Sequence[ItemFile], *, again: bool = True) -> list[str]:
    """Merge the files into the catalogue. Returns the lines of a summary.

    Merging the same files `again` undoes what has been changed over HTTP since.
    """
    if not writer.note_item_files(" ".join(file.table.digest() for file in files)) and not again:
        return ["The item files are as they were last imported, so the catalogue is left as it is."]
    catalogue = read_catalogue(files)
    deleted = []

    def merge(id_: str, stored: Item | None) -> Item:
        item = stored or Item()
        if item.deleted:
            deleted.append(id_)
            return item
        item.merge(catalogue[id_])
        try:
            item.check()
        except InputError as error:
            raise InputError(f"the item {id_!r}: {error}") from None
        return item

    written = writer.edit_items([(id_, partial(merge, id_)) for id_ in catalogue])
    tags = set(chain.from_iterable(item.tags for item in catalogue.values()))
    summary = [
        *map(_describe, files),
        f"{written.accepted:,} new or changed items, {written.duplicates - len(deleted):,} unchanged, "
        f"{len(tags):,} distinct tags",
    ]
    if deleted:
        summary.append(
            f"{len(deleted):,} deleted items, such as {deleted[0]!r}, stay deleted. PUT /items restores one."
        )
    return summary


def _describe(file: InteractionFile | ItemFile) -> str:
    roles = (f"{name} ({file.roles.get(n, 'ignored')})" for n, name in enumerate(file.table.columns))
    return f"{file.table.path}: {', '.join(roles)}"


def _choose_rule(
    stored: RatingRule | None, files: Sequence[InteractionFile], scale: float | None, liked_from: float | None
) -> RatingRule | None:
    if stored is None:
        scale = _evident_scale(files) if scale is None else scale
        if scale is None and liked_from is not None:
            raise InputError("--liked-from needs ratings, and no file has a rating column")
        return None if scale is None else RatingRule.for_scale(scale, liked_from)
    if scale not in (None, stored.scale):
        raise InputError(
            f"the store's ratings are out of {stored.scale:g}, not {scale:g}, and one scale holds for all. "
            f"Convert the file or, if the stored scale is wrong, run `imcat ratings --scale {scale:g}`"
        )
    return stored if liked_from is None else RatingRule(stored.scale, liked_from)


def _evident_scale(files: Sequence[InteractionFile]) -> float | None:
    """The top of the files' scale, where their ratings leave no doubt of it."""
    rows = chain.from_iterable(file for file in files if file.may_hold_ratings)
    ratings = {row.value for row in rows if row.type == "rating" and row.value is not None}
    if not ratings:
        return None
    if ratings == {0, 1}:
        return 1
    highest = max(ratings)
    for scale in (5, 10, 100):
        if 0.8 * scale < highest <= scale:
            return scale
    raise InputError(
        f"the ratings run from {min(ratings):g} to {highest:g}, which leaves their scale in doubt. "
        "Give its top with --rating-scale or, if they are counts, call the column 'count'"
    )
