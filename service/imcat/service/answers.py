"""Rankings and explanations as the documents in `schemas`. Plain dicts, which cost a tenth of models."""

import secrets
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import Response

from imcat.core.history import History
from imcat.index.explanation import Reason, explain, profile
from imcat.index.model import Model
from imcat.index.ranking import Ranking, rank_by_intent

Titles = Mapping[str, str | None]


def json_response(document: object) -> Response:
    return Response(orjson.dumps(document), media_type="application/json")


def recommendations(model: Model, titles: Titles, user: str | None, ranking: Ranking) -> Response:
    return json_response(
        {
            "user": user,
            "model": model.name,
            "source": ranking.source,
            "request": secrets.token_hex(12),
            "next": None,
            "items": _items(titles, ranking),
        }
    )


def explanation(
    model: Model, titles: Titles, user: str | None, history: History, item: str | None, n: int
) -> Response:
    """Why `item`; or without one, the user's intents and the `n` top items of each."""
    if item is None:
        reasons = profile(model, history)
        rankings = rank_by_intent(model, history, n, [reason.intent for reason in reasons])
        about: dict[str, Any] = {}
        intents = [
            _reason(model, titles, reason) | {"items": _items(titles, ranking)}
            for reason, ranking in zip(reasons, rankings, strict=True)
        ]
    else:
        score, baseline, reasons = explain(model, history, item)
        about = {"item": item, "title": titles.get(item), "score": score, "baseline": baseline}
        intents = [_reason(model, titles, reason) for reason in reasons]
    source = "personal" if reasons else "popular"
    return json_response({"user": user, "model": model.name, "source": source, **about, "intents": intents})


def _items(titles: Titles, ranking: Ranking) -> list[dict[str, Any]]:
    return [
        {"item": item, "title": titles.get(item), "score": score, "intent": intent}
        for item, score, intent in zip(ranking.items, ranking.scores, ranking.intents, strict=True)
    ]


def _reason(model: Model, titles: Titles, reason: Reason) -> dict[str, Any]:
    return {
        "intent": reason.intent,
        "label": model.intents[reason.intent].label,
        "contribution": reason.contribution,
        "tags": reason.tags,
        "because": [
            {"item": item, "title": titles.get(item), "contribution": contribution}
            for item, contribution in reason.because
        ],
    }
