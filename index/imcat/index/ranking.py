"""The one ranking path, for HTTP, training and evaluation alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from imcat.core.history import History
from imcat.index.model import Predictor
from imcat.index.scoring import POOL, Scorer
from imcat.index.tastes import MAX_HISTORY, Tastes

Source = Literal["personal", "popular"]

# Every list that goes past the pool has the same candidates, so a shorter one is the start of a longer.
_LONG_LIST = 1000
_CELLS_AT_ONCE = 1 << 19
_USERS_AT_ONCE = 128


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


def in_batches(model: Predictor, histories: Sequence[History]) -> Iterator[Tastes]:
    """In order, and few enough at a time to keep a scorer's memory small."""
    start = cells = 0
    for end, history in enumerate(histories, 1):
        cells += len(model.items) + min(len(history.items), MAX_HISTORY) * model.neighbours.items.shape[1]
        if cells >= _CELLS_AT_ONCE or end - start == _USERS_AT_ONCE or end == len(histories):
            yield Tastes(model, histories[start:end])
            start, cells = end, 0


def rank(model: Predictor, queries: Sequence[Query]) -> list[Ranking]:
    """Each query's best unseen items: n of them, or all that there are."""
    alike: defaultdict[tuple[int, int | None], list[int]] = defaultdict(list)
    for number, query in enumerate(queries):
        alike[query.n, query.intent].append(number)
    rankings: dict[int, Ranking] = {}
    for (n, intent), numbers in alike.items():
        found = []
        for tastes in in_batches(model, [queries[number].history for number in numbers]):
            personal = _personal(model, Scorer(model, tastes), n, intent) if tastes.personal.any() else []
            found += [
                personal[user] if known else _popular(model, tastes, user, n, intent)
                for user, known in enumerate(tastes.personal.tolist())
            ]
        rankings.update(zip(numbers, found, strict=True))
    return [rankings[number] for number in range(len(queries))]


def rank_by_intent(model: Predictor, history: History, n: int, intents: Sequence[int]) -> list[Ranking]:
    """What `rank` would give for each intent, for a user whose lists are personal."""
    scorer = Scorer(model, Tastes(model, [history]))
    return [_personal(model, scorer, n, intent)[0] for intent in intents]


def _popular(model: Predictor, tastes: Tastes, user: int, n: int, intent: int | None) -> Ranking:
    """Most liked of late first, and with an intent, its own items before the others."""
    items = model.by_popularity
    if intent is not None:
        at_home = model.embeddings.home_intents[items] == intent
        items = np.concatenate([items[at_home], items[~at_home]])
    seen = set(tastes.seen[1][tastes.seen[0] == user].tolist())
    listed = [item for item in items[: n + len(seen)].tolist() if item not in seen][:n]
    ids = [model.items.ids[item] for item in listed]
    return Ranking("popular", ids, model.popular_scores.take(listed).tolist(), [intent] * len(listed))


def _personal(model: Predictor, scorer: Scorer, n: int, intent: int | None) -> list[Ranking]:
    rows = np.arange(len(scorer.blend.seen))[:, None]
    if pooled := n <= POOL and intent is None:
        items, scores = scorer.pool.items, scorer.pool.scores
    else:
        items = scorer.blend.candidates(POOL if n <= POOL else max(n, _LONG_LIST), intent)
        scores = scorer.scores(items)
    seen = scorer.blend.seen[rows, items]
    merits = scores if intent is None else scorer.blend.merits(items, intent)
    order = rows, np.lexsort((items, -merits, seen))[:, :n]
    items, scores = items[order], scores[order]
    if intent is None:
        parts = scorer.pool.contributions[order] if pooled else scorer.contributions(items)
        leads = np.where(parts.max(axis=2) > 0, parts.argmax(axis=2), np.array(None)).tolist()
    else:
        leads = np.full(items.shape, intent).tolist()
    ids, lengths = model.items.ids, (~seen).sum(axis=1).tolist()
    return [
        Ranking("personal", [ids[item] for item in listed[:length]], values[:length], intents[:length])
        for listed, values, intents, length in zip(
            items.tolist(), scores.tolist(), leads, lengths, strict=True
        )
    ]
