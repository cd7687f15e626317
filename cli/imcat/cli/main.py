"""The command tree, and the one place where errors become messages."""

import gc
import signal
import sys

import typer

from imcat.cli import data, evaluating, exporting, impact, models, operating, serving, training
from imcat.core.errors import ImcatError

app = typer.Typer(
    help="Recommendations from interactions and item tags, with the reasons for them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serving.demo)
app.command()(serving.up)
app.add_typer(data.importing, name="import")
app.command()(data.ratings)
app.command()(training.train)
app.command()(evaluating.evaluate)
app.command()(evaluating.tune)
app.command()(exporting.export)
app.command()(serving.serve)
app.command()(serving.scheduler)
app.add_typer(models.app, name="models")
app.command()(impact.traffic)
app.add_typer(impact.experiments, name="experiments")
app.command()(operating.backup)
app.command()(operating.restore)
app.command()(operating.doctor)


def main() -> None:
    # Unwind as for Ctrl-C, so that transactions roll back and child processes end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="imcat")
    except (ImcatError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        # Collecting every module on the way out takes a third of a second. PyTorch's would report leaks.
        if "torch" not in sys.modules:
            gc.freeze()
