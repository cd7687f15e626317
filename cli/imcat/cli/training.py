"""Commands that train."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imcat.cli import options
from imcat.trainer.config import read_config

if TYPE_CHECKING:
    from imcat.index.model import Model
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
        yield lambda now: bar.update(
            task,
            description=now.stage,
            completed=now.done,
            total=now.expected,
            note="" if now.recall is None else f"held-out recall@20 {now.recall:.3f}",
        )


def announce(model: "Model") -> None:
    training = model.manifest.training
    typer.echo(f"Model {model.name}: {len(model.items):,} items, {training.seconds} s on {training.device}")
    for intent in model.intents:
        if intent.tags:
            typer.echo(f"  intent {intent.intent}: {intent.label} ({len(intent.tags):,} tags)")


def train(
    device: options.Device = "auto",
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    home: options.Home = None,
) -> None:
    """Train on the store and publish the model. A running service takes it up."""
    from imcat.core.settings import load_settings
    from imcat.trainer import job

    settings, chosen = load_settings(home=home), read_config(config, assignments or [], seed)
    with progress_bar() as report:
        model = job.train(settings, chosen, device, report)
    announce(model)


def evaluate(
    split: Annotated[Path | None, typer.Option(help="A folder of train, valid, test and tags files.")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Learn from valid too, before the test.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: options.Device = "auto",
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    home: options.Home = None,
) -> None:
    """Measure accuracy on a split, or on a random one of the store. Nothing is published."""
    from imcat.core.settings import load_settings
    from imcat.trainer import evaluation, job

    settings, chosen = load_settings(home=home), read_config(config, assignments or [], seed)
    if split:
        data = evaluation.Split.read(split)
    else:
        data = evaluation.Split.at_random(job.read_snapshot(settings), chosen.seed)
    with progress_bar() as report:
        results = evaluation.evaluate(data, chosen, device, refit, report)
    if as_json:
        typer.echo(json.dumps(results))
    else:
        for name, value in results.items():
            typer.echo(f"{name:<18}{round(value, 4) if isinstance(value, float) else value}")
