"""The command that takes results out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from imcat.cli import options
from imcat.cli.training import progress_bar


def export(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path("imcat-export"),
    n: Annotated[int, typer.Option("--n", "-n", min=1, max=1000, help="How many items for each user.")] = 10,
    suffix: Annotated[Literal["csv", "parquet"], typer.Option("--format", help="The files' format.")] = "csv",
    home: options.Home = None,
) -> None:
    """Write every user's top items, the users' and items' embeddings, and the tag clusters."""
    from imcat.core.errors import InputError
    from imcat.core.settings import load_settings
    from imcat.index.export import export as write_files
    from imcat.trainer.fitting import Progress

    if folder.suffix in (".csv", ".parquet"):
        raise InputError(f"an export is several files; name a folder, and pass --format {folder.suffix[1:]}")
    settings = load_settings(home=home)
    with progress_bar() as report:
        paths = write_files(settings, folder, suffix, n, lambda *users: report(Progress("Ranking", *users)))
    typer.echo("\n".join(f"Wrote {path}" for path in paths))
