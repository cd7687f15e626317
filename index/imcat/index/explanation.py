"""Why an item scores as it does for a user, and what a user's intents are. All of it is exact."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.catalogue import Catalogue
from imcat.index.scoring import Scorer
from imcat.index.sources import IntentSource
from imcat.index.tastes import Tastes

_LEADING_ITEMS = 5
_LEADING_TAGS = 10


class Cause(NamedTuple):
    item: str
    contribution: float


class Reason(NamedTuple):
    intent: int
    contribution: float
    tags: list[str]
    """This intent's tags that bear on it, weightiest first."""
    because: list[Cause]
    """The liked items, of those that may be shown, that add most to `contribution`."""


class Explanation(NamedTuple):
    score: float
    baseline: float
    reasons: list[Reason]
    """Every intent, largest contribution first; none if nothing is known of the user's likes."""


def explain(catalogue: Catalogue, tastes: Tastes, item: str) -> Explanation:
    """For a batch of one."""
    number = catalogue.number(item)
    items = np.array([[number]])
    if not tastes.personal[0]:
        score = float(tastes.stock.popular.scores[number])
        return Explanation(score, score, [])
    scorer = Scorer(tastes)
    score, contributions = float(scorer.scores(items)[0, 0]), scorer.contributions(items)[0, 0].astype(float)
    shared = _tag_weights(catalogue, items[0]) * (_liked_tags(catalogue, tastes) > 0)
    reasons = _reasons(catalogue, tastes, contributions, scorer.terms(number), shared, len(shared))
    return Explanation(score, score - float(contributions.sum()), list(reasons))


def profile(catalogue: Catalogue, tastes: Tastes) -> Iterator[Reason]:
    """One user's intents. A contribution is that slice's share of the user's vector, so they sum to 1."""
    if tastes.personal[0]:
        [vector] = tastes.vectors
        shares = np.square(vector, dtype=np.float64).sum(axis=1)
        terms, tags = IntentSource(tastes).along(vector), _liked_tags(catalogue, tastes)
        yield from _reasons(catalogue, tastes, shares / shares.sum(), terms, tags, _LEADING_TAGS)


def _tag_weights(catalogue: Catalogue, items: Ints) -> Floats:
    """(T,). Summed over the items."""
    _, tags, weights = catalogue.stock.entries(lambda shelf: shelf.item_tags, items)
    return np.asarray(np.bincount(tags, weights, len(catalogue.model.tags)), float)


def _liked_tags(catalogue: Catalogue, tastes: Tastes) -> Floats:
    weights = _tag_weights(catalogue, tastes.items[tastes.weights > 0])
    weights[tastes.tags] += 1
    return weights


def _reasons(
    catalogue: Catalogue,
    tastes: Tastes,
    contributions: Floats,
    terms: Floats,
    tag_weights: Floats,
    max_tags: int,
) -> Iterator[Reason]:
    """From the (K,) `contributions` and their (H, K) `terms`. A disliked item is never given as a cause."""
    model, ids = catalogue.model, [tastes.stock.ids[item] for item in tastes.items.tolist()]
    parts = terms.T * (tastes.weights > 0) * [id_ not in catalogue.withheld for id_ in ids]
    tags = np.flatnonzero(tag_weights)
    tags = tags[np.argsort(-tag_weights[tags], kind="stable")]
    for intent in np.argsort(-contributions, kind="stable").tolist():
        leading = np.argsort(-parts[intent], kind="stable")[:_LEADING_ITEMS].tolist()
        because = [Cause(ids[n], part) for n in leading if (part := float(parts[intent, n])) > 0]
        names = [
            model.tags[tag] for tag in tags[model.embeddings.tag_intents[tags] == intent][:max_tags].tolist()
        ]
        yield Reason(intent, float(contributions[intent]), names, because)
