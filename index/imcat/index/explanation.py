"""Why an item scores as it does for a user, and what a user's intents are. All of it is exact."""

from typing import NamedTuple

import numpy as np

from imcat.core.errors import NotFoundError
from imcat.core.interactions import History
from imcat.index.arrays import Floats, Ints
from imcat.index.model import Model, Taste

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
    taste, items = model.taste(history.liked), np.array([number])
    total, baseline, contributions = model.scores(taste, items)
    shared = _tag_weights(model, items) * (_tag_weights(model, taste.items) > 0)
    reasons = _reasons(model, taste, model.distinction(items)[0], contributions[0], shared, len(model.tags))
    return Explanation(float(total[0]), float(baseline[0]), reasons)


def profile(model: Model, history: History) -> list[Reason]:
    """The user's intents. A contribution is that slice's share of the user's vector, so they sum to 1."""
    taste = model.taste(history.liked)
    shares = np.square(taste.vector).sum(axis=1)
    return _reasons(model, taste, taste.vector, shares, _tag_weights(model, taste.items), _LEADING_TAGS)


def _tag_weights(model: Model, items: Ints) -> Floats:
    """(T,). Summed over the items."""
    return np.asarray(model.arrays.item_tags[items].sum(axis=0))


def _reasons(
    model: Model, taste: Taste, target: Floats, contributions: Floats, tag_weights: Floats, max_tags: int
) -> list[Reason]:
    """Split each of the (K,) `contributions`, the user's product with the (K, c) `target`, by liked item."""
    if not taste.personal:
        return []
    parts = np.einsum("hkc,kc->kh", model.arrays.vectors[taste.items], target) * taste.weights
    tags = np.flatnonzero(tag_weights)
    tags = tags[np.argsort(-tag_weights[tags], kind="stable")]
    reasons = []
    for intent in np.argsort(-contributions, kind="stable").tolist():
        leading = np.argsort(-parts[intent], kind="stable")[:_LEADING_ITEMS]
        because = [
            Cause(model.items.ids[taste.items[n]], float(parts[intent, n]))
            for n in leading
            if parts[intent, n] > 0
        ]
        names = [model.tags[tag] for tag in tags[model.arrays.tag_intents[tags] == intent][:max_tags]]
        reasons.append(Reason(intent, float(contributions[intent]), names, because))
    return reasons
