"""A model, and the catalogue as it is now."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import orjson
from cachetools import LRUCache

from imcat.core.errors import NotFoundError
from imcat.core.rules import Filter
from imcat.core.store import ItemState, Reader
from imcat.index.arrays import Flags, Ints
from imcat.index.facts import Facts
from imcat.index.fingerprints import Fingerprints
from imcat.index.model import Model
from imcat.index.newcomers import Arrivals
from imcat.index.overlay import Overlay
from imcat.index.stock import Stock

_RETAGGINGS_KEPT = 1024
_FILTERS_KEPT = 128


class Eligible:
    """The visible items that pass a filter."""

    def __init__(self, flags: Flags, learnt: int, added: Sequence[tuple[str, int]]) -> None:
        self.flags, self._learnt, self._added = flags, learnt, added
        """(N,)."""
        self.share = int(np.count_nonzero(flags)) / len(flags)

    @cached_property
    def digest(self) -> str:
        """It changes only with which items these are, and the tags of those in the overlay."""
        added = [self._added[row] for row in np.flatnonzero(self.flags[self._learnt :]).tolist()]
        content = np.packbits(self.flags[: self._learnt]).tobytes() + orjson.dumps(added)
        return hashlib.blake2b(content, digest_size=16).hexdigest()


class Retagged(NamedTuple):
    ids: frozenset[str]
    arrivals: Arrivals | None
    """Those of them that are in the overlay."""


class Catalogue:
    """The overlay holds the items that the model does not know, and new ones that nobody had liked."""

    def __init__(self, model: Model, reader: Reader) -> None:
        self.model, self.stock, self.facts = model, Stock(model), Facts(model.items, reader)
        self.titles: dict[str, str | None] = {}
        self.withheld: set[str] = set()
        """Hidden or deleted."""
        self._withheld_learnt = np.zeros(len(model.items), np.bool_)
        self._overlay = Overlay.empty(model)
        self._added: list[tuple[str, int]] = []
        self._retaggings = [(0, "")]
        self._retagged: dict[int, Retagged | None] = {}
        self._slots: Ints = np.arange(len(model.items))
        self._fingerprints = Fingerprints(model.items.ids)
        self._added_fingerprints = Fingerprints([])
        self._eligible: LRUCache[Filter, Eligible] = LRUCache(_FILTERS_KEPT)
        fresh = reader.freshness(None)
        self.epoch = fresh.epoch
        """The store's. It can follow no other."""
        self.follow(fresh.catalogue_revision)

    @property
    def revision(self) -> int:
        return self.facts.revision

    @property
    def overlay_revision(self) -> int:
        return self._retaggings[-1][0]

    def follow(self, revision: int) -> None:
        """Catch up, if the store's catalogue has reached a later `revision`."""
        if revision <= self.revision:
            return
        states, since = self.facts.reader.item_states(self.revision), self.revision
        retagged = []
        for state, number in zip(states, self.model.items.places(state.id for state in states), strict=True):
            self.titles[state.id] = state.title
            withheld = state.hidden or state.deleted
            (self.withheld.add if withheld else self.withheld.discard)(state.id)
            if number >= 0:
                self._withheld_learnt[number] = withheld
            if state.tags_revision > since and (number < 0 or self._is_replaced(state, number)):
                retagged.append(state)
        if retagged:
            self._change_overlay(retagged)
        self.facts.revision = max((state.revision for state in states), default=revision)
        self._eligible.clear()

    def number(self, item: str) -> int:
        """Of an item that may be shown."""
        if item in self.withheld:
            raise NotFoundError("this item is hidden or deleted", "item")
        if (number := int(self.stock.places([item])[0])) < 0:
            raise NotFoundError("this item is neither in the catalogue nor known to the model", "item")
        return number

    def tag_numbers(self, tags: Collection[str]) -> list[int]:
        """Of those that the model knows, each once and in rising order."""
        return sorted(set(self.model.tag_vocabulary.numbers(tags)))

    def eligible(self, rules: Filter) -> Eligible:
        if (eligible := self._eligible.get(rules)) is None:
            added = self.stock.added
            withheld = np.fromiter(map(self.withheld.__contains__, added), np.bool_, len(added))
            flags = ~np.concatenate([self._withheld_learnt, withheld]) & self.facts.matching(
                rules, self._slots
            )
            flags[self.stock.replaced] = False
            self._eligible[rules] = eligible = Eligible(flags, self.stock.learnt, self._added)
        return eligible

    def slots(self, items: Ints) -> Ints:
        return self._slots.take(items)

    def served(self, fingerprints: bytes) -> Ints:
        """The numbers of the items that have those fingerprints."""
        added = self.stock.learnt + self._added_fingerprints.places(fingerprints)
        return np.concatenate([self._fingerprints.places(fingerprints), added])

    def retagged_since(self, overlay_revision: int) -> Retagged | None:
        """None if that revision is too old, or is not of this store's past."""
        if overlay_revision not in self._retagged:
            self._retagged[overlay_revision] = self._find_retagged(overlay_revision)
        return self._retagged[overlay_revision]

    def _find_retagged(self, revision: int) -> Retagged | None:
        start = bisect_right(self._retaggings, revision, key=itemgetter(0))
        if not start or self._retaggings[start - 1][0] != revision:
            return None
        ids, stock = frozenset(id_ for _, id_ in self._retaggings[start:]), self.stock
        items = stock.places(list(ids))
        if not len(items := items[items >= stock.learnt]):
            return Retagged(ids, None)
        return Retagged(ids, Arrivals.of(self._overlay.shelf, items - stock.learnt))

    def _is_replaced(self, state: ItemState, number: int) -> bool:
        new_after = self.model.manifest.training.new_after
        return state.retagged_after(new_after) and not self.model.embeddings.likes[number]

    def _change_overlay(self, states: list[ItemState]) -> None:
        tags = {
            state.id: self.tag_numbers(orjson.loads(state.tags_json)) for state in states if not state.deleted
        }
        self._overlay = self._overlay.changed(self.model, {state.id for state in states}, tags)
        self.stock = Stock(self.model, self._overlay)
        added = self._overlay.ids
        self._slots = np.concatenate(
            [self._slots[: self.stock.learnt], np.array(self.facts.slots(added), np.intp)]
        )
        self._added_fingerprints = Fingerprints(added)
        revisions = dict(self._added) | {state.id: state.tags_revision for state in states}
        self._added = [(id_, revisions[id_]) for id_ in added]
        self._retaggings += sorted((state.tags_revision, state.id) for state in states)
        del self._retaggings[:-_RETAGGINGS_KEPT]
        self._retagged.clear()
