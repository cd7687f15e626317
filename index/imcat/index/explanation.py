"""Why an item scores as it does for a user, and what a user's intents are."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.backbone_scoring import BackboneScorer
from imcat.index.catalogue import Catalogue
from imcat.index.labels import bare_label
from imcat.index.model import Model, Predictor
from imcat.index.ranking import Orders
from imcat.index.sources import IntentSource
from imcat.index.tastes import Tastes

_LEADING_ITEMS = 5
_LEADING_TAGS = 10


class Cause(NamedTuple):
    item: str
    contribution: float


class Reason(NamedTuple):
    intent: int
    label: str
    contribution: float
    tags: list[str]
    """This intent's tags that bear on it, weightiest first."""
    because: list[Cause]
    """The liked items, of those that may be shown, that add most to `contribution`."""
    attention: float | None = None


class Explanation(NamedTuple):
    score: float
    baseline: float
    reasons: list[Reason]
    """Every intent, largest contribution first; none if nothing is known of the user's likes."""


def intent_kind(model: Model, scoring: Predictor) -> Literal["tags", "slices", "own"]:
    """What an intent's number stands for, when `scoring` (the model, or a variant of it) answers."""
    return "own" if scoring.has_own_intents else "tags" if model.follows_tags else "slices"


def label(catalogue: Catalogue, tastes: Tastes, intent: int) -> str:
    """Tags name a reason only if they say what the intent's slice does."""
    model = catalogue.model
    own = tastes.stock.model.has_own_intents and bool(tastes.personal[0])
    is_named = model.follows_tags or intent in catalogue.names
    return catalogue.label(intent) if is_named else bare_label(intent, own=own)


def is_exact(tastes: Tastes) -> bool:
    """Whether a score is a sum over intents, for a batch of one."""
    backbone = tastes.stock.model.backbone
    return not (backbone and backbone.pairwise and tastes.personal[0])


def explain(catalogue: Catalogue, tastes: Tastes, item: str) -> Explanation:
    """For a batch of one."""
    number = catalogue.number(item)
    items = np.array([[number]])
    if not tastes.personal[0]:
        score = float(tastes.stock.popular.scores.take(items[0])[0])
        return Explanation(score, score, [])
    scorer = Orders(tastes).scorer
    score, contributions = float(scorer.scores(items)[0, 0]), scorer.contributions(items)[0, 0].astype(float)
    shared = _tag_weights(catalogue, items[0]) * (_liked_tags(catalogue, tastes) > 0)
    reasons = _reasons(catalogue, tastes, contributions, scorer.terms(number), shared, len(shared))
    if isinstance(scorer, BackboneScorer) and (attention := scorer.attention(number)) is not None:
        reasons = (reason._replace(attention=float(attention[reason.intent])) for reason in reasons)
    return Explanation(score, score - float(contributions.sum()), list(reasons))


def profile(catalogue: Catalogue, tastes: Tastes) -> Iterator[Reason]:
    """One user's intents, whose contributions sum to 1.

    Each is its slice's share of the user's vector or, for the user's own intents, its share of the likes.
    """
    if not tastes.personal[0]:
        return
    if tastes.stock.model.backbone:
        terms = BackboneScorer(tastes).profile()
        terms /= max(float(terms.sum()), 1e-30)
        shares = terms.sum(axis=0, dtype=np.float64)
    else:
        [vector] = tastes.vectors
        terms, shares = IntentSource(tastes).along(vector), np.square(vector, dtype=np.float64).sum(axis=1)
    found = _reasons(
        catalogue, tastes, shares / shares.sum(), terms, _liked_tags(catalogue, tastes), _LEADING_TAGS
    )
    yield from (reason for reason in found if reason.contribution or not tastes.stock.model.has_own_intents)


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
    model, ids = catalogue.model, tastes.stock.ids(tastes.items)
    parts = terms.T * (tastes.weights > 0) * [id_ not in catalogue.withheld for id_ in ids]
    tags = np.flatnonzero(tag_weights * model.follows_tags)
    tags = tags[np.argsort(-tag_weights[tags], kind="stable")]
    for intent in np.argsort(-contributions, kind="stable").tolist():
        leading = np.argsort(-parts[intent], kind="stable")[:_LEADING_ITEMS].tolist()
        because = [Cause(ids[n], part) for n in leading if (part := float(parts[intent, n])) > 0]
        names = [
            model.tags[tag] for tag in tags[model.embeddings.tag_intents[tags] == intent][:max_tags].tolist()
        ]
        yield Reason(intent, label(catalogue, tastes, intent), float(contributions[intent]), names, because)
