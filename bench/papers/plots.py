"""Drawing Recall@20 against a setting, or by group."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bench.papers.runs import Figures


class Panel(NamedTuple):
    title: str
    axis: str
    steps: Sequence[str]
    models: Mapping[str, Sequence[Figures]]
    """Each one's figures at each step."""
    bars: bool = False


def draw(panels: Sequence[Panel], file: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    widths = [len(panel.steps) + 1 for panel in panels]
    for axes, panel in zip(figure.subplots(1, len(panels), width_ratios=widths), panels, strict=True):
        places = np.arange(len(panel.steps))
        for number, (model, found) in enumerate(panel.models.items()):
            recalls = np.array([figures.get("recall", np.nan) for figures in found])
            if panel.bars:
                width = 0.8 / len(panel.models)
                axes.bar(places - 0.4 + (number + 0.5) * width, recalls, width, label=model)
            else:
                spread = np.array([figures.get("spread", [np.nan] * 2) for figures in found]).T
                axes.errorbar(places, recalls, abs(spread - recalls), marker="o", capsize=3, label=model)
        axes.set(title=panel.title, xlabel=panel.axis, ylabel="Recall@20, %")
        axes.set_xticks(places, panel.steps)
        axes.spines[["top", "right"]].set_visible(False)
    if len(panels[0].models) > 1:
        figure.axes[0].legend(frameon=False, fontsize="small")
    figure.savefig(file, dpi=100)
