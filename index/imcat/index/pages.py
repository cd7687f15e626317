"""From an order to a page: the catalogue's rules, applied to every placement alike.

A page is cut from the order's head if that is long enough, and otherwise from further down the order. The two
give the same page, so the head, which no rule affects, can be cached.
"""

from typing import NamedTuple

import numpy as np

from imcat.core.ids import FINGERPRINT_BYTES
from imcat.core.rules import Cap, Filter
from imcat.index.arrays import Flags, Ints
from imcat.index.catalogue import Catalogue
from imcat.index.diversity import diversified
from imcat.index.fingerprints import unpacked
from imcat.index.ranking import Orders, Picks, Ranking
from imcat.index.scoring import POOL
from imcat.index.stock import Stock

_NO_FILTER = Filter()
_DEPTH_FOR_DIVERSITY = 1000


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
    stock: Stock
    picks: Picks
    more: bool
    depth: int = 0
    """If it was cut from a head, how much of that it depends on."""

    @property
    def ranking(self) -> Ranking:
        return self.picks.named(self.stock)


def head_may_do(catalogue: Catalogue, listing: Listing) -> bool:
    """Whether it is worth trying."""
    if listing.diversity:
        return False
    needed = listing.n + listing.paged + len(listing.served) // FINGERPRINT_BYTES
    if listing.filter == _NO_FILTER:
        return needed <= POOL
    return needed <= POOL * catalogue.eligible(listing.filter).share


def from_head(catalogue: Catalogue, listing: Listing, head: Picks) -> Page | None:
    """None if the head is too short to tell."""
    n, needed, stock = listing.n, listing.n + listing.paged, catalogue.stock
    eligible = _eligible(catalogue, listing).take(head.items)
    if not (listing.caps or listing.served) and len(eligible) >= needed and eligible[:needed].all():
        return Page(stock, head.at(slice(n)), True, needed)
    places = np.flatnonzero(eligible & _unserved(stock, listing, head.items))
    picked = places[_picks(catalogue, listing, head.items[places])]
    is_enough = len(picked) == n and len(places) >= needed
    return Page(stock, head.at(picked), True, len(head.items)) if is_enough else None


def from_whole(catalogue: Catalogue, listing: Listing, orders: Orders) -> list[Page]:
    """In a large catalogue, from as much of each order as it takes."""
    stock, eligible = catalogue.stock, _eligible(catalogue, listing)
    depth = (
        2 * listing.n
        + len(listing.served) // FINGERPRINT_BYTES
        + _DEPTH_FOR_DIVERSITY * bool(listing.diversity)
    )
    depth = depth if stock.model.breadth else stock.size
    while True:
        found = orders.among(listing.intent, listing.allow_seen, eligible, depth)
        lists = [order.items[_unserved(stock, listing, order.items)] for order in found]
        if listing.diversity:
            lists = diversified(orders, lists, listing.n, listing.diversity)
        picked = [items[_picks(catalogue, listing, items)] for items in lists]
        if not any(
            order.is_cut and len(items) < listing.n for order, items in zip(found, picked, strict=True)
        ):
            break
        depth *= 8
    return [
        Page(stock, picks, order.is_cut or len(items) > len(picks.items))
        for picks, order, items in zip(orders.picks(picked, listing.intent), found, lists, strict=True)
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
    flags = catalogue.eligible(listing.filter).flags
    if listing.exclude:
        flags, excluded = flags.copy(), catalogue.stock.places(listing.exclude)
        flags[excluded[excluded >= 0]] = False
    return flags


def _unserved(stock: Stock, listing: Listing, items: Ints) -> Flags:
    """Where two ids share a fingerprint, both are left out, so neither can repeat."""
    if not listing.served:
        return np.ones(len(items), np.bool_)
    served, own = np.sort(unpacked(listing.served)), stock.fingerprints.take(items)
    return np.asarray(served.take(served.searchsorted(own), mode="clip") != own)


def _picks(catalogue: Catalogue, listing: Listing, items: Ints) -> Ints | slice:
    if not listing.caps:
        return slice(listing.n)
    return np.array(catalogue.facts.capped(catalogue.slots(items), listing.caps, listing.n), np.intp)
