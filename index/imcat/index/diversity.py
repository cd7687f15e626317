"""Spreading a list over a user's intents. Only the order changes, and never within an intent."""

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.ranking import Orders
from imcat.index.scoring import POOL


def diversified(orders: Orders, lists: list[Ints], n: int, diversity: float) -> list[Ints]:
    """Each user's whole order again, with its first `n` spread."""
    tastes = orders.tastes
    # The root gives lesser intents more than their share.
    shares = np.where(tastes.personal[:, None], np.sqrt(tastes.intent_shares()), 1)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    ranks = [_candidates(tastes.stock.homes[items], own, n) for items, own in zip(lists, shares, strict=True)]
    leads = orders.leads([items[places] for items, places in zip(lists, ranks, strict=True)])
    spread = []
    for items, places, intents, own in zip(lists, ranks, leads, shares, strict=True):
        keys = (1 - diversity) * np.log(places + 0.5) + diversity * np.log(_due(places, intents, own))
        spread.append(
            np.concatenate([items[places[np.argsort(keys, kind="stable")]], np.delete(items, places)])
        )
    return spread


def _candidates(homes: Ints, shares: Floats, n: int) -> Ints:
    """The places in an order of its best items, and of the best of each intent's own, however far down."""
    best = [np.flatnonzero(homes == k)[: int(2 * n * shares[k]) + 5] for k in np.flatnonzero(shares)]
    return np.unique(np.concatenate([np.arange(min(max(POOL, n), len(homes))), *best]))


def _due(places: Ints, intents: Ints, shares: Floats) -> Floats:
    """Where each item would come if the intents took turns by their shares. Others are due where they are."""
    due = places + 0.5
    for intent in np.flatnonzero(shares):
        theirs = intents == intent
        due[theirs] = (np.arange(np.count_nonzero(theirs)) + 0.5) / shares[intent]
    return due
