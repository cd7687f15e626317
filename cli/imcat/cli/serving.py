"""Commands that run until they are stopped."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from imcat.cli import options
from imcat.cli.data import BAD_ROWS, import_files
from imcat.cli.training import announce, progress_bar
from imcat.core.files.reading import Reading

if TYPE_CHECKING:
    from imcat.core.settings import Settings
    from imcat.trainer.config import Device


def demo(
    home: Annotated[Path, typer.Option(help="The demo's own folder.")] = Path("imcat-demo"),
    host: options.Host = None,
    port: options.Port = None,
    workers: options.Workers = None,
    retrain: options.Retrain = True,
    device: options.Device = "auto",
) -> None:
    """Generate a small shop, train on it and serve it."""
    from imcat.cli.shop import write_shop

    # Named outright, so that a database configured for real data never gets the demo's.
    database_url = f"sqlite:///{quote(str(home.expanduser().resolve() / 'imcat.db'))}"
    settings = _settings(home=home, database_url=database_url, host=host, port=port, workers=workers)
    interactions, items = write_shop(settings.home)
    typer.echo("This shop is generated: its products, customers and purchases are all made up.")
    import_files(settings, [interactions], [items])
    _train_if_needed(settings, device)
    _serve(settings, retrain, device)


def up(
    interactions: Annotated[Path, typer.Argument(help="A file with a row per user and item.")],
    items: Annotated[list[Path] | None, typer.Argument(help="Files of titles and tags.")] = None,
    columns: options.Columns = None,
    item_columns: options.ItemColumns = None,
    use: options.Use = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    rating_scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
    skip_bad_rows: options.SkipBadRows = False,
    host: options.Host = None,
    port: options.Port = None,
    workers: options.Workers = None,
    retrain: options.Retrain = True,
    device: options.Device = "auto",
    home: options.Home = None,
) -> None:
    """Import files, train and serve."""
    settings = _settings(home=home, host=host, port=port, workers=workers)
    import_files(
        settings,
        [interactions],
        items or [],
        Reading(columns, use or (), dates, decimal, encoding),
        item_columns=item_columns,
        bad_rows=BAD_ROWS if skip_bad_rows else None,
        rating_scale=rating_scale,
        liked_from=liked_from,
    )
    _train_if_needed(settings, device)
    _serve(settings, retrain, device)


def serve(
    host: options.Host = None,
    port: options.Port = None,
    workers: options.Workers = None,
    retrain: options.Retrain = True,
    device: options.Device = "auto",
    home: options.Home = None,
) -> None:
    """Serve the live model over HTTP."""
    _serve(_settings(home=home, host=host, port=port, workers=workers), retrain, device)


def scheduler(device: options.Device = "auto", home: options.Home = None) -> None:
    """Run the retraining schedule alone, beside `serve --no-retrain`."""
    import logging
    import threading

    from imcat.core.settings import load_settings
    from imcat.trainer.schedule import run_schedule

    settings = load_settings(home=home)
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("imcat").setLevel(logging.INFO)
    typer.echo(f"Retraining every {settings.retrain_every:g} s when {settings.home} has new data")
    run_schedule(settings, device, threading.Event())


def _settings(**flags: object) -> "Settings":
    from imcat.core.settings import load_settings
    from imcat.service.server import check_can_serve

    settings = load_settings(**flags)
    check_can_serve(settings)
    return settings


def _train_if_needed(settings: "Settings", device: "Device") -> None:
    from imcat.trainer import job

    if job.is_up_to_date(settings):
        typer.echo("The live model has already learnt from all of this.")
        return
    with progress_bar() as report:
        model = job.retrain(settings, device, report)
    announce(model)


def _serve(settings: "Settings", retrain: bool, device: "Device") -> None:
    from imcat.core.store import Database, Reader
    from imcat.index.versions import Versions
    from imcat.service import server
    from imcat.trainer.schedule import scheduled

    with Database(settings) as database, Reader(database) as reader:
        user = quote(reader.first_user() or "USER", safe="")
    if Versions(settings.models).current() is None:
        typer.echo(
            f"{settings.home} has no model yet. Interactions are taken now; lists follow the first training."
        )
    key = " -H 'X-API-Key: KEY'" if settings.api_key or settings.read_key else ""
    url = server.address(settings)
    typer.echo(f"\nTry:\n  curl{key} '{url}/recommend/{user}'\n  curl{key} '{url}/explain?user={user}'\n")
    with scheduled(settings, device) if retrain else nullcontext():
        server.serve(settings)
