"""An evaluation for people to read: as tables in a terminal, and as a page with plots."""

from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from rich import box
from rich.console import Console
from rich.table import Table

from imcat.trainer.evaluation import OURS, POPULARITY_GROUPS, SHORT_HISTORY, Evaluation
from imcat.trainer.intervals import Estimate

_SPLITS = {
    "time": "The test is the latest fifth of the likes; the model learnt from those before.",
    "random": "The test is a random fifth of each user's likes; the model learnt from the rest.",
    "given": "The test is the split's test file.",
}
_FEWEST_USERS = 10
_GUIDE = (
    "Figures are percentages, with 95% bootstrap intervals over users. Recall@20 is the share of a user's "
    "test likes that is in their top 20; NDCG@20 also rewards a high place; coverage is the share of the "
    "catalogue that is in anyone's top 20."
)

Value = Estimate | float | None


class Section(NamedTuple):
    title: str
    columns: list[str]
    rows: dict[str, list[Value]]
    subsets: bool = False
    """Whether each column is about only some of the users."""


def _sections(results: Evaluation) -> list[Section]:
    methods = results.methods.items()
    groups = ["G1, least liked", *(f"G{n}" for n in range(2, POPULARITY_GROUPS)), "G5, most liked"]
    sections = [
        Section(
            "Accuracy",
            ["Recall@20", "NDCG@20", "Coverage", "imcat's lead in recall"],
            {name: [m.recall, m.ndcg, m.coverage, None if name == OURS else m.lead] for name, m in methods},
        ),
        Section(
            "Recall@20 from each fifth of the items",
            groups,
            {name: [*m.popularity_groups] for name, m in methods},
        ),
        Section(
            "Recall@20 for users with short histories",
            ["No likes yet", f"1 to {SHORT_HISTORY - 1} likes"],
            {name: [m.no_history, m.short_histories] for name, m in methods},
            subsets=True,
        ),
        Section(
            "Recall@20 when only some of a user's likes are known",
            [f"{likes} known" for likes in results.by_likes_known],
            {OURS: [*results.by_likes_known.values()]},
            subsets=True,
        ),
    ]
    return [section for section in map(_without_empty_columns, sections) if section.columns]


def _without_empty_columns(section: Section) -> Section:
    """Also without those about so few of the users that their intervals would mislead."""
    columns = list(zip(*section.rows.values(), strict=True))
    counts = [
        max((value.users for value in column if isinstance(value, Estimate)), default=0) for column in columns
    ]
    used = [n for n, count in enumerate(counts) if not section.subsets or count >= _FEWEST_USERS]
    names = [
        f"{section.columns[n]} ({counts[n]:,} users)" if section.subsets else section.columns[n] for n in used
    ]
    rows = {name: [row[n] for n in used] for name, row in section.rows.items()}
    return Section(section.title, names, rows)


def _introduction(results: Evaluation) -> str:
    text = f"{results.users:,} users and {results.items:,} items. {_SPLITS[results.split]}"
    if strangers := results.methods[OURS].no_history:
        text += f" {strangers.users:,} of the users had no earlier likes, and so get popular items."
    return text


def _verdict(results: Evaluation) -> str:
    name, rival = max(
        ((name, figures) for name, figures in results.methods.items() if "popularity" in name),
        key=lambda pair: pair[1].recall.value,
    )
    ours, theirs = (f"{figures.recall.value:.1%}" for figures in (results.methods[OURS], rival))
    if rival.lead.low > 0:
        judgement = "imcat is clearly better"
    else:
        judgement = "imcat is worse" if rival.lead.high < 0 else "this test cannot tell the two apart"
    return f"imcat finds {ours} of a user's test likes, and {name} finds {theirs}: {judgement}."


def _cell(value: Value, gap: str = " ") -> str:
    if isinstance(value, Estimate):
        return f"{100 * value.value:.1f}{gap}({100 * value.low:.1f} to {100 * value.high:.1f})"
    return "" if value is None else f"{100 * value:.1f}"


def print_tables(results: Evaluation) -> None:
    console = Console(highlight=False, markup=False)
    console.print(_introduction(results), _GUIDE)
    for section in _sections(results):
        table = Table("", *section.columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for name, values in section.rows.items():
            table.add_row(name, *(_cell(value, " " if console.width > 120 else "\n") for value in values))
        console.print(f"\n{section.title}", style="bold")
        console.print(table)
    console.print(f"\n{_verdict(results)}", style="bold")


def render_page(results: Evaluation) -> str:
    """One file, with no scripts and nothing to fetch."""
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters["cell"] = _cell
    templates.filters["span"] = lambda value: (
        value if isinstance(value, Estimate) else Estimate(value, value, value, 0)
    )
    template = templates.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        verdict=_verdict(results),
        introduction=_introduction(results),
        guide=_GUIDE,
        sections=_sections(results),
        training=results.training,
    )
