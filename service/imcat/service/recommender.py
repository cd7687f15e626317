"""One worker's pages, from the caches where they can be."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from imcat.core.experiments import LIVE
from imcat.core.history import History
from imcat.core.store import Reader
from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, Page, from_head, from_whole, head_may_do
from imcat.index.ranking import Orders, Picks
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes, in_batches
from imcat.service import metrics
from imcat.service.batching import Batcher
from imcat.service.cache import LocalCache, SharedCache
from imcat.service.entries import Entry
from imcat.service.views import View

# Raise it when the same model and history would be ranked or encoded differently.
_KEY_VERSION = 6
_LOCAL_BYTES = 40 << 20


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=16).hexdigest()


class Subject(NamedTuple):
    """Whom a list is for: a user, those who like an item, or nobody."""

    key: str
    user: str | None = None
    """Read later, their history may be newer than the key, but then no later request has that key."""
    item: str | None = None
    is_blind: bool = False

    def stock(self, catalogue: Catalogue) -> Stock:
        return catalogue.stock if self.item is None else catalogue.stock.for_purpose("similar")


NOBODY = Subject("nobody")


def similar_to(item: str) -> Subject:
    return Subject(_digest(item), item=item)


class Head(NamedTuple):
    """The cached one that a page was cut from."""

    key: str
    identity: object
    depth: int


class _Miss(NamedTuple):
    key: str
    catalogue: Catalogue
    subject: Subject
    listing: Listing
    revision: int | None
    """None for a head. For a page, that of the catalogue when the key was made."""


class Recommender:
    def __init__(self, reader: Reader, shared: SharedCache | None) -> None:
        self._reader, self.local, self._shared = reader, LocalCache[Entry](_LOCAL_BYTES), shared
        self._lookups = Batcher(self._look_up)
        self._misses = Batcher(self._resolve, self._lookups)
        self._weights = _digest(sorted(reader.type_weights.items()))[:16]

    def subject(self, view: View) -> Subject:
        """An arm has entries of its own, or two models would keep replacing each other's."""
        fresh, arm = view.fresh, f":{view.arm.serves}" if view.arm and view.arm.serves != LIVE else ""
        if fresh.stamp is None:
            return Subject(NOBODY.key + arm)
        key = f"{self._weights}:{fresh.rating_scale}:{fresh.liked_from}:{fresh.stamp}{arm}"
        return Subject(key, view.user, is_blind=view.is_blind)

    async def page(
        self, catalogue: Catalogue, subject: Subject, listing: Listing
    ) -> tuple[Page, Head | None]:
        key = f"imcat:{_KEY_VERSION}:{catalogue.epoch:x}:{subject.key}"
        if head_may_do(catalogue, listing):
            head_key = f"{key}:{listing.intent}:{listing.allow_seen:d}"
            entry = await self._entry(_Miss(head_key, catalogue, subject, listing, None))
            if page := from_head(catalogue, listing, entry.picks):
                return page, Head(head_key, entry.identity, page.depth)
        # A page depends on which items are eligible and, if it is capped, on their attributes.
        eligible, attributes = catalogue.eligible(listing.filter), listing.caps and catalogue.revision
        key = f"{key}:{_digest((listing, eligible.digest, attributes))}"
        entry = await self._entry(_Miss(key, catalogue, subject, listing, catalogue.revision))
        return Page(catalogue.stock, entry.picks, entry.more), None

    def is_unchanged(self, catalogue: Catalogue, head: Head, changes: int) -> bool:
        """Whether that is still the head to that depth, with no item changed since `changes`."""
        entry = self.local.get(head.key)
        if entry is None or entry.identity is not head.identity or not entry.holds(catalogue):
            return False
        items = entry.picks.items[: head.depth]
        return len(items) == head.depth and not catalogue.has_changed(items, entry.added, changes)

    async def _entry(self, miss: _Miss) -> Entry:
        entry = self.local.get(miss.key)
        if entry and entry.serves(miss.catalogue, miss.listing):
            metrics.LOCAL_HITS.inc()
            return entry
        entry = await self._lookups.submit(miss.key) if self._shared else None
        if entry and entry.serves(miss.catalogue, miss.listing):
            metrics.REDIS_HITS.inc()
            self.local.keep(miss.key, entry, entry.size())
            return entry
        # The overlay may change before this request's turn comes again.
        while True:
            if (ranked := await self._misses.submit(miss)).serves(miss.catalogue, miss.listing):
                return ranked

    async def _look_up(self, keys: list[str]) -> list[Entry | None]:
        assert self._shared
        return await self._shared.get(keys)

    async def _resolve(self, misses: list[_Miss]) -> list[Entry]:
        metrics.MISSES.inc(len(misses))
        found, kept = {}, {}
        for miss, entry in self._ranked(list({miss[:2]: miss for miss in misses}.values())):
            found[miss[:2]] = entry
            if miss.revision in (None, miss.catalogue.revision):
                self.local.keep(miss.key, entry, entry.size())
                kept[miss.key] = entry
        if self._shared and kept:
            self._shared.put(kept)
        return [found[miss[:2]] for miss in misses]

    def _ranked(self, misses: list[_Miss]) -> Iterator[tuple[_Miss, Entry]]:
        users = [miss.subject.user for miss in misses if miss.subject.user]
        stored = iter(self._reader.histories_of(users) if users else [])
        alike: defaultdict[tuple[Stock, int | None, bool], list[tuple[_Miss, History]]] = defaultdict(list)
        for miss in misses:
            (_, user, item, is_blind), stock = miss.subject, miss.subject.stock(miss.catalogue)
            history = next(stored) if user else History.of_session([item] if item else [])
            history = history.without_likes() if is_blind else history
            if miss.revision is None:
                alike[stock, miss.listing.intent, miss.listing.allow_seen].append((miss, history))
            else:
                [page] = from_whole(miss.catalogue, miss.listing, Orders(tastes := Tastes(stock, [history])))
                yield miss, Entry.of(miss.catalogue, page.picks, page.more, tastes.unlearnt()[0], b"")
        for (stock, intent, allow_seen), group in alike.items():
            batches = in_batches(stock, [history for _, history in group])
            heads = (head for tastes in batches for head in _heads(tastes, intent, allow_seen))
            for (miss, _), (picks, unlearnt, reach) in zip(group, heads, strict=True):
                yield miss, Entry.of(miss.catalogue, picks, True, unlearnt, reach)


def _heads(tastes: Tastes, intent: int | None, allow_seen: bool) -> Iterator[tuple[Picks, list[str], bytes]]:
    orders, personal = Orders(tastes), tastes.personal.tolist()
    found = orders.scorer.reaches(intent) if any(personal) else []
    reaches = [found[user] if known else b"" for user, known in enumerate(personal)]
    return zip(orders.heads(intent, allow_seen), tastes.unlearnt(), reaches, strict=True)
