"""The one ranking path, for HTTP, export, training and evaluation alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints
from imcat.index.backbone_scoring import BackboneScorer
from imcat.index.scoring import POOL, Scorer
from imcat.index.selection import distinct, first_listed, in_order, in_rows, sort_keys
from imcat.index.stock import Chart, Stock
from imcat.index.tastes import Tastes

# Scoring so many items costs no more than searching for the best of them.
_FEW = 4096


class Ranking(NamedTuple):
    source: str
    items: list[str]
    scores: list[float]
    intents: list[int | None]
    """The intent asked for, or else the one that adds most to each score, if any adds to it."""


class Picks(NamedTuple):
    """A `Ranking` as arrays of numbers, with -1 for no intent."""

    source: str
    items: Ints
    scores: Floats
    intents: Ints

    def at(self, places: Ints | slice) -> "Picks":
        return Picks(self.source, self.items[places], self.scores[places], self.intents[places])

    def named(self, stock: Stock) -> Ranking:
        intents = [None if intent < 0 else intent for intent in self.intents.tolist()]
        return Ranking(self.source, stock.ids(self.items), self.scores.tolist(), intents)


class Order(NamedTuple):
    items: Ints
    is_cut: bool
    """Whether more would follow."""


def scorer_of(tastes: Tastes) -> Scorer | BackboneScorer:
    return BackboneScorer(tastes) if tastes.stock.model.backbone else Scorer(tastes)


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
        return scorer_of(self.tastes)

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

    def heads(self, intent: int | None = None, allow_seen: bool = False, depth: int = POOL) -> list[Picks]:
        """The start of each order, as far as it is known without scoring every item, and at most `depth`."""
        personal = self._heads(intent, allow_seen, depth) if any(self._personal) else []
        return [
            personal[user]
            if known
            else self._charted(self._chart_head(user, intent, allow_seen, depth), intent)
            for user, known in enumerate(self._personal)
        ]

    def among(self, intent: int | None, allow_seen: bool, eligible: Flags, depth: int) -> list[Order]:
        """The first `depth` in each order of the (N,) `eligible` items that are not barred."""
        lists, counts = [], []
        for user, known in enumerate(self._personal):
            listed = self.tastes.without_barred(eligible, user, allow_seen)
            counts.append(count := int(np.count_nonzero(listed)))
            if not known:
                lists.append(self._chart_order(listed, intent, depth))
            elif self._stock.model.breadth and count > max(_FEW, 4 * depth):
                lists.append(self._shortlist(user, listed, depth, intent))
            else:
                lists.append(np.flatnonzero(listed))
        merits = self.scorer.scores(_padded(lists), intent) if any(self._personal) else np.empty(0)
        return [
            Order(in_order(_unpadded(merits[user], items), items)[:depth] if known else items, count > depth)
            for user, (items, count, known) in enumerate(zip(lists, counts, self._personal, strict=True))
        ]

    def leads(self, lists: Sequence[Ints]) -> list[Ints]:
        """For each user's distinct items, the intent that adds most, or else that the item is at home in."""
        padded = _padded(lists, -1)
        leads = self._leads(padded.clip(min=0), padded >= 0) if any(self._personal) else padded
        return [
            _unpadded(leads[user], items) if known else self._stock.homes.take(items)
            for user, (items, known) in enumerate(zip(lists, self._personal, strict=True))
        ]

    def picks(self, lists: Sequence[Ints], intent: int | None) -> list[Picks]:
        """Each user's distinct items, with their scores and intents."""
        scores = self.scorer.scores(_padded(lists)) if any(self._personal) else np.empty(0)
        leads = self.leads(lists) if intent is None else [np.full(len(items), intent) for items in lists]
        return [
            Picks("personal", items, _unpadded(scores[user], items), leads[user])
            if known
            else self._charted(items, intent)
            for user, (items, known) in enumerate(zip(lists, self._personal, strict=True))
        ]

    def _heads(self, intent: int | None, allow_seen: bool, depth: int) -> list[Picks]:
        scorer, rows, stock, tastes = self.scorer, self._rows, self._stock, self.tastes
        tiers = scorer.tiers(intent)
        items, merits = tiers.items, tiers.merits
        if allow_seen:
            users, met = tastes.met
            met = in_rows(users, np.where(met < stock.learnt, met, -1), tastes.count, -1)
            seen = np.where(met >= 0, scorer.scores(met.clip(min=0), intent), -np.inf)
            items, merits = np.hstack([items, met.clip(min=0)]), np.hstack([merits, seen])
        if stock.added:
            added = scorer.added_merits(intent)
            # Only the few that some user's pool admits need sorting.
            chosen = np.flatnonzero((added >= tiers.floor).any(axis=0))
            items = np.hstack([items, np.broadcast_to(stock.learnt + chosen, (len(items), len(chosen)))])
            merits = np.hstack([merits, added[:, chosen]])
        if allow_seen or stock.added:
            merits = np.where(tastes.barred(items, allow_seen) | (merits < tiers.floor), -np.inf, merits)
        places = np.argsort(sort_keys(merits, items), axis=1)[:, :depth]
        items, merits = items[rows, places], merits[rows, places]
        if intent is not None:
            scores, leads = scorer.scores(items), np.full(items.shape, intent)
        else:
            scores, leads = (
                merits,
                self._leads(items, merits > -np.inf, np.where(places < tiers.width, places, -1)),
            )
        lengths = (merits > -np.inf).sum(axis=1).tolist()
        return [
            Picks("personal", listed[:length], values[:length], intents[:length])
            for listed, values, intents, length in zip(items, scores, leads, lengths, strict=True)
        ]

    def _shortlist(self, user: int, listed: Flags, depth: int, intent: int | None) -> Ints:
        """Those of the `listed` items among which the user's first `depth` are, but for a search's misses."""
        stock, (users, met) = self._stock, self.tastes.met
        parts = self.scorer.tiers(intent).items[user], met[users == user], np.arange(stock.learnt, stock.size)
        items = distinct(
            np.concatenate([*parts, self.scorer.named(user, listed[: stock.learnt], depth, intent)])
        )
        return np.asarray(items[listed.take(items)])

    def _leads(self, items: Ints, wanted: Flags, places: Ints | None = None) -> Ints:
        """(B, P). Those of the items that have `places` in the pool are known already."""
        places = self.scorer.tiers().places(items) if places is None else places
        leads = _leads(self.scorer.pool.contributions)[self._rows, places]
        if (others := wanted & (places < 0)).any():
            padded = _padded([row[chosen] for row, chosen in zip(items, others, strict=True)], -1)
            leads[others] = _leads(self.scorer.contributions(padded.clip(min=0)))[padded >= 0]
        return leads

    def _chart_order(self, listed: Flags, intent: int | None, depth: int) -> Ints:
        """With an intent, its own items come before the others. This overwrites `listed`."""
        found, homes = list[Ints](), self._stock.homes
        for own in (True, False) if intent is not None else (False,):
            for part in self._chart.parts:
                wanted = (
                    listed & np.concatenate([homes.learnt == intent, homes.added == intent])
                    if own
                    else listed
                )
                found.append(first_listed(part, wanted, depth - sum(map(len, found))))
                listed[found[-1]] = False
        return np.concatenate(found, dtype=np.intp)

    def _chart_head(self, user: int, intent: int | None, allow_seen: bool, depth: int) -> Ints:
        """It stops where a new item might come."""
        listed = self.tastes.without_barred(np.ones(self._stock.size, np.bool_), user, allow_seen)
        settled = (items := self._chart_order(listed, intent, depth)) < self._stock.learnt
        if intent is not None:
            settled &= self._stock.homes.take(items) == intent
        return np.asarray(items[np.logical_and.accumulate(settled)])

    def _charted(self, items: Ints, intent: int | None) -> Picks:
        intents = np.full(len(items), -1 if intent is None else intent)
        return Picks(self._chart.source, items, self._chart.scores.take(items), intents)


def _leads(contributions: Floats) -> Ints:
    """(B, P, K) -> (B, P), which is -1 where no intent adds anything."""
    leads = contributions.argmax(axis=2)
    most = contributions.take(np.arange(leads.size).reshape(leads.shape) * contributions.shape[2] + leads)
    return np.where(most > 0, leads, -1)


def _padded(lists: Sequence[Ints], filler: int = 0) -> Ints:
    """(B, P), with each list at the end of its row."""
    rows = np.full((len(lists), max(1, *map(len, lists))), filler, np.intp)
    for row, items in zip(rows, lists, strict=True):
        _unpadded(row, items)[:] = items
    return rows


def _unpadded(row: np.ndarray, items: Ints) -> np.ndarray:
    return row[len(row) - len(items) :]
