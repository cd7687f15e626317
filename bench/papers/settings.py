"""The settings that each model runs with. Those that a paper leaves open are chosen on valid."""

from typing import Any

from bench.papers.runs import Figures, Results

Settings = dict[str, Any]
Tried = dict[tuple[str, float], float]
"""Valid recall, by a weight's name and value."""

PLAIN = {"BPRMF": "bprmf", "NeuMF": "neumf", "LightGCN": "lightgcn"}
WITH_IMCAT = {"B-IMCAT": "bprmf", "N-IMCAT": "neumf", "L-IMCAT": "lightgcn"}
QUICK = {"learning_rate": 3e-3, "patience": 20}
"""For searches and sweeps, which take about a quarter of the time with these."""
MULTI = {"backbone": "multi-iaigcn", "learning_rate": 1e-3, "patience": 10}

WEIGHTS = {"tag_loss_weight": 5.0, "alignment_weight": 0.1, "clustering_weight": 0.1}
"""Where the search starts."""
_GRID = (1e-3, 1e-2, 0.1, 1.0, 5.0, 10.0)


def chosen(results: Results, split: str, model: str, tried: Tried | None = None) -> Settings | None:
    """For a row of Table II. None until the runs that choose them are done.

    All three weights are searched on lastfm. Another split starts from those, and searches the first again.
    """
    if model in PLAIN:
        return {"backbone": PLAIN[model], "imcat": False}
    if split == "lastfm":
        settings, names = {"backbone": WITH_IMCAT[model]} | WEIGHTS, list(WEIGHTS)
    else:
        settings, names = chosen(results, "lastfm", model), list(WEIGHTS)[:1]
    for name in names:
        settings = settings and _climb(results, split, settings, name, {} if tried is None else tried)
    return settings


def of_model(results: Results, split: str, model: str, changes: Settings, **more: Any) -> Figures:
    settings = chosen(results, split, model)
    return results(split, settings | changes, **more) if settings else {}


def _climb(results: Results, split: str, start: Settings, name: str, tried: Tried) -> Settings | None:
    """Steps along the grid for as long as valid recall improves."""
    place = _GRID.index(start[name])
    near = {
        value: results(split, start | {name: value} | QUICK) for value in _GRID[max(place - 1, 0) : place + 2]
    }
    if not all(near.values()):
        return None
    tried |= {(name, value): figures["valid"] for value, figures in near.items()}
    best = max(near, key=lambda value: (near[value]["valid"], value == start[name]))
    return start if best == start[name] else _climb(results, split, start | {name: best}, name, tried)
