"""From an order to a page: the catalogue's rules, applied to every placement alike.

A page is cut from the order's head if that is long enough, and otherwise from the whole order. The two
give the same page, so the head, which no rule affects, can be cached.
"""

from typing import NamedTuple

import numpy as np

from imcat.core.ids import FINGERPRINT_BYTES
from imcat.core.rules import Cap, Filter
from imcat.index.arrays import Flags, Ints
from imcat.index.catalogue import Catalogue
from imcat.index.diversity import diversified
from imcat.index.ranking import Orders, Ranking
from imcat.index.scoring import POOL

_NO_FILTER = Filter()


class Listing(NamedTuple):
    """What is asked of a list."""

    n: int
    intent: int | None = None
    allow_seen: bool = False
    filter: Filter = _NO_FILTER
    caps: tuple[Cap, ...] = ()
    diversity: float = 0
    exclude: tuple[str, ...] = ()
    served: bytes = b""
    """The fingerprints of earlier pages' items."""
    paged: bool = True
    """Whether it matters if there is more."""


class Page(NamedTuple):
    ranking: Ranking
    more: bool


def head_may_do(catalogue: Catalogue, listing: Listing) -> bool:
    """Whether it is worth trying."""
    if listing.diversity:
        return False
    needed = listing.n + listing.paged + len(listing.served) // FINGERPRINT_BYTES
    if listing.filter == _NO_FILTER:
        return needed <= POOL
    return needed <= POOL * catalogue.eligible(listing.filter).share


def from_head(catalogue: Catalogue, listing: Listing, head: Ranking) -> Page | None:
    """None if the head is too short to tell."""
    n, needed = listing.n, listing.n + listing.paged
    plain = listing.filter == _NO_FILTER and not (listing.caps or listing.exclude or listing.served)
    if plain and len(head.items) >= needed and catalogue.withheld.isdisjoint(head.items[:needed]):
        return Page(head.first(n), True)
    items = catalogue.stock.places(head.items)
    places = np.flatnonzero(_eligible(catalogue, listing).take(items) & (items >= 0))
    picked = places[_picks(catalogue, listing, items[places])]
    return Page(head.at(picked.tolist()), True) if len(picked) == n and len(places) >= needed else None


def from_whole(catalogue: Catalogue, listing: Listing, orders: Orders) -> list[Page]:
    lists = orders.whole(listing.intent, listing.allow_seen, _eligible(catalogue, listing))
    if listing.diversity:
        lists = diversified(orders, lists, listing.n, listing.diversity)
    picked = [items[_picks(catalogue, listing, items)] for items in lists]
    return [
        Page(ranking, len(items) > len(ranking.items))
        for ranking, items in zip(orders.rankings(picked, listing.intent), lists, strict=True)
    ]


def pages(catalogue: Catalogue, listing: Listing, orders: Orders) -> list[Page]:
    """Each user's."""
    if head_may_do(catalogue, listing):
        heads = orders.heads(listing.intent, listing.allow_seen)
        found = [page for head in heads if (page := from_head(catalogue, listing, head))]
        if len(found) == len(heads):
            return found
    return from_whole(catalogue, listing, orders)


def _eligible(catalogue: Catalogue, listing: Listing) -> Flags:
    flags = catalogue.eligible(listing.filter).flags.copy()
    if listing.exclude:
        excluded = catalogue.stock.places(listing.exclude)
        flags[excluded[excluded >= 0]] = False
    if listing.served:
        flags[catalogue.served(listing.served)] = False
    return flags


def _picks(catalogue: Catalogue, listing: Listing, items: Ints) -> Ints | slice:
    if not listing.caps:
        return slice(listing.n)
    return np.array(catalogue.facts.capped(catalogue.slots(items), listing.caps, listing.n), np.intp)
