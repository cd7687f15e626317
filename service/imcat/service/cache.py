"""Cached rankings, in this process and in Redis. Keys never go stale, so nothing is invalidated."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import orjson
from cachetools import TTLCache
from pydantic import TypeAdapter, ValidationError
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from imcat.index.ranking import Ranking
from imcat.service.batching import Batcher

T = TypeVar("T")

LIFETIME = 3600
_LOCAL_ITEMS = 500_000
_ITEMS_PER_ENTRY = 10
_REDIS_TIMEOUT = 0.25
_REDIS_PAUSE = 5.0
_RANKING = TypeAdapter(Ranking)

log = logging.getLogger(__name__)


def local_cache() -> TTLCache[str, Ranking]:
    """Bounded by the items that it lists, as one ranking can be a hundred times another."""
    return TTLCache(_LOCAL_ITEMS, LIFETIME, getsizeof=lambda ranking: len(ranking.items) + _ITEMS_PER_ENTRY)


def _decode(value: bytes | str | None) -> Ranking | None:
    try:
        return _RANKING.validate_json(value) if value else None
    except ValidationError:
        return None


class SharedCache:
    """Redis, where any failure is a miss and is followed by a few seconds without trying."""

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 0))
        self._paused_until = 0.0
        self._writes = Batcher(self._write)

    async def get(self, keys: Sequence[str]) -> list[Ranking | None]:
        values = await self._attempt(lambda: self._redis.mget(keys))
        return [_decode(value) for value in values or [None] * len(keys)]

    def put(self, key: str, ranking: Ranking) -> None:
        """Returns at once; the write happens off the response path."""
        self._writes.submit((key, ranking))

    async def close(self) -> None:
        await self._writes.finish()
        await self._redis.aclose()

    async def _write(self, entries: list[tuple[str, Ranking]]) -> list[None]:
        pipeline = self._redis.pipeline(transaction=False)
        for key, ranking in entries:
            pipeline.execute_command("SET", key, orjson.dumps(tuple(ranking)), "EX", LIFETIME)
        await self._attempt(pipeline.execute)
        return [None] * len(entries)

    async def _attempt(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if time.monotonic() < self._paused_until:
            return None
        try:
            async with asyncio.timeout(_REDIS_TIMEOUT):
                return await call()
        except (RedisError, OSError) as error:
            self._paused_until = time.monotonic() + _REDIS_PAUSE
            log.warning(
                "Redis failed (%s); answering without it for %g s", type(error).__name__, _REDIS_PAUSE
            )
            return None
