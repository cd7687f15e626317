"""Rankings and reasons as the documents in `schemas`. Plain dicts, which cost a tenth of models."""

from typing import Any

from imcat.core.experiments import ARMS
from imcat.index.catalogue import Catalogue
from imcat.index.explanation import Reason, intent_kind
from imcat.index.ranking import Picks
from imcat.index.tastes import Tastes
from imcat.service.views import View


def heading(view: View, source: str) -> dict[str, Any]:
    found = {"user": view.user, "model": view.catalogue.model.name, "source": source}
    return found | {"arm": ARMS[view.arm.number]} if view.arm else found


def explained(view: View, tastes: Tastes) -> dict[str, Any]:
    """The heading of an answer that gives reasons."""
    kind = intent_kind(view.catalogue.model, tastes.stock.model)
    return heading(view, "personal" if tastes.personal[0] else "popular") | {"intent_kind": kind}


def items(catalogue: Catalogue, picks: Picks) -> list[dict[str, Any]]:
    _, ids, scores, intents = picks.named(catalogue.stock)
    return [
        {"item": item, "title": title, "score": score, "intent": intent}
        for item, title, score, intent in zip(ids, catalogue.titles.of(ids), scores, intents, strict=True)
    ]


def reason(catalogue: Catalogue, found: Reason) -> dict[str, Any]:
    titles = catalogue.titles.of([cause.item for cause in found.because])
    return {
        "intent": found.intent,
        "label": found.label,
        "contribution": found.contribution,
        "tags": found.tags,
        "because": [
            {"item": item, "title": title, "contribution": contribution}
            for (item, contribution), title in zip(found.because, titles, strict=True)
        ],
    } | ({} if found.attention is None else {"attention": found.attention})
