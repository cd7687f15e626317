"""Rankings and reasons as the documents in `schemas`. Plain dicts, which cost a tenth of models."""

import secrets
from typing import Any

from imcat.index.catalogue import Catalogue
from imcat.index.explanation import Reason, intent_kind
from imcat.index.ranking import Ranking
from imcat.index.tastes import Tastes


def heading(catalogue: Catalogue, user: str | None, source: str) -> dict[str, Any]:
    return {"user": user, "model": catalogue.model.name, "source": source}


def explained(catalogue: Catalogue, user: str | None, tastes: Tastes) -> dict[str, Any]:
    """The heading of an answer that gives reasons."""
    kind = intent_kind(catalogue.model, tastes.stock.model)
    return heading(catalogue, user, "personal" if tastes.personal[0] else "popular") | {"intent_kind": kind}


def request_id() -> str:
    return secrets.token_hex(12)


def items(catalogue: Catalogue, ranking: Ranking) -> list[dict[str, Any]]:
    titles = catalogue.titles
    return [
        {"item": item, "title": titles.get(item), "score": score, "intent": intent}
        for item, score, intent in zip(ranking.items, ranking.scores, ranking.intents, strict=True)
    ]


def reason(catalogue: Catalogue, found: Reason) -> dict[str, Any]:
    return {
        "intent": found.intent,
        "label": found.label,
        "contribution": found.contribution,
        "tags": found.tags,
        "because": [
            {"item": item, "title": catalogue.titles.get(item), "contribution": contribution}
            for item, contribution in found.because
        ],
    } | ({} if found.attention is None else {"attention": found.attention})
