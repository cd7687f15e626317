"""Commands that show the models, and choose the live one."""

from typing import Annotated, Any

import typer

from imcat.cli import options
from imcat.cli.printing import print_json, print_table
from imcat.core.errors import InputError

app = typer.Typer(help="List and compare the models, and roll back.", invoke_without_command=True)

_TRAININGS_SHOWN = 5


def _settings(context: typer.Context, home: options.Home) -> Any:
    from imcat.core.settings import load_settings

    return load_settings(home=home or context.find_root().obj)


def _figure(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value


@app.callback()
def default(context: typer.Context, as_json: options.AsJson = False, home: options.Home = None) -> None:
    context.find_root().obj = home
    if not context.invoked_subcommand:
        list_(context, as_json)


@app.command("list")
def list_(context: typer.Context, as_json: options.AsJson = False, home: options.Home = None) -> None:
    """The models that are kept, and the latest trainings. This is the default."""
    from imcat.core.store import Database
    from imcat.index.overview import overview
    from imcat.index.versions import Versions

    with Database(settings := _settings(context, home)) as database:
        found = overview(database, Versions.of(settings))
    if as_json:
        print_json(found)
        return
    models = [
        [
            model["model"],
            ("live, held" if found["held"] else "live") if model["live"] else "",
            _figure(model.get("metrics", {}).get("recall@20")),
            model.get("parent"),
            model.get("error") or (model["verdict"] or {}).get("reason"),
        ]
        for model in found["models"]
    ]
    print_table(["Model", "", "Recall@20", "Started from", "Verdict"], *models)
    if not models:
        typer.echo("There is none yet; run `imcat train`.")
    if runs := found["trainings"][:_TRAININGS_SHOWN]:
        rows = [
            [
                f"{run['started']:%Y-%m-%d %H:%M:%S}",
                run["cause"],
                run["state"],
                "{stage}, {done} of {expected}".format(**run["progress"])
                if run["progress"]
                else run["model"] or run["reason"],
            ]
            for run in runs
        ]
        typer.echo()
        print_table(["Training (UTC)", "Cause", "State", ""], *rows)


@app.command()
def compare(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Two models; or one, beside the live one. [default: the newest two]"),
    ] = None,
    as_json: options.AsJson = False,
    home: options.Home = None,
) -> None:
    """Their figures, the settings and intents that differ, and accuracy on likes that neither has seen."""
    from imcat.trainer.comparing import compared

    found = compared(_settings(context, home), names or [])
    if as_json:
        print_json(found)
        return
    first, second = found.values()
    rows = [[name, *(_figure(one.get(name)) for one in (first, second))] for name in first | second]
    print_table(["", *found], *rows)


@app.command()
def rollback(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="[default: the one before the live one]")] = None,
    home: options.Home = None,
) -> None:
    """Go back to an earlier model. No retraining replaces it until `imcat models release`."""
    from imcat.index.versions import Versions

    if name is None:
        versions = Versions.of(_settings(context, home))
        if not (earlier := versions.latest_sound(versions.current() or "")):
            raise InputError("there is no sound model before the live one")
        name = earlier.name
    activate(context, name, home)


@app.command()
def activate(context: typer.Context, name: str, home: options.Home = None) -> None:
    """Make a model the live one. Any but the newest is then held."""
    from imcat.core.store import Database
    from imcat.index.versions import LOCK, Versions

    versions = Versions.of(settings := _settings(context, home))
    with Database(settings) as database, database.lock(LOCK):
        versions.activate(name)
        held = ", and is held until `imcat models release`" if versions.pointer().held else ""
    typer.echo(f"{name} is live{held}.")


@app.command()
def release(context: typer.Context, home: options.Home = None) -> None:
    """Lift a rollback's hold, so that the next model goes live."""
    from imcat.core.store import Database
    from imcat.index.versions import LOCK, Versions

    with Database(settings := _settings(context, home)) as database, database.lock(LOCK):
        Versions.of(settings).release()
    typer.echo("No model is held. The next that is published goes live.")
