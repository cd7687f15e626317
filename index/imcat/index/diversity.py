"""Spreading a list over a user's intents. Only the order changes, and never within an intent."""

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.ranking import Orders
from imcat.index.scoring import POOL


def diversified(orders: Orders, lists: list[Ints], n: int, diversity: float) -> list[Ints]:
    """Each user's order again, with its first `n` spread."""
    tastes = orders.tastes
    shares = np.where(tastes.personal[:, None], orders.intent_shares(), 1 / tastes.vectors.shape[1])
    ranks = [
        _candidates(tastes.stock.homes.take(items), own, n) for items, own in zip(lists, shares, strict=True)
    ]
    leads = orders.leads([items[places] for items, places in zip(lists, ranks, strict=True)])
    spread = []
    for items, places, intents, own in zip(lists, ranks, leads, shares, strict=True):
        keys = (1 - diversity) * np.log(places + 0.5) + diversity * np.log(_due(places, intents, own, n))
        spread.append(
            np.concatenate([items[places[np.argsort(keys, kind="stable")]], np.delete(items, places)])
        )
    return spread


def _candidates(homes: Ints, shares: Floats, n: int) -> Ints:
    """The places in an order of its best items, and of the best of each intent's own, however far down."""
    best = [np.flatnonzero(homes == k)[: int(n * shares[k] ** 0.5) + 5] for k in np.flatnonzero(shares)]
    return np.unique(np.concatenate([np.arange(min(max(POOL, n), len(homes))), *best]))


def _due(places: Ints, intents: Ints, shares: Floats, n: int) -> Floats:
    """Where each item would come if the intents took turns. Those of other intents are due where they are."""
    listed = np.bincount(intents[:n] + 1, minlength=len(shares) + 1)[1:] / n
    # The root gives lesser intents more than their share, and one that the plain list shows keeps a turn.
    turns, due = np.sqrt(np.maximum(shares, listed)), places + 0.5
    for intent in np.flatnonzero(turns):
        theirs = intents == intent
        due[theirs] = (np.arange(np.count_nonzero(theirs)) + 0.5) * turns.sum() / turns[intent]
    return due
