"""One worker's pages, from the caches where they can be."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from imcat.core.history import History
from imcat.core.store import Freshness, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, Page, from_head, from_whole, head_may_do
from imcat.index.ranker import Purpose
from imcat.index.ranking import Orders, Ranking
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes, in_batches
from imcat.service import metrics
from imcat.service.batching import Batcher
from imcat.service.cache import LocalCache, SharedCache
from imcat.service.entries import Entry

# Raise it when the same model and history would be ranked or encoded differently.
_KEY_VERSION = 5
_SWEEP_SECONDS = 60


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=16).hexdigest()


class Subject(NamedTuple):
    """Whom a list is for."""

    key: str
    history: Callable[[], History]
    """Read later, it may be newer than the key, but then no later request has that key."""
    purpose: Purpose | None = None

    def stock(self, catalogue: Catalogue) -> Stock:
        return catalogue.stock.for_purpose(self.purpose) if self.purpose else catalogue.stock


NOBODY = Subject("nobody", History)


def similar_to(item: str) -> Subject:
    return Subject(_digest(item), partial(History.of_session, [item]), "similar")


class _Miss(NamedTuple):
    key: str
    catalogue: Catalogue
    subject: Subject
    listing: Listing
    revision: int | None
    """None for a head. For a page, that of the catalogue when the key was made."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.key, self.catalogue.model.digest

    def entry(self, ranking: Ranking, more: bool, unlearnt: list[str], reach: bytes) -> Entry:
        catalogue = self.catalogue
        return Entry(catalogue.model.digest, ranking, more, catalogue.overlay_revision, unlearnt, reach)


class Recommender:
    def __init__(self, reader: Reader, shared: SharedCache | None) -> None:
        self._reader, self._local, self._shared = reader, LocalCache(), shared
        self._misses = Batcher(self._resolve)
        self._weights = _digest(sorted(reader.type_weights.items()))[:16]

    def subject(self, user: str, fresh: Freshness) -> Subject:
        if fresh.stamp is None:
            return NOBODY
        key = f"{self._weights}:{fresh.rating_scale}:{fresh.liked_from}:{fresh.stamp}"
        return Subject(key, partial(self._reader.history, user))

    async def page(self, catalogue: Catalogue, subject: Subject, listing: Listing) -> Page:
        key = f"imcat:{_KEY_VERSION}:{catalogue.epoch:x}:{subject.key}"
        if head_may_do(catalogue, listing):
            head_key = f"{key}:{listing.intent}:{listing.allow_seen:d}"
            head = await self._entry(_Miss(head_key, catalogue, subject, listing, None))
            if page := from_head(catalogue, listing, head.ranking):
                return page
        # A page depends on which items are eligible and, if it is capped, on their attributes.
        eligible, attributes = catalogue.eligible(listing.filter), listing.caps and catalogue.revision
        key = f"{key}:{_digest((listing, eligible.digest, attributes))}"
        entry = await self._entry(_Miss(key, catalogue, subject, listing, catalogue.revision))
        return Page(entry.ranking, entry.more)

    async def sweep(self) -> None:
        """Free expired entries even if nothing is asked, as they may be of a user who has been erased."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self._local.expire()

    async def _entry(self, miss: _Miss) -> Entry:
        entry = self._local.get(miss.key)
        if entry and entry.serves(miss.catalogue, miss.listing):
            metrics.LOCAL_HITS.inc()
            return entry
        return await self._misses.submit(miss)

    async def _resolve(self, misses: list[_Miss]) -> list[Entry]:
        wanted, found = {miss.identity: miss for miss in misses}, {}
        cached = await self._shared.get([key for key, _ in wanted]) if self._shared else []
        for miss, entry in zip(wanted.values(), cached, strict=False):
            if entry and entry.serves(miss.catalogue, miss.listing):
                found[miss.identity] = entry
                self._local.keep(miss.key, entry)
        metrics.REDIS_HITS.inc(hits := sum(miss.identity in found for miss in misses))
        metrics.MISSES.inc(len(misses) - hits)
        for miss, entry in _ranked([miss for key, miss in wanted.items() if key not in found]):
            found[miss.identity] = entry
            if miss.revision in (None, miss.catalogue.revision):
                self._local.keep(miss.key, entry)
                if self._shared:
                    self._shared.put(miss.key, entry)
        return [found[miss.identity] for miss in misses]


def _ranked(misses: list[_Miss]) -> Iterator[tuple[_Miss, Entry]]:
    alike: defaultdict[tuple[Stock, int | None, bool], list[_Miss]] = defaultdict(list)
    for miss in misses:
        stock = miss.subject.stock(miss.catalogue)
        if miss.revision is None:
            alike[stock, miss.listing.intent, miss.listing.allow_seen].append(miss)
        else:
            tastes = Tastes(stock, [miss.subject.history()])
            [page] = from_whole(miss.catalogue, miss.listing, Orders(tastes))
            yield miss, miss.entry(*page, tastes.unlearnt()[0], b"")
    for (stock, intent, allow_seen), group in alike.items():
        batches = in_batches(stock, [miss.subject.history() for miss in group])
        heads = (head for tastes in batches for head in _heads(tastes, intent, allow_seen))
        for miss, (ranking, unlearnt, reach) in zip(group, heads, strict=True):
            yield miss, miss.entry(ranking, True, unlearnt, reach)


def _heads(
    tastes: Tastes, intent: int | None, allow_seen: bool
) -> Iterator[tuple[Ranking, list[str], bytes]]:
    orders, personal = Orders(tastes), tastes.personal.tolist()
    found = orders.scorer.reaches(intent) if any(personal) else []
    reaches = [found[user] if known else b"" for user, known in enumerate(personal)]
    return zip(orders.heads(intent, allow_seen), tastes.unlearnt(), reaches, strict=True)
