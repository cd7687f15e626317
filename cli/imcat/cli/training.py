"""The command that trains, and how training is shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from imcat.cli import options
from imcat.trainer.config import read_config

if TYPE_CHECKING:
    from imcat.index.model import Model
    from imcat.trainer.fitting import Progress as Step
    from imcat.trainer.fitting import Reporter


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


def announce(model: "Model") -> None:
    training = model.manifest.training
    typer.echo(f"Model {model.name}: {len(model.items):,} items, {training.seconds} s on {training.device}")
    if metrics := training.metrics:
        typer.echo(
            f"  held-out recall@20 {metrics['recall@20']:.3f} for {metrics['users']:,} users "
            f"(popular items: {metrics['popular_recall@20']:.3f})"
        )
    if (agreement := training.agreement).rate is not None:
        verdict = "" if agreement.follows_tags else ": too little to give tags as reasons"
        typer.echo(f"  intent agreement {agreement.rate:.2f} (chance: {agreement.chance:.2f}){verdict}")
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
    home: options.Home = None,
) -> None:
    """Train on the store and publish the model. A running service takes it up."""
    from imcat.core.settings import load_settings
    from imcat.trainer import job

    settings = load_settings(home=home)
    chosen = read_config(config, assignments or [], preset=preset, backbone=backbone, seed=seed)
    with progress_bar() as report:
        model = job.train(settings, chosen, device, report)
    announce(model)
