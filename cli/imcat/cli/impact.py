"""Commands that show whether the lists help."""

from typing import Annotated, Any

import typer

from imcat.cli import options
from imcat.cli.printing import print_json, print_table
from imcat.core.tickets import MAX_DAYS, Placement

experiments = typer.Typer(help="Split the users between two models, and compare.", no_args_is_help=True)

Number = Annotated[int | None, typer.Argument(min=1, max=2**31 - 1, help="[default: the latest]")]
_ARM = "A model's name, live or popular."
_VERDICTS = {
    "too early": "It is too early to tell: each arm needs 50 users, and 10 in all must have clicked.",
    "unclear": "The arms' click-through is not clearly different.",
    "control": "The control has the higher click-through.",
    "treatment": "The treatment has the higher click-through.",
}


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"


def _cell(name: str, value: Any) -> object:
    if name.endswith(("click_through", "clicking")):
        return _percent(value)
    return f"{value:,}" if isinstance(value, int) else value


def _print_rows(rows: list[dict[str, Any]]) -> None:
    names = [name for name in rows[0] if name != "interactions"]
    heading: list[object] = [
        name.replace("_through", "-through").replace("_", " ").capitalize() for name in names
    ]
    print_table(heading, *([_cell(name, row[name]) for name in names] for row in rows))


def traffic(
    days: Annotated[int, typer.Option(min=1, max=MAX_DAYS, help="How far back, with today.")] = 30,
    model: Annotated[str | None, typer.Option(help="Only this model's answers.")] = None,
    placement: Annotated[Placement | None, typer.Option(help="Only this kind of list.")] = None,
    as_json: options.AsJson = False,
    home: options.Home = None,
) -> None:
    """Answers and click-through, by model, placement and intent."""
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.core.store.traffic import report

    with Database(load_settings(home=home)) as database:
        found = report(database, days, model, placement)
    if as_json:
        print_json(found)
        return
    total = found["total"]
    typer.echo(f"{total['answers']:,} answers in {days} days, of which {total['clicked']:,} led to a click.")
    for rows in filter(None, (found[name] for name in ("models", "placements", "intents"))):
        typer.echo()
        _print_rows(rows)


@experiments.command()
def start(
    treatment: Annotated[str, typer.Argument(help=_ARM)],
    control: Annotated[str, typer.Option(help=_ARM)] = "live",
    share: Annotated[float, typer.Option(help="Of the users, who get the treatment.")] = 0.5,
    home: options.Home = None,
) -> None:
    """Begin one. A running service takes it up within about a second."""
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.index.experimenting import start_experiment
    from imcat.index.versions import Versions

    with Database(settings := load_settings(home=home)) as database:
        started = start_experiment(database, Versions.of(settings), control, treatment, share)
    typer.echo(
        f"Experiment {started.id} gives {100 * share:g}% of the users {treatment}, and the rest {control}."
    )


@experiments.command()
def show(number: Number = None, as_json: options.AsJson = False, home: options.Home = None) -> None:
    """Each arm's figures, and their differences with 95% intervals."""
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.core.store.experiments import Experiments

    with Database(load_settings(home=home)) as database:
        found = (record := Experiments(database)).results(record.get(number))
    if as_json:
        print_json(found)
        return
    until = f"to {found['ended']:%Y-%m-%d %H:%M} UTC" if found["ended"] else "UTC, and still running"
    typer.echo(f"Experiment {found['experiment']}, from {found['started']:%Y-%m-%d %H:%M} {until}\n")
    _print_rows(found["arms"])
    typer.echo()
    for name, title in {"click_through": "Click-through", "users_clicking": "Users clicking"}.items():
        if lead := found[name]:
            value, low, high = (f"{100 * share:+.2f}" for share in lead.values())
            typer.echo(f"{title}, treatment less control: {value} points (95% interval: {low} to {high})")
    typer.echo(_VERDICTS[found["verdict"]])


@experiments.command()
def stop(number: Number = None, home: options.Home = None) -> None:
    """End it, and show its figures. Everyone has the live model again."""
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.core.store.experiments import Experiments

    with Database(load_settings(home=home)) as database:
        stopped = Experiments(database).stop(number)
    show(stopped.id, home=home)


@experiments.command("list")
def list_(as_json: options.AsJson = False, home: options.Home = None) -> None:
    """The latest hundred."""
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.core.store.experiments import Experiments, described

    with Database(load_settings(home=home)) as database:
        found = list(map(described, Experiments(database).recent()))
    if as_json:
        print_json({"experiments": found})
    elif found:
        times = ("started", "ended")
        _print_rows(
            [one | {name: one[name] and f"{one[name]:%Y-%m-%d %H:%M}" for name in times} for one in found]
        )
    else:
        typer.echo(
            "There is none yet; `imcat experiments start popular` compares the live model with popularity."
        )
