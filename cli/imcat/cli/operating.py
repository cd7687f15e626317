"""Commands that look after an installation."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imcat.cli import options
from imcat.cli.printing import print_json
from imcat.core.errors import InputError, ModelError

if TYPE_CHECKING:
    from imcat.index.backup import Copied


def _contents(copied: "Copied") -> str:
    model = f"the model {copied.model}" if copied.model else "no model"
    return f"{copied.interactions:,} interactions, {copied.items:,} items and {model}"


def backup(
    file: Annotated[Path | None, typer.Argument(help="[default: imcat-backup-DATE-TIME.zip]")] = None,
    home: options.Home = None,
) -> None:
    """Write the store and the live model to one file. The service can go on meanwhile."""
    from datetime import UTC, datetime

    from imcat.core.settings import load_settings
    from imcat.index.backup import back_up

    if file is None or file.is_dir():
        file = (file or Path()) / f"imcat-backup-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}")
    typer.echo(f"{file} holds {_contents(back_up(load_settings(home=home), file))}.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `imcat backup` wrote, from either database.")],
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the store holds now.")] = False,
    home: options.Home = None,
) -> None:
    """Fill the store from a backup, all at once. A running service takes it up."""
    from imcat.core.settings import load_settings
    from imcat.index import backup

    copied = backup.restore(load_settings(home=home), file, overwrite=replace)
    typer.echo(f"Restored {_contents(copied)}.")
    if copied.erased:
        typer.echo(f"{copied.erased:,} more are of users who have been erased since, and were left out.")
    if copied.model_fault:
        raise ModelError(f"the data is restored, but not the model: {copied.model_fault}")


def doctor(as_json: options.AsJson = False, home: options.Home = None) -> None:
    """Check the settings, the stores, Redis, the live model and the trainer. It fails if any of them does."""
    from imcat.cli.checks import findings

    found = list(findings(home))
    if as_json:
        print_json([finding._asdict() for finding in found])
    else:
        typer.echo("\n".join(f"{status:8} {check:12} {detail}" for check, status, detail in found))
    if any(finding.status == "failed" for finding in found):
        raise typer.Exit(1)
