"""Commands that put data in the store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imcat.cli import options
from imcat.core.errors import InputError
from imcat.core.files.reading import Reading

if TYPE_CHECKING:
    from imcat.core.importing import Report
    from imcat.core.settings import Settings

importing = typer.Typer(help="Add files to the store, whole or not at all.", no_args_is_help=True)

Files = Annotated[
    list[Path], typer.Argument(help="CSV or the like, JSON Lines, Parquet or xlsx. - is standard input.")
]
BAD_ROWS = Path("imcat-bad-rows.csv")


@contextmanager
def _progress_bar() -> Iterator["Report"]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Opening", total=None)
        yield lambda stage, share: bar.update(task, description=escape(stage), completed=share, total=1.0001)


def import_files(
    settings: "Settings",
    interactions: Sequence[Path] = (),
    items: Sequence[Path] = (),
    reading: Reading = Reading(),  # noqa: B008
    *,
    item_columns: str | None = None,
    rating_scale: float | None = None,
    liked_from: float | None = None,
    bad_rows: Path | None = None,
    dry_run: bool = False,
) -> None:
    """`reading.columns` is for the interactions. Bad rows are skipped if there is a file for them."""
    from imcat.core.files.columns import INTERACTIONS, ITEMS
    from imcat.core.files.output import bad_rows_in
    from imcat.core.files.source import Source
    from imcat.core.files.table import Table
    from imcat.core.importing import import_tables
    from imcat.core.scales import Ratings
    from imcat.core.store import Database

    with Database(settings) as database, _progress_bar() as report, ExitStack() as stack:
        skip = stack.enter_context(bad_rows_in(bad_rows, [*interactions, *items])) if bad_rows else None
        reading = replace(reading, scratch=database.scratch)
        kinds = (interactions, INTERACTIONS, reading), (items, ITEMS, replace(reading, columns=item_columns))
        logs, lists = (
            [Table(Source(path, way), usual, way, skip) for path in paths] for paths, usual, way in kinds
        )
        summary = import_tables(
            database, logs, lists, Ratings(rating_scale, liked_from), dry_run=dry_run, report=report
        )
    typer.echo("\n".join(summary.lines()))
    if summary.skipped:
        typer.echo(f"{summary.skipped:,} bad rows were skipped, and are in {bad_rows}.")


def skipping(skip_bad_rows: bool, bad_rows: Path | None) -> Path | None:
    if bad_rows and bad_rows.suffix != ".csv":
        raise InputError(f"--bad-rows takes a name that ends in .csv, not {bad_rows}")
    return bad_rows or (BAD_ROWS if skip_bad_rows else None)


@importing.command()
def interactions(
    files: Files,
    columns: options.Columns = None,
    use: options.Use = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    rating_scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
    skip_bad_rows: options.SkipBadRows = False,
    bad_rows: options.BadRows = None,
    dry_run: options.DryRun = False,
    home: options.Home = None,
) -> None:
    """Import a row per user and item, with a rating, type or time if there is one."""
    from imcat.core.settings import load_settings

    import_files(
        load_settings(home=home),
        files,
        reading=Reading(columns, use or (), dates, decimal, encoding, sheet),
        rating_scale=rating_scale,
        liked_from=liked_from,
        bad_rows=skipping(skip_bad_rows, bad_rows),
        dry_run=dry_run,
    )


@importing.command()
def items(
    files: Files,
    columns: options.ItemColumns = None,
    use: options.Use = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    skip_bad_rows: options.SkipBadRows = False,
    bad_rows: options.BadRows = None,
    dry_run: options.DryRun = False,
    home: options.Home = None,
) -> None:
    """Import a row per item with a tags column, or a row per item and tag. Files merge."""
    from imcat.core.settings import load_settings

    import_files(
        load_settings(home=home),
        items=files,
        reading=Reading(None, use or (), dates, decimal, encoding, sheet),
        item_columns=columns,
        bad_rows=skipping(skip_bad_rows, bad_rows),
        dry_run=dry_run,
    )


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
