"""Why an item scores as it does for a user, and what a user's intents are. All of it is exact."""

from typing import NamedTuple

import numpy as np

from imcat.core.errors import NotFoundError
from imcat.core.history import History
from imcat.index.arrays import Floats, Ints, entries
from imcat.index.model import Model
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
    """The liked items that add most to `contribution`."""


class Explanation(NamedTuple):
    score: float
    baseline: float
    reasons: list[Reason]
    """Every intent, largest contribution first; none if nothing is known of the user's likes."""


def explain(model: Model, history: History, item: str) -> Explanation:
    number = model.items.number(item)
    if number is None:
        raise NotFoundError(f"the model {model.name} does not know this item", "item")
    tastes, items = Tastes(model, [history]), np.array([[number]])
    if not tastes.personal[0]:
        score = float(model.popular_scores[number])
        return Explanation(score, score, [])
    scorer = Scorer(model, tastes)
    score, contributions = float(scorer.scores(items)[0, 0]), scorer.contributions(items)[0, 0].astype(float)
    shared = _tag_weights(model, items[0]) * (_tag_weights(model, tastes.items[tastes.weights > 0]) > 0)
    reasons = _reasons(model, tastes, contributions, scorer.terms(number), shared, len(model.tags))
    return Explanation(score, score - float(contributions.sum()), reasons)


def profile(model: Model, history: History) -> list[Reason]:
    """The user's intents. A contribution is that slice's share of the user's vector, so they sum to 1."""
    tastes = Tastes(model, [history])
    if not tastes.personal[0]:
        return []
    [vector] = tastes.vectors
    shares = np.square(vector, dtype=np.float64).sum(axis=1)
    terms = IntentSource(model, tastes).along(vector)
    tags = _tag_weights(model, tastes.items[tastes.weights > 0])
    return _reasons(model, tastes, shares / shares.sum(), terms, tags, _LEADING_TAGS)


def _tag_weights(model: Model, items: Ints) -> Floats:
    """(T,). Summed over the items."""
    item_tags = model.embeddings.item_tags
    _, places = entries(item_tags, items)
    return np.asarray(np.bincount(item_tags.indices[places], item_tags.data[places], len(model.tags)), float)


def _reasons(
    model: Model, tastes: Tastes, contributions: Floats, terms: Floats, tag_weights: Floats, max_tags: int
) -> list[Reason]:
    """From the (K,) `contributions` and their (H, K) `terms`. A disliked item is never given as a cause."""
    parts = terms.T * (tastes.weights > 0)
    tags = np.flatnonzero(tag_weights)
    tags = tags[np.argsort(-tag_weights[tags], kind="stable")]
    reasons = []
    for intent in np.argsort(-contributions, kind="stable").tolist():
        leading = np.argsort(-parts[intent], kind="stable")[:_LEADING_ITEMS]
        because = [
            Cause(model.items.ids[tastes.items[n]], float(parts[intent, n]))
            for n in leading
            if parts[intent, n] > 0
        ]
        names = [model.tags[tag] for tag in tags[model.embeddings.tag_intents[tags] == intent][:max_tags]]
        reasons.append(Reason(intent, float(contributions[intent]), names, because))
    return reasons
