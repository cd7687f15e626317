"""Traffic and click-through, by day, model, placement and intent."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Table, func, select

from imcat.core.store.database import Database
from imcat.core.store.reader import Reader
from imcat.core.store.schema import credits, traffic
from imcat.core.tickets import NO_INTENT, today

_BY = ("day", "model", "placement", "intent")


@dataclass
class _Figures:
    counts: Counter[str] = field(default_factory=Counter)
    interactions: Counter[str] = field(default_factory=Counter)

    def of_items(self) -> dict[str, Any]:
        shown, clicks = self.counts["shown"], self.counts["clicks"]
        rate = {"item_click_through": _share(clicks, shown)}
        return {"shown": shown, "clicks": clicks, **rate, "interactions": dict(self.interactions)}

    def of_answers(self) -> dict[str, Any]:
        answers, clicked = self.counts["answers"], self.counts["clicked"]
        rate = {"click_through": _share(clicked, answers)}
        return {"answers": answers, "clicked": clicked, **rate, **self.of_items()}


def _share(part: int, whole: int) -> float | None:
    return min(part / whole, 1.0) if whole else None


def report(database: Database, days: int, model: str | None, placement: str | None) -> dict[str, Any]:
    """Of the answers of the last so many days. A click belongs to its answer's day."""
    last, total = today(), _Figures()
    groups = {name: defaultdict[Any, _Figures](_Figures) for name in _BY}

    def chosen(table: Table) -> list[Any]:
        asked = {"model": model, "placement": placement}
        matches = (table.c[name] == value for name, value in asked.items() if value)
        return [table.c.day.between(last - days + 1, last), *matches]

    def figures(cell: Any) -> list[_Figures]:
        return [total, *(groups[name][value] for name, value in zip(_BY, cell, strict=False))]

    clicks = select(*credits.c["answer", "item_id", *_BY]).where(*chosen(credits), credits.c.is_click)
    items = clicks.distinct().subquery()
    queries = {
        "answers": _summed(traffic, _BY[:3], func.sum(traffic.c.answers)).where(*chosen(traffic)),
        "shown": _summed(traffic, _BY, func.sum(traffic.c.shown)).where(*chosen(traffic)),
        "clicked": _summed(items, _BY[:3], func.count(items.c.answer.distinct())),
        "clicks": _summed(items, _BY, func.count()),
    }
    by_type = _summed(credits, (*_BY, "type"), func.count()).where(*chosen(credits))
    with Reader(database) as reader, reader.frozen():
        for name, query in queries.items():
            for *cell, count in reader.link.query(query):
                for one in figures(cell):
                    one.counts[name] += int(count)
        for *cell, type_, count in reader.link.query(by_type):
            for one in figures(cell):
                one.interactions[type_] += count
    return {
        "total": total.of_answers(),
        "days": [
            {"day": date(1970, 1, 1) + timedelta(day), **groups["day"][day].of_answers()}
            for day in range(last - days + 1, last + 1)
        ],
        **{
            f"{name}s": [{name: key, **one.of_answers()} for key, one in sorted(groups[name].items())]
            for name in ("model", "placement")
        },
        "intents": [
            {"intent": None if intent == NO_INTENT else intent, **one.of_items()}
            for intent, one in sorted(groups["intent"].items())
            if one.counts.total()
        ],
    }


def _summed(table: Any, by: tuple[str, ...], count: Any) -> Any:
    return select(*table.c[by], count).group_by(*table.c[by])
