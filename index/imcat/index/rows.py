"""A row of items for each of a user's leading intents."""

from collections.abc import Iterator

import numpy as np

from imcat.index.catalogue import Catalogue
from imcat.index.explanation import Reason, label, profile
from imcat.index.pages import Listing, Page, pages
from imcat.index.ranking import Orders
from imcat.index.tastes import Tastes


def rows(catalogue: Catalogue, tastes: Tastes, listing: Listing, count: int) -> list[tuple[Reason, Page]]:
    """For a batch of one: at most `count` rows, none of them empty, and no item twice."""
    orders, found = Orders(tastes), list[tuple[Reason, Page]]()
    for reason in (
        _own_intents(catalogue, orders) if tastes.personal[0] else _popular_intents(catalogue, tastes)
    ):
        [page] = pages(catalogue, listing._replace(intent=reason.intent), orders)
        if len(page.picks.items):
            found.append((reason, page))
        if len(found) == count or not page.more:
            break
        listing = listing._replace(exclude=(*listing.exclude, *page.ranking.items))
    return found


def _own_intents(catalogue: Catalogue, orders: Orders) -> Iterator[Reason]:
    [shares] = orders.intent_shares()
    return (reason for reason in profile(catalogue, orders.tastes) if shares[reason.intent])


def _popular_intents(catalogue: Catalogue, tastes: Tastes) -> Iterator[Reason]:
    model = catalogue.model
    likes = np.bincount(model.embeddings.home_intents, model.trend)
    return (
        Reason(intent, label(catalogue, tastes, intent), 0, [], [])
        for intent in np.argsort(-likes, kind="stable").tolist()
    )
