"""The command that trains, and how training is shown."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from imcat.cli import options
from imcat.core.errors import TrainingError
from imcat.trainer.config import read_config

if TYPE_CHECKING:
    from imcat.index.model import Model
    from imcat.trainer.fitting import Progress as Step
    from imcat.trainer.fitting import Reporter
    from imcat.trainer.job import Outcome


@contextmanager
def progress_bar() -> Iterator["Reporter"]:
    """On standard error, which leaves standard output to results."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.fields[note]}",
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task("Preparing", total=None, note="")

        def show(now: "Step") -> None:
            note = "" if now.recall is None else f"held-out recall@20 {now.recall:.3f}"
            bar.update(task, description=now.stage, completed=now.done, total=now.expected, note=note)
            # A finished stage would otherwise stop the clock.
            bar.tasks[task].finished_time = None

        yield show


@contextmanager
def leading() -> Iterator[None]:
    """Under torchrun only the first process runs the block. The others take part in its fits, and exit."""
    from imcat.trainer import isolation

    if rank := isolation.rank_in_team():
        isolation.follow()
        raise typer.Exit
    with nullcontext() if rank is None else isolation.one_fitter(leads=True):
        yield


def announce(outcome: "Outcome") -> None:
    state, model, verdict = outcome
    if verdict:
        typer.echo(f"The new model {'passed' if verdict.passed else 'was refused'}: {verdict.reason}")
    if model:
        _describe(model)
    if state == "held":
        typer.echo("It is not live, since a rollback holds. `imcat models activate NAME` makes it so.")


def _describe(model: "Model") -> None:
    training = model.manifest.training
    typer.echo(f"Model {model.name}: {len(model.items):,} items, {training.seconds} s on {training.device}")
    if training.parent:
        typer.echo(f"  started from {training.parent}")
    elif metrics := training.metrics:
        typer.echo(
            f"  held-out recall@20 {metrics['recall@20']:.3f} for {metrics['users']:,} users "
            f"(popular items: {metrics['popular_recall@20']:.3f})"
        )
    if (agreement := training.agreement).rate is not None:
        verdict = "" if agreement.follows_tags else ": too little to give tags as reasons"
        typer.echo(f"  intent agreement {agreement.rate:.2f} (chance: {agreement.chance:.2f}){verdict}")
    if (search := training.search).recall is not None:
        typer.echo(f"  search by {search.index}: {search.recall:.3f} of the exact top 20")
    for intent in model.intents:
        if intent.tags:
            typer.echo(f"  intent {intent.intent}: {intent.label} ({len(intent.tags):,} tags)")


def train(
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish it even if it is worse than the live model.")
    ] = False,
    home: options.Home = None,
) -> None:
    """Train afresh on the store and publish the model. A running service takes it up."""
    from imcat.core.settings import load_settings
    from imcat.trainer import job

    settings = load_settings(home=home)
    chosen = read_config(config, assignments or [], preset=preset, backbone=backbone, seed=seed)
    with leading(), progress_bar() as report:
        outcome = job.train(settings, chosen, device, report, force=force)
    announce(outcome)
    if outcome.state == "refused":
        raise TrainingError("the live model stays; --force would publish the new one all the same")
