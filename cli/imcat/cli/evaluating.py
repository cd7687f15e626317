"""Commands that measure accuracy, and search for more."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from imcat.cli import options
from imcat.cli.training import leading, progress_bar
from imcat.core.errors import InputError
from imcat.trainer.config import read_config, write_config

SplitFolder = Annotated[Path | None, typer.Option(help="A folder of train, valid, test and tags files.")]


def evaluate(
    split: SplitFolder = None,
    refit: Annotated[bool, typer.Option("--refit", help="With --split: learn from valid too.")] = False,
    as_json: options.AsJson = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report with plots to this file.")] = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    home: options.Home = None,
) -> None:
    """Measure accuracy beside simpler methods, on the store's data or a split. Nothing is published."""
    from imcat.cli.report import print_tables, render_page
    from imcat.core.settings import load_settings
    from imcat.trainer import evaluation, job
    from imcat.trainer.trials import Trial

    settings = load_settings(home=home)
    chosen = read_config(config, assignments or [], preset=preset, backbone=backbone, seed=seed)
    if html:
        _check_can_write(html)
    with leading():
        if split:
            trial = Trial.of_folder(split, settings.type_weights, chosen.seed, refit=refit)
        else:
            trial = Trial.of_store(job.read_snapshot(settings), chosen.seed)
        with progress_bar() as report:
            results = evaluation.evaluate(trial, chosen, device, report)
    if as_json:
        typer.echo(json.dumps(results.document()))
    else:
        print_tables(results)
    if html:
        html.write_text(render_page(results), "utf-8")
        typer.echo(f"The report is in {html}", err=True)


def tune(
    budget: Annotated[str, typer.Option(help="How long to search, such as 90s, 30m or 6h.")] = "30m",
    trials: Annotated[int | None, typer.Option(min=1, help="Also stop at this many trials in all.")] = None,
    output: Annotated[Path, typer.Option(help="The settings file to write.")] = Path("imcat-tuned.toml"),
    split: SplitFolder = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    home: options.Home = None,
) -> None:
    """Search for better training settings on held-out likes. Run it again to go on.

    Settings that you change with --config or --set stay as given.
    """
    if not find_spec("optuna"):
        raise InputError(
            "`imcat tune` needs optuna: install imcat with its extra, as in pip install '.[tune]'"
        )
    from imcat.core.settings import load_settings
    from imcat.core.store import Database
    from imcat.core.times import parse_duration
    from imcat.trainer import job, tuning
    from imcat.trainer.learning import Lesson
    from imcat.trainer.trials import Trial

    settings = load_settings(home=home)
    start = read_config(config, assignments or [], preset=preset, backbone=backbone, seed=seed)
    seconds = parse_duration(budget)
    _check_can_write(output)
    if split:
        lesson = Trial.of_folder(split, settings.type_weights, start.seed, refit=False).lesson
    else:
        snapshot = job.read_snapshot(settings)
        lesson = Lesson.of(snapshot.histories, snapshot.tags, start.seed)

    def announce(number: int, recall: float) -> None:
        print(f"Trial {number + 1}: held-out recall@20 {recall:.4f}", flush=True)

    (folder := settings.home / "tuning").mkdir(parents=True, exist_ok=True)
    with Database(settings) as database, job.lease(database, "search"), progress_bar() as report:
        tuned = tuning.tune(lesson, start, device, folder, seconds, trials, report, announce)
    write_config(output, tuned.config)
    figures = f"{tuned.best_recall:.4f} against {tuned.start_recall:.4f}"
    if tuned.config == start:
        typer.echo(f"None of {tuned.trials} trials beat the starting settings beyond noise ({figures}).")
    else:
        typer.echo(f"The best of {tuned.trials} trials has a held-out recall@20 of {figures} at the start.")
    typer.echo(f"To use the result: imcat train --config {output}")


def _check_can_write(file: Path) -> None:
    """Before the long work, so that it is not lost."""
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"cannot write a file at {file}")
