"""Commands that run until they are stopped."""

import signal
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from imcat.cli import options
from imcat.cli.data import BAD_ROWS, import_files
from imcat.cli.training import announce, progress_bar
from imcat.core.errors import InputError
from imcat.core.files.reading import Reading

if TYPE_CHECKING:
    from imcat.core.settings import Settings
    from imcat.trainer.config import Device

_GENERATED = "This shop is generated: its products, customers and purchases are all made up."


def demo(
    home: Annotated[Path | None, typer.Option(help="The demo's own folder. [default: imcat-demo]")] = None,
    host: options.Host = None,
    port: options.Port = None,
    workers: options.Workers = None,
    retrain: options.Retrain = True,
    device: options.Device = "auto",
    load: Annotated[
        bool, typer.Option("--load", help="Only import it, into the configured store if that is empty.")
    ] = False,
) -> None:
    """Generate a small shop, train on it and serve it."""
    from imcat.cli.shop import write_shop

    if load:
        _load_shop(home)
        return
    home = home or Path("imcat-demo")
    # Named outright, so that stores configured for real data never get the demo's.
    database_url = f"sqlite:///{quote(str(home.expanduser().resolve() / 'imcat.db'))}"
    settings = _settings(
        home=home,
        database_url=database_url,
        models_url=str(home / "models"),
        host=host,
        port=port,
        workers=workers,
    )
    interactions, items = write_shop(settings.home)
    typer.echo(_GENERATED)
    import_files(settings, [interactions], [items])
    _train_if_needed(settings, device)
    _show_examples(settings)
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
    _show_examples(settings)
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
    settings = _settings(home=home, host=host, port=port, workers=workers)
    # They name a user, so they are for a person and not for a log.
    if sys.stdout.isatty():
        _show_examples(settings)
    _serve(settings, retrain, device)


def scheduler(
    device: options.Device = "auto",
    heartbeat: Annotated[
        Path | None, typer.Option(help="A file to touch every second while all is well, for a health check.")
    ] = None,
    home: options.Home = None,
) -> None:
    """Run the retraining schedule alone, beside `serve --no-retrain`."""
    from imcat.core.settings import load_settings
    from imcat.trainer.schedule import Schedule

    settings = load_settings(home=home)
    _run_as_daemon(settings)
    Schedule(settings, device, beat=heartbeat.touch if heartbeat else lambda: None).run()


def _load_shop(home: Path | None) -> None:
    import tempfile

    from imcat.cli.shop import write_shop
    from imcat.core.settings import load_settings
    from imcat.core.store import Database, Reader

    with Database(settings := load_settings(home=home)) as database, Reader(database) as reader:
        if reader.revision():
            typer.echo(f"The database {database.name} is not empty, so the demo's shop was not loaded.")
            return
    typer.echo(_GENERATED)
    with tempfile.TemporaryDirectory() as folder:
        interactions, items = write_shop(Path(folder))
        import_files(settings, [interactions], [items])


def _run_as_daemon(settings: "Settings") -> None:
    import logging.config

    from imcat.core.logs import log_config

    logging.config.dictConfig(log_config(settings))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def _settings(**flags: object) -> "Settings":
    from imcat.core.settings import load_settings
    from imcat.service.server import check_can_serve

    settings = load_settings(**flags)
    check_can_serve(settings)
    return settings


def _train_if_needed(settings: "Settings", device: "Device") -> None:
    from imcat.trainer import job

    if job.is_up_to_date(settings):
        typer.echo("The live model has already learnt from all of this, or is held.")
        return
    with progress_bar() as report:
        outcome = job.train(settings, None, device, report)
    announce(outcome)


def _show_examples(settings: "Settings") -> None:
    from imcat.core.store import Database, Reader
    from imcat.service.server import address

    with Database(settings) as database, Reader(database) as reader:
        user = quote(reader.first_user() or "USER", safe="")
    key, url = " -H 'X-API-Key: KEY'" if settings.api_key or settings.read_key else "", address(settings)
    typer.echo(f"\nOpen the console at {url}/, or try:")
    typer.echo(f"  curl{key} '{url}/recommend/{user}'\n  curl{key} '{url}/explain?user={user}'\n")


def _serve(settings: "Settings", retrain: bool, device: "Device") -> None:
    from imcat.core.store import Database
    from imcat.index.versions import Versions
    from imcat.service import server
    from imcat.trainer.schedule import Schedule

    if retrain and not find_spec("torch"):
        raise InputError("retraining needs torch; pass --no-retrain, and run `imcat scheduler` where it is")
    # So that a wrong setting is one message now, and not a failure in each worker.
    Database(settings).close()
    Versions.of(settings)
    _run_as_daemon(settings)
    schedule = Schedule(settings, device, only_requests=not retrain)
    with schedule.beside() if find_spec("torch") else nullcontext():
        server.serve(settings)
