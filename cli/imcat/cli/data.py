"""Commands that put data in the store."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imcat.cli import options

if TYPE_CHECKING:
    from imcat.core.settings import Settings

importing = typer.Typer(help="Add files to the store, whole or not at all.", no_args_is_help=True)

Files = Annotated[list[Path], typer.Argument(help="CSV files, which may be gzipped.")]


def import_files(
    settings: "Settings",
    interactions: Sequence[Path] = (),
    items: Sequence[Path] = (),
    *,
    columns: str | None = None,
    rating_scale: float | None = None,
    liked_from: float | None = None,
    dry_run: bool = False,
) -> None:
    """In one transaction. `columns` is for the interactions if there are any, and otherwise for the items.

    Both kinds come together only at a service's start, which must not undo its live changes to the catalogue.
    """
    from imcat.core.files.interactions import InteractionFile
    from imcat.core.files.items import ItemFile
    from imcat.core.files.table import Table
    from imcat.core.importing import import_interactions, import_items
    from imcat.core.store import Database, writing

    names = columns.split(",") if columns else None
    interaction_files = [InteractionFile(Table(path, names), settings.type_weights) for path in interactions]
    item_files = [ItemFile(Table(path, None if interactions else names)) for path in items]
    summary = []
    with Database(settings) as database, writing(database, dry_run=dry_run) as writer:
        if interaction_files:
            summary += import_interactions(writer, interaction_files, rating_scale, liked_from)
        if item_files:
            summary += import_items(writer, item_files, again=not interactions)
    typer.echo("\n".join([*summary, "This was a dry run; nothing was stored."] if dry_run else summary))


@importing.command()
def interactions(
    files: Files,
    columns: options.Columns = None,
    rating_scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
    dry_run: options.DryRun = False,
    home: options.Home = None,
) -> None:
    """Import a row per user and item, with a rating, type or time if there is one."""
    from imcat.core.settings import load_settings

    settings = load_settings(home=home)
    import_files(
        settings, files, columns=columns, rating_scale=rating_scale, liked_from=liked_from, dry_run=dry_run
    )


@importing.command()
def items(
    files: Files, columns: options.Columns = None, dry_run: options.DryRun = False, home: options.Home = None
) -> None:
    """Import a row per item with a tags column, or a row per item and tag. Files merge."""
    from imcat.core.settings import load_settings

    import_files(load_settings(home=home), items=files, columns=columns, dry_run=dry_run)


def ratings(
    scale: Annotated[float | None, typer.Option(help="The top of the rating scale.")] = None,
    liked_from: options.LikedFrom = None,
    home: options.Home = None,
) -> None:
    """Show or change which ratings count as liked."""
    from imcat.core.interactions import FIVE_STARS, RatingRule
    from imcat.core.settings import load_settings
    from imcat.core.store import Database, writing

    with Database(load_settings(home=home)) as database, writing(database) as writer:
        rule = writer.rule or FIVE_STARS
        if scale is not None or liked_from is not None:
            rule = RatingRule.for_scale(rule.scale if scale is None else scale, liked_from)
            writer.set_rule(rule)
    typer.echo(f"Rule: {rule}.")
