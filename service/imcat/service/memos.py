"""Finished answers, kept by their URLs. One that still holds is sent again with nothing parsed or encoded."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from imcat.core.experiments import Arm
from imcat.core.store import Freshness
from imcat.core.tickets import SERIAL_LENGTH
from imcat.service import metrics
from imcat.service.cache import LocalCache
from imcat.service.recommender import Head, Recommender
from imcat.service.tally import Tally, Ticket
from imcat.service.views import View, Views

_BYTES = 32 << 20
_BYTES_FOR_EACH = 1300


class Answer(NamedTuple):
    document: dict[str, Any]
    view: View
    head: Head | None = None
    """If the document shows nothing of the catalogue but items of this, it outlives changes to others."""
    ticket: Ticket | None = None


@dataclass(slots=True)
class Memo:
    user: str | None
    fresh: Freshness
    catalogue: object
    changes: int
    arm: Arm | None
    head: Head | None
    ticket: Ticket | None
    parts: list[bytes]
    """The text, around its serial."""


class Memos:
    def __init__(self, views: Views, recommender: Recommender, tally: Tally) -> None:
        self._views, self._recommender, self._tally = views, recommender, tally
        self.kept = LocalCache[Memo](_BYTES)

    def keep(self, url: Hashable, length: int, answer: Answer) -> bytes:
        """Returns its text."""
        document, (user, fresh, catalogue, changes, arm), head, ticket = answer
        text, request = orjson.dumps(document), document.get("request")
        parts = text.split(request[:SERIAL_LENGTH].encode(), 1) if request else [text]
        memo = Memo(user, fresh, catalogue.identity, changes, arm, head, ticket, parts)
        self.kept.keep(url, memo, _BYTES_FOR_EACH + length + len(text))
        return text

    async def again(self, memo: Memo) -> bytes | None:
        """None if a new answer might differ."""
        fresh = await self._views.freshness(memo.user)
        arm, model = self._views.arm_of(memo.user)
        catalogue = model.get(fresh)
        if catalogue.identity is not memo.catalogue or arm != memo.arm:
            return None
        if fresh != memo.fresh or catalogue.changes != memo.changes:
            if not (memo.head and fresh.history == memo.fresh.history):
                return None
            if not self._recommender.is_unchanged(catalogue, memo.head, memo.changes):
                return None
            memo.fresh, memo.changes = fresh, catalogue.changes
        metrics.LOCAL_HITS.inc()
        return self._tally.count(memo.ticket).join(memo.parts)
