"""Each experiment asks for its runs, and gives a table and any plot of those that are done."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench.papers import published
from bench.papers.plots import Panel
from bench.papers.runs import Figures, Results
from bench.papers.settings import MULTI, PLAIN, QUICK, WEIGHTS, WITH_IMCAT, Settings, chosen, of_model

NOT_RUN = "not run"
_MODELS = [*PLAIN, *WITH_IMCAT]
_ABLATED = ("L-IMCAT", "N-IMCAT")
_ABLATIONS = {
    "whole": {},
    "w/o UIT": {"alignment_weight": 0},
    "w/o UT": {"align_tags": False},
    "w/o UI": {"align_items": False},
    "w/o NLT": {"projection_head": False},
    "w/o Eq. 2": {"tag_loss_weight": 0},
}
# Valid chooses a weight so small that nothing which acts through the alignment could show.
_SWEPT = QUICK | {"alignment_weight": 1.0}
_INTENTS = {str(count): {"intents": count} for count in (1, 2, 4, 8, 16)}
_THRESHOLDS = {"no ISA": {"similar_positives": 0}} | {
    str(value): {"jaccard_threshold": value} for value in (0.1, 0.3, 0.5, 0.7, 0.9)
}
_MULTI_ABLATIONS = {
    "Multi-IAIGCN": {},
    "IA-GCN alone": {"intents": 1},
    "Intents without guidance": {"guidance": False},
    "Neither": {"intents": 1, "guidance": False},
}


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    plot: Sequence[Panel] = ()


def _cell(figures: Figures, *names: str) -> str:
    return ", ".join(f"{figures[name]:.2f}" for name in names) if figures.keys() >= {*names} else NOT_RUN


def _both(figures: Figures) -> str:
    return _cell(figures, "recall", "ndcg")


def _pair(figures: tuple[float, float]) -> str:
    return "{:.2f}, {:.2f}".format(*figures)


def _with_spread(figures: Figures) -> str:
    low, high = figures.get("spread", (0, 0))
    return _cell(figures, "recall") + f" ({low:.2f} to {high:.2f})" * (low < high)


def _of_table_ii(results: Results, split: str, model: str) -> Figures:
    return of_model(results, split, model, {}, every_item=model in ("NeuMF", "N-IMCAT"))


def table_ii(results: Results, split: str) -> Table:
    rows = []
    for model in reversed(_MODELS):
        settings, figures = chosen(results, split, model) or {}, _of_table_ii(results, split, model)
        weights = ", ".join(f"{settings[name]:g}" for name in WEIGHTS if name in settings)
        ours = _both(figures), _cell(figures, "trained", "trained_ndcg")
        epochs = f"{figures['epochs']:.0f}" if figures else ""
        agreement = _cell(figures, "rate", "chance") if model in WITH_IMCAT else ""
        rows.append([model, _pair(published.TABLE_II[split][model]), *ours, weights, epochs, agreement])
    header = ["", "Published", "Served", "Trained users", "Weights", "Epochs", "Agreement, chance"]
    return Table(f"Table II, {split}", header, rows[::-1])


def _sweep(results: Results, title: str, axis: str, variants: dict[str, Settings], seeds: int) -> Table:
    found = {
        model: [of_model(results, "lastfm", model, _SWEPT | each, seeds=seeds) for each in variants.values()]
        for model in _ABLATED
    }
    rows = [[name, *map(_with_spread, row)] for name, *row in zip(variants, *found.values(), strict=True)]
    plot = [Panel(model, axis, list(variants), {model: figures}) for model, figures in found.items()]
    return Table(title, [axis, *_ABLATED], rows, plot)


def table_iii(results: Results, seeds: int) -> Table:
    table = _sweep(results, "Table III", "Variant", _ABLATIONS, seeds)
    theirs = [published.TABLE_III[model] for model in _ABLATED]
    rows = [[*row, *(f"{one[row[0]]:.2f}" if row[0] in one else "" for one in theirs)] for row in table.rows]
    return table._replace(header=[*table.header, *(f"Published {model}" for model in _ABLATED)], rows=rows)


def search(results: Results) -> Table:
    """The runs on lastfm that chose the weights."""
    tried = {model: dict[tuple[str, float], float]() for model in WITH_IMCAT}
    for model, recalls in tried.items():
        chosen(results, "lastfm", model, recalls)
    steps = sorted(set().union(*tried.values()), key=lambda step: (list(WEIGHTS).index(step[0]), step[1]))
    rows = [
        [
            f"`{name}={value:g}`",
            *(f"{one[name, value]:.2f}" if (name, value) in one else "" for one in tried.values()),
        ]
        for name, value in steps
    ]
    return Table("Valid recall by weight, lastfm", ["", *tried], rows)


def long_tail(results: Results, split: str) -> Table:
    groups = [f"group{number}" for number in range(1, 6)]
    found = {model: _of_table_ii(results, split, model) for model in _MODELS}
    names = [f"G{number}" for number in range(1, 6)]
    users = max((figures.get("cold_users", 0) for figures in found.values()), default=0)
    rows = [
        [model, *(_cell(figures, name) for name in [*groups, "cold"])] for model, figures in found.items()
    ]

    def panel(title: str, axis: str, steps: dict[str, str]) -> Panel:
        lines = {
            model: [{"recall": figures[name]} if name in figures else {} for name in steps.values()]
            for model, figures in found.items()
        }
        return Panel(title, axis, list(steps), lines, bars=True)

    cold = f"{users:.0f} cold users"
    plot = [
        panel(
            "Long tail", "Fifth of the items, least liked first", dict(zip(names[:4], groups, strict=False))
        ),
        panel("Cold users", "", {cold: "cold"}),
    ]
    return Table(f"Long tail and cold users, {split}", ["", *names, cold], rows, plot)


def _of_multi(results: Results, split: str, changes: Settings) -> Figures:
    if split in published.MULTI:
        return results(split, {"backbone": MULTI["backbone"]} | changes)
    return results(split, MULTI | changes, every_item=changes in ({}, {"intents": 4}))


def multi(results: Results, splits: Sequence[str]) -> Table:
    header, columns = [""], []
    for split in splits:
        ours = [_of_multi(results, split, changes) for changes in _MULTI_ABLATIONS.values()]
        header.append(split)
        columns.append([_both(figures) for figures in [*ours, of_model(results, split, "LightGCN", {})]])
        if split in published.MULTI:
            header.append("Published")
            columns.append([*(_pair(published.MULTI[split][name]) for name in _MULTI_ABLATIONS), ""])
    rows = list(zip([*_MULTI_ABLATIONS, "LightGCN"], *columns, strict=True))
    return Table(f"Multi-IAIGCN, {' and '.join(splits)}", header, rows)


def multi_intents(results: Results, splits: Sequence[str]) -> Table:
    counts = list(_INTENTS)[:4]
    found = {split: [_of_multi(results, split, _INTENTS[count]) for count in counts] for split in splits}
    rows = [[count, *map(_both, row)] for count, *row in zip(counts, *found.values(), strict=True)]
    plot = [
        Panel(
            split,
            "K",
            counts,
            {"Multi-IAIGCN": ours, "LightGCN": [of_model(results, split, "LightGCN", {})] * 4},
        )
        for split, ours in found.items()
    ]
    return Table("Multi-IAIGCN intents", ["K", *splits], rows, plot)


def new_users(results: Results) -> Table:
    rows = []
    for model in [*_MODELS, "Multi-IAIGCN"]:
        settings = chosen(results, "lastfm", model) if model in _MODELS else MULTI
        if model in _MODELS:
            settings = settings and settings | QUICK
        whole, without = (
            results("lastfm", settings, without_some_users=flag) if settings else {} for flag in (False, True)
        )
        shortened = (_cell(whole, f"known{count}") for count in (1, 3, 10))
        rows.append(
            [
                model,
                _cell(whole, "some"),
                _cell(without, "some"),
                _cell(whole, "others"),
                _cell(without, "others"),
                *shortened,
            ]
        )
    header = ["", "Trained on", "Folded in", "Others, with them", "Others, without", "1 like", "3", "10"]
    return Table("New users, lastfm", header, rows)


def reranking(results: Results) -> Table:
    found = {
        (model, split): _of_table_ii(results, split, model)
        for model in ("NeuMF", "N-IMCAT")
        for split in published.TABLE_II
    } | {("Multi-IAIGCN", split): _of_multi(results, split, {}) for split in ("lastfm", "movielens")}
    rows = [
        [*names, _cell(figures, "recall"), _cell(figures, "every_item")] for names, figures in found.items()
    ]
    return Table("Reranking", ["", "Split", "200 candidates", "Every item"], rows)


def tables(results: Results, seeds: int, large: bool) -> Iterator[Table]:
    """The most telling first, which is the order that they run in."""
    small = ["lastfm", "movielens"]
    yield from (table_ii(results, split) for split in published.TABLE_II)
    yield from (search(results), multi(results, small), table_iii(results, seeds))
    yield multi_intents(results, small)
    yield _sweep(results, "Intents", "K", _INTENTS, seeds)
    yield _sweep(results, "Threshold", "Jaccard threshold", _THRESHOLDS, seeds)
    yield from (long_tail(results, split) for split in published.TABLE_II)
    yield from (new_users(results), reranking(results))
    if large:
        yield multi(results, list(published.MULTI))
