"""The one ranking path, for HTTP, export, training and evaluation alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.backbone_scoring import BackboneScorer
from imcat.index.scoring import POOL, Scorer
from imcat.index.stock import Chart
from imcat.index.tastes import Tastes
from imcat.index.tiers import sort_keys

_ITEM_BITS = 0xFFFFFFFF


class Ranking(NamedTuple):
    source: str
    items: list[str]
    scores: list[float]
    intents: list[int | None]
    """The intent asked for, or else the one that adds most to each score, if any adds to it."""

    def first(self, count: int) -> "Ranking":
        return Ranking(self.source, self.items[:count], self.scores[:count], self.intents[:count])

    def at(self, places: Sequence[int]) -> "Ranking":
        items, scores, intents = self[1:]
        return Ranking(
            self.source, [items[p] for p in places], [scores[p] for p in places], [intents[p] for p in places]
        )


class Orders:
    """Each user of a batch has one order of all the items, and one for each intent."""

    def __init__(self, tastes: Tastes, chart: Chart | None = None) -> None:
        """Users of whom nothing is known follow the `chart`, which by default is of what is popular."""
        self.tastes, self._stock = tastes, tastes.stock
        self._chart = chart or tastes.stock.popular
        self._personal: list[bool] = tastes.personal.tolist()
        self._rows = np.arange(tastes.count)[:, None]

    @cached_property
    def scorer(self) -> Scorer | BackboneScorer:
        return BackboneScorer(self.tastes) if self._stock.model.backbone else Scorer(self.tastes)

    def user_vectors(self) -> Floats:
        """(B, K, c). Zeros where nothing is known."""
        if self._stock.model.backbone and isinstance(self.scorer, BackboneScorer):
            return self.scorer.vectors * self.tastes.personal[:, None, None]
        return self.tastes.vectors

    def intent_shares(self) -> Floats:
        """(B, K). How the users' likes divide among the intents that are their own; the others have 0."""
        if self._stock.model.has_own_intents and isinstance(self.scorer, BackboneScorer):
            return self.scorer.own_shares()
        return self.tastes.intent_shares()

    def heads(self, intent: int | None = None, allow_seen: bool = False, depth: int = POOL) -> list[Ranking]:
        """The start of each order, as far as it is known without scoring every item, and at most `depth`."""
        barred = self.tastes.barred(allow_seen)
        personal = self._heads(intent, allow_seen, barred, depth) if any(self._personal) else []
        return [
            personal[user] if known else self._charted(self._chart_head(intent, barred[user], depth), intent)
            for user, known in enumerate(self._personal)
        ]

    def whole(self, intent: int | None, allow_seen: bool, eligible: Flags) -> list[Ints]:
        """Each order, of all the (N,) `eligible` items that are not barred."""
        listed = eligible & ~self.tastes.barred(allow_seen)
        merits = self.scorer.sweep(0, intent) if any(self._personal) else np.empty(0)
        orders: list[Ints] = []
        for user, known in enumerate(self._personal):
            if known:
                items = np.flatnonzero(listed[user])
                orders.append(np.sort(sort_keys(merits[user].take(items), items)) & _ITEM_BITS)
            else:
                order = self._chart_order(intent)
                orders.append(order[listed[user].take(order)])
        return orders

    def leads(self, lists: Sequence[Ints]) -> list[Ints]:
        """For each user's distinct items, the intent that adds most, or else that the item is at home in."""
        padded = _padded(lists, -1)
        leads = self._leads(padded.clip(min=0), padded >= 0) if any(self._personal) else padded
        return [
            _unpadded(leads[user], items) if known else self._stock.homes.take(items)
            for user, (items, known) in enumerate(zip(lists, self._personal, strict=True))
        ]

    def rankings(self, lists: Sequence[Ints], intent: int | None) -> list[Ranking]:
        """Each user's distinct items, with their scores and intents."""
        scores = self.scorer.scores(_padded(lists)) if any(self._personal) else np.empty(0)
        leads = self.leads(lists) if intent is None else [np.full(len(items), intent) for items in lists]
        return [
            self._ranking(items.tolist(), _unpadded(scores[user], items).tolist(), _or_none(leads[user]))
            if known
            else self._charted(items, intent)
            for user, (items, known) in enumerate(zip(lists, self._personal, strict=True))
        ]

    def _heads(self, intent: int | None, allow_seen: bool, barred: Flags, depth: int) -> list[Ranking]:
        scorer, rows = self.scorer, self._rows
        tiers = scorer.tiers(intent)
        items, merits = tiers.items, tiers.merits
        if (start := 0 if allow_seen else self._stock.learnt) < self._stock.size:
            others = scorer.sweep(start, intent)
            others[(others < tiers.floor) | barred[:, start:]] = -np.inf
            numbers = np.arange(start, self._stock.size)
            # Only the few that some user's pool admits need sorting.
            chosen = np.flatnonzero((others > -np.inf).any(axis=0))
            joining, others = np.broadcast_to(numbers[chosen], (len(items), len(chosen))), others[:, chosen]
            items = joining if allow_seen else np.concatenate([items, joining], axis=1)
            merits = others if allow_seen else np.concatenate([merits, others], axis=1)
        merits = np.where(barred[rows, items], -np.inf, merits)
        places = np.argsort(sort_keys(merits, items), axis=1)[:, :depth]
        items, merits = items[rows, places], merits[rows, places]
        if intent is not None:
            scores, leads = scorer.scores(items), np.full(items.shape, intent)
        elif start == self._stock.size:
            scores, leads = merits, _leads(scorer.pool.contributions)[rows, places]
        else:
            scores, leads = merits, self._leads(items, merits > -np.inf)
        lengths = (merits > -np.inf).sum(axis=1).tolist()
        return [
            self._ranking(listed[:length], values[:length], intents[:length])
            for listed, values, intents, length in zip(
                items.tolist(), scores.tolist(), _or_none(leads), lengths, strict=True
            )
        ]

    def _leads(self, items: Ints, wanted: Flags) -> Ints:
        """(B, P). The pool's are known already."""
        places = self.scorer.tiers().places(items)
        leads = _leads(self.scorer.pool.contributions)[self._rows, places]
        if (others := wanted & (places < 0)).any():
            padded = _padded([row[chosen] for row, chosen in zip(items, others, strict=True)], -1)
            leads[others] = _leads(self.scorer.contributions(padded.clip(min=0)))[padded >= 0]
        return leads

    def _chart_order(self, intent: int | None) -> Ints:
        """With an intent, its own items come before the others."""
        order = self._chart.order
        return (
            order if intent is None else order[np.argsort(self._stock.homes[order] != intent, kind="stable")]
        )

    def _chart_head(self, intent: int | None, barred: Flags, depth: int) -> Ints:
        """It stops where a new item might come."""
        items = self._chart_order(intent)[: depth + np.count_nonzero(barred)]
        settled = items < self._stock.learnt
        if intent is not None:
            settled &= self._stock.homes[items] == intent
        return np.asarray(items[np.logical_and.accumulate(settled) & ~barred[items]][:depth])

    def _charted(self, items: Ints, intent: int | None) -> Ranking:
        ids, scores = [self._stock.ids[item] for item in items.tolist()], self._chart.scores.take(items)
        return Ranking(self._chart.source, ids, scores.tolist(), [intent] * len(ids))

    def _ranking(self, items: list[int], scores: list[float], intents: list[int | None]) -> Ranking:
        return Ranking("personal", list(map(self._stock.ids.__getitem__, items)), scores, intents)


def _leads(contributions: Floats) -> Ints:
    """(B, P, K) -> (B, P), which is -1 where no intent adds anything."""
    leads = contributions.argmax(axis=2)
    return np.where(np.take_along_axis(contributions, leads[..., None], 2)[..., 0] > 0, leads, -1)


def _or_none(leads: Ints) -> Any:
    """As lists, with None for -1."""
    return np.where(leads >= 0, leads, np.array(None)).tolist()


def _padded(lists: Sequence[Ints], filler: int = 0) -> Ints:
    """(B, P), with each list at the end of its row."""
    rows = np.full((len(lists), max(1, *map(len, lists))), filler, np.intp)
    for row, items in zip(rows, lists, strict=True):
        _unpadded(row, items)[:] = items
    return rows


def _unpadded(row: np.ndarray, items: Ints) -> np.ndarray:
    return row[len(row) - len(items) :]
