"""Answering one worker's reads from the store, the caches and the model."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from imcat.core.history import History
from imcat.core.store import Reader
from imcat.index.model import Model
from imcat.index.ranking import Query, Ranking, rank
from imcat.service.batching import Batcher
from imcat.service.cache import SharedCache, local_cache

# Raise it when the same model and history would be ranked or encoded differently.
_KEY_VERSION = 2


class _Miss(NamedTuple):
    key: str
    model: Model
    user: str | None
    """None if unknown when the key was made: all such users share a key, so none may lend it a history."""
    n: int
    intent: int | None


class Recommender:
    """Every call first asks the store what has changed, so a write shows in the next answer of any worker."""

    def __init__(self, reader: Reader, shared: SharedCache | None) -> None:
        self._reader = reader
        self._local = local_cache()
        self._shared = shared
        self._misses = Batcher(self._resolve)
        weights = repr(sorted(reader.type_weights.items())).encode()
        self._prefix = f"imcat:{_KEY_VERSION}:{hashlib.blake2b(weights, digest_size=8).hexdigest()}"
        self._catalogue_revision = 0
        self.titles: dict[str, str | None] = {}
        """Applied after the cache, so that a change to the catalogue does not empty it."""
        self._follow_catalogue(reader.freshness(None).catalogue_revision)

    async def for_user(self, model: Model, user: str, n: int, intent: int | None) -> Ranking:
        stamp, catalogue_revision, scale, liked_from = self._reader.freshness(user)
        self._follow_catalogue(catalogue_revision)
        key = f"{self._prefix}:{model.digest}:{scale}:{liked_from}:{stamp}:{n}:{intent}"
        miss = _Miss(key, model, None if stamp is None else user, n, intent)
        return self._local.get(key) or await self._misses.submit(miss)

    def history(self, user: str | None, session: Sequence[str] = ()) -> History:
        """A user's history, or that of a visitor who has liked the items of `session`."""
        self._follow_catalogue(self._reader.freshness(None).catalogue_revision)
        if user is not None:
            return self._reader.history(user)
        return History.of_session(session)

    def _follow_catalogue(self, revision: int) -> None:
        if revision != self._catalogue_revision:
            self.titles.update(self._reader.titles(self._catalogue_revision))
            self._catalogue_revision = revision

    async def _resolve(self, misses: list[_Miss]) -> list[Ranking]:
        wanted = {miss.key: miss for miss in misses}
        cached = await self._shared.get(list(wanted)) if self._shared else []
        found = {key: ranking for key, ranking in zip(wanted, cached, strict=False) if ranking}
        for model in {miss.model for miss in misses}:
            unranked = [miss for key, miss in wanted.items() if miss.model is model and key not in found]
            # A history read now may be newer than its key, but then no later request has that key.
            queries = [
                Query(
                    History() if miss.user is None else self._reader.history(miss.user),
                    miss.n,
                    miss.intent,
                )
                for miss in unranked
            ]
            for miss, ranking in zip(unranked, rank(model, queries), strict=True):
                found[miss.key] = ranking
                if self._shared:
                    self._shared.put(miss.key, ranking)
        self._local.update(found)
        return [found[miss.key] for miss in misses]
