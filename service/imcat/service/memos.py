"""Finished answers, kept by their URLs. One that still holds is sent again with nothing parsed or encoded."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from imcat.core.store import Freshness
from imcat.service import metrics
from imcat.service.answers import request_id
from imcat.service.cache import LocalCache
from imcat.service.recommender import Head, Recommender
from imcat.service.views import View, Views

_BYTES = 32 << 20
_BYTES_FOR_EACH = 1000


class Answer(NamedTuple):
    document: dict[str, Any]
    view: View
    head: Head | None = None
    """If the document shows nothing of the catalogue but items of this, it outlives changes to others."""


@dataclass(slots=True)
class Memo:
    user: str | None
    fresh: Freshness
    catalogue: object
    changes: int
    head: Head | None
    parts: list[bytes]
    """The text, around its `request`."""


class Memos:
    def __init__(self, views: Views, recommender: Recommender) -> None:
        self._views, self._recommender = views, recommender
        self.kept = LocalCache[Memo](_BYTES)

    def keep(self, url: Hashable, length: int, answer: Answer) -> bytes:
        """Returns its text."""
        text, view = orjson.dumps(answer.document), answer.view
        parts = text.split(request.encode(), 1) if (request := answer.document.get("request")) else [text]
        memo = Memo(view.user, view.fresh, view.catalogue.identity, view.changes, answer.head, parts)
        self.kept.keep(url, memo, _BYTES_FOR_EACH + length + len(text))
        return text

    async def again(self, memo: Memo) -> bytes | None:
        """None if a new answer might differ."""
        fresh = await self._views.freshness(memo.user)
        catalogue = self._views.catalogue(fresh)
        if catalogue.identity is not memo.catalogue:
            return None
        if fresh != memo.fresh or catalogue.changes != memo.changes:
            if not (memo.head and fresh.history == memo.fresh.history):
                return None
            if not self._recommender.is_unchanged(catalogue, memo.head, memo.changes):
                return None
            memo.fresh, memo.changes = fresh, catalogue.changes
        metrics.LOCAL_HITS.inc()
        return request_id().encode().join(memo.parts)
