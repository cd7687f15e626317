"""Accuracy through the code that serves."""

from collections.abc import Sequence

import numpy as np

from imcat.core.history import History
from imcat.index.arrays import Flags, Floats
from imcat.index.backbone_scoring import BackboneScorer
from imcat.index.blend import Blend
from imcat.index.bulk import scored
from imcat.index.model import Predictor
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import in_batches
from imcat.trainer.dataset import Dataset, like_matrices
from imcat.trainer.metrics import CUTOFF, Accuracy, accuracy
from imcat.trainer.splitting import Cases


def top_lists(model: Predictor, histories: Sequence[History]) -> list[list[str]]:
    return stock_lists(Stock(model), histories)


def stock_lists(stock: Stock, histories: Sequence[History]) -> list[list[str]]:
    return [
        stock.ids(head.items) for orders in scored(stock, histories) for head in orders.heads(depth=CUTOFF)
    ]


def trained_lists(
    model: Predictor, data: Dataset, users: Floats, histories: Sequence[History]
) -> list[list[str]]:
    """As a backbone would answer if it kept the (U, d) `users` that it trained on `data`."""
    rows, lists = data.users_of(like_matrices(histories, data.items)[0]), list[list[str]]()
    for tastes in in_batches(Stock(model), histories):
        orders, own = Orders(tastes), rows[len(lists) :][: tastes.count]
        folded = orders.user_vectors().reshape(tastes.count, -1)
        orders.scorer = BackboneScorer(tastes, np.where(own[:, None] >= 0, users[own], folded))
        lists += [model.items.at(head.items) for head in orders.heads(depth=CUTOFF)]
    return lists


def popular_lists(model: Predictor, histories: Sequence[History]) -> list[list[str]]:
    """What the users would get if nothing were known but what they have seen."""
    return top_lists(model, [history.only_seen() for history in histories])


def single_sources(
    model: Predictor, histories: Sequence[History], popular: list[list[str]]
) -> dict[str, list[list[str]]]:
    """As in the service, a user of whom nothing is known gets their `popular` list."""
    both, start = {"neighbours alone": popular.copy(), "intents alone": popular.copy()}, 0
    for tastes in in_batches(Stock(model), histories):
        blend = Blend(tastes)
        for lists, found in zip(
            both.values(), (blend.most_voted(CUTOFF), blend.nearest_in_order()), strict=True
        ):
            unseen = ~tastes.seen.has(found)
            for user in np.flatnonzero(tastes.personal).tolist():
                lists[start + user] = model.items.at(found[user][unseen[user]][:CUTOFF])
        start += tastes.count
    return both


def find_hits(lists: Sequence[Sequence[str]], wanted: Sequence[History]) -> Flags:
    """(U, 20)."""
    hits = np.zeros((len(lists), CUTOFF), np.bool_)
    for row, (listed, history) in enumerate(zip(lists, wanted, strict=True)):
        liked = set(history.liked)
        hits[row, : len(listed)] = [item in liked for item in listed]
    return hits


def judge_lists(lists: Sequence[Sequence[str]], wanted: Sequence[History]) -> Accuracy:
    return accuracy(find_hits(lists, wanted), np.array([len(history.liked) for history in wanted]))


def judge_model(model: Predictor, cases: Cases) -> Accuracy:
    return judge_lists(top_lists(model, cases.known), cases.wanted)
