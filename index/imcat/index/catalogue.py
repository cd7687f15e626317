"""A model, and the catalogue as it is now."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import orjson
from cachetools import LRUCache

from imcat.core.errors import NotFoundError
from imcat.core.rules import Filter
from imcat.core.store import ItemState, Reader
from imcat.core.store.statements import chunks
from imcat.index.arrays import Flags, Ints
from imcat.index.facts import Facts
from imcat.index.model import Model
from imcat.index.naming import placed
from imcat.index.newcomers import Arrivals
from imcat.index.overlay import Overlay
from imcat.index.stock import Stock
from imcat.index.titles import Titles

_RETAGGINGS_KEPT = 1024
_FILTERS_KEPT, _FLAGS_KEPT = 128, 16 << 20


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
    learnt: frozenset[int]
    """The model's numbers for those that it has."""
    arrivals: Arrivals | None
    """Those of them that are in the overlay."""


class Catalogue:
    """The overlay holds the items that the model does not know, and new ones that nobody had liked."""

    def __init__(self, model: Model, reader: Reader) -> None:
        self.model, self.stock, self.facts = model, Stock(model), Facts(model.items, reader)
        self.titles = Titles(self.facts)
        self.withheld: set[str] = set()
        """Hidden or deleted."""
        self._withheld_learnt = np.zeros(len(model.items), np.bool_)
        self._overlay = Overlay.empty(model)
        self._added: list[tuple[str, int]] = []
        self._retaggings = [(0, "")]
        self._retagged: dict[int, Retagged | None] = {}
        self._added_slots: Ints = np.empty(0, np.intp)
        self._eligible: LRUCache[Filter, Eligible] = LRUCache(
            min(_FILTERS_KEPT, _FLAGS_KEPT // len(model.items) + 2)
        )
        self.names: dict[int, str] = {}
        """Those that operators have given to intents."""
        self.identity = object()
        """To know it by, without keeping it alive."""
        self.changes = 0
        """How often it has caught up."""
        # When each last did. The overlay's go by id; their numbers all lead to a 0 at the end.
        self._changed, self._changed_added = np.zeros(len(model.items) + 1, np.uint32), dict[str, int]()
        with reader.frozen():
            fresh = reader.freshness(None)
            self.epoch = fresh.epoch
            """The store's. It can follow no other."""
            self._take_up(list(self._unlike_the_model(reader)), fresh.catalogue_revision)

    @property
    def revision(self) -> int:
        return self.facts.revision

    @property
    def overlay_revision(self) -> int:
        return self._retaggings[-1][0]

    def follow(self, revision: int) -> None:
        """Catch up, if the store's catalogue has reached a later `revision`."""
        if revision > self.revision:
            states = self.facts.reader.item_states(self.revision)
            self._take_up(states, max((state.revision for state in states), default=revision))

    def has_changed(self, items: Ints, added: list[str], changes: int) -> bool:
        """Whether any of those may have, since `changes` was that. `added` has those of the overlay."""
        if added and any(self._changed_added.get(id_, 0) > changes for id_ in added):
            return True
        last = self._changed.take(items, mode="clip")
        # A third of the cost of `max`, which every cached answer pays after every change.
        return bool(len(last)) and last.item(last.argmax()) > changes

    def number(self, item: str) -> int:
        """Of an item that may be shown."""
        if item in self.withheld:
            raise NotFoundError("this item is hidden or deleted", "item")
        if (number := int(self.stock.places([item])[0])) < 0:
            raise NotFoundError("this item is neither in the catalogue nor known to the model", "item")
        return number

    def label(self, intent: int) -> str:
        return self.names.get(intent, self.model.intents[intent].label)

    def tag_numbers(self, tags: Collection[str]) -> list[int]:
        """Of those that the model knows, each once and in rising order."""
        return sorted(set(self.model.tag_vocabulary.numbers(tags)))

    def eligible(self, rules: Filter) -> Eligible:
        if (eligible := self._eligible.get(rules)) is None:
            added = self.stock.added
            withheld = np.fromiter(map(self.withheld.__contains__, added), np.bool_, len(added))
            matching = self.facts.matching(rules)
            learnt = matching[: self.stock.learnt] & ~self._withheld_learnt
            flags = np.concatenate([learnt, matching.take(self._added_slots) & ~withheld])
            flags[self.stock.replaced] = False
            self._eligible[rules] = eligible = Eligible(flags, self.stock.learnt, self._added)
        return eligible

    def slots(self, items: Ints) -> Ints:
        late = items - self.stock.learnt
        return np.where(late < 0, items, np.append(self._added_slots, -1).take(late, mode="clip"))

    def retagged_since(self, overlay_revision: int) -> Retagged | None:
        """None if that revision is too old, or is not of this store's past."""
        if overlay_revision not in self._retagged:
            self._retagged[overlay_revision] = self._find_retagged(overlay_revision)
        return self._retagged[overlay_revision]

    def _unlike_the_model(self, reader: Reader) -> Iterator[ItemState]:
        """Of the items that are withheld, retagged, or unknown to it."""
        for chunk in chunks(reader.item_ids(self.model.manifest.training.new_after)):
            ids, is_unusual = zip(*chunk, strict=True)
            if wanted := list(
                compress(ids, (self.model.items.places(ids) < 0) | np.array(is_unusual, np.bool_))
            ):
                yield from reader.states_of(wanted)

    def _take_up(self, states: list[ItemState], revision: int) -> None:
        self.names = placed(self.model, self.facts.reader.intent_names())
        ids, retagged = [state.id for state in states], []
        numbers = self.model.items.places(ids)
        for state, number in zip(states, numbers.tolist(), strict=True):
            withheld = state.hidden or state.deleted
            (self.withheld.add if withheld else self.withheld.discard)(state.id)
            if number >= 0:
                self._withheld_learnt[number] = withheld
            if state.tags_revision > self.revision and (number < 0 or self._is_replaced(state, number)):
                retagged.append(state)
        self.changes += 1
        self._changed[numbers[numbers >= 0]] = self.changes
        self._changed_added |= dict.fromkeys(compress(ids, self.stock.added_places(ids) >= 0), self.changes)
        if retagged:
            self._change_overlay(retagged)
        self.titles.forget(ids)
        self.facts.revision = revision
        self._eligible.clear()

    def _find_retagged(self, revision: int) -> Retagged | None:
        start = bisect_right(self._retaggings, revision, key=itemgetter(0))
        if not start or self._retaggings[start - 1][0] != revision:
            return None
        ids, stock = frozenset(id_ for _, id_ in self._retaggings[start:]), self.stock
        items, learnt = stock.added_places(list(ids)), frozenset(self.model.items.numbers(ids))
        rows = items[items >= 0] - stock.learnt
        return Retagged(ids, learnt, Arrivals.of(self._overlay.shelf, rows) if len(rows) else None)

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
        self._added_slots = self.facts.slots(added)
        revisions = dict(self._added) | {state.id: state.tags_revision for state in states}
        self._added = [(id_, revisions[id_]) for id_ in added]
        self._retaggings += sorted((state.tags_revision, state.id) for state in states)
        del self._retaggings[:-_RETAGGINGS_KEPT]
        self._retagged.clear()
