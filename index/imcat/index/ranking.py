"""The one ranking path, for HTTP and evaluation alike."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from imcat.core.interactions import History
from imcat.index.arrays import Ints
from imcat.index.model import Model, Taste

Source = Literal["personal", "popular"]

# The indexes are in half precision, so near ties can fall either side of a search's cut.
_SPARE_CANDIDATES = 4
_DEPTH_STEP = 8


class Query(NamedTuple):
    history: History
    n: int
    intent: int | None = None
    """Rank as if only this intent counted."""


class Ranking(NamedTuple):
    source: Source
    items: list[str]
    scores: list[float]
    intents: list[int | None]
    """The intent asked for, or else the one that adds most to each score, if any adds to it."""


def rank(model: Model, queries: Sequence[Query]) -> list[Ranking]:
    """Each query's best unseen items: n of them, or all that there are."""
    tastes = [model.taste(query.history.liked) for query in queries]
    seen = [set(model.items.numbers(query.history.seen)) for query in queries]
    depths = [query.n + len(items) + _SPARE_CANDIDATES for query, items in zip(queries, seen, strict=True)]

    candidates: dict[int, Ints] = {}
    # A query's depth must not depend on its batch, since it decides which of many tied items FAISS keeps.
    searches: defaultdict[tuple[int | None, int], list[int]] = defaultdict(list)
    for number, (query, taste, depth) in enumerate(zip(queries, tastes, depths, strict=True)):
        if taste.personal:
            searches[query.intent, depth + -depth % _DEPTH_STEP].append(number)
        else:
            candidates[number] = _popular(model, query.intent)[:depth]
    for (intent, depth), numbers in searches.items():
        users = np.array([tastes[number].vector for number in numbers])
        found = model.indexes.best(users, depth, intent)
        candidates.update(zip(numbers, found, strict=True))

    rankings = []
    for number, query in enumerate(queries):
        unseen = [item for item in candidates[number].tolist() if item not in seen[number]]
        pool = np.array(unseen[: query.n + _SPARE_CANDIDATES], dtype=np.intp)
        rankings.append(_order(model, query, tastes[number], pool))
    return rankings


def _popular(model: Model, intent: int | None) -> Ints:
    """Most liked first, and with an intent, its own items before the others."""
    items = model.by_popularity
    if intent is None:
        return items
    at_home = model.arrays.home_intents[items] == intent
    return np.concatenate([items[at_home], items[~at_home]])


def _order(model: Model, query: Query, taste: Taste, pool: Ints) -> Ranking:
    total, baseline, contributions = model.scores(taste, pool)
    if taste.personal:
        merit = total if query.intent is None else baseline + contributions[:, query.intent]
        order = np.lexsort((pool, -merit))[: query.n]
    else:
        order = np.arange(min(query.n, len(pool)))
    intents: list[int | None]
    if query.intent is None:
        parts = contributions[order]
        leads = zip(parts.argmax(axis=1).tolist(), parts.max(axis=1).tolist(), strict=True)
        intents = [intent if part > 0 else None for intent, part in leads]
    else:
        intents = [query.intent] * len(order)
    ids = model.items.ids
    items = [ids[item] for item in pool[order].tolist()]
    return Ranking("personal" if taste.personal else "popular", items, total[order].tolist(), intents)
