"""Cached rankings, in this process and in Redis. Keys never go stale, so nothing is invalidated."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from cachetools import TTLCache
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from imcat.service import metrics
from imcat.service.batching import Batcher
from imcat.service.entries import Entry, decode

T = TypeVar("T")

LIFETIME = 3600
_LOCAL_BYTES = 96 << 20
_REDIS_TIMEOUT = 0.25
_REDIS_PAUSE = 5.0

log = logging.getLogger(__name__)


class LocalCache(TTLCache[str, Entry]):
    def __init__(self) -> None:
        super().__init__(_LOCAL_BYTES, LIFETIME, getsizeof=Entry.size)

    def keep(self, key: str, entry: Entry) -> None:
        if entry.size() <= self.maxsize:
            self[key] = entry


class SharedCache:
    """Redis, where any failure is a miss and is followed by a few seconds without trying."""

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 0))
        self._paused_until = 0.0
        self._writes = Batcher(self._write)

    async def get(self, keys: Sequence[str]) -> list[Entry | None]:
        values = await self._attempt(lambda: self._redis.mget(keys))
        return [decode(value) for value in values or [None] * len(keys)]

    def put(self, key: str, entry: Entry) -> None:
        """Returns at once; the write happens off the response path."""
        self._writes.submit((key, entry))

    async def close(self) -> None:
        await self._writes.finish()
        await self._redis.aclose()

    async def _write(self, entries: list[tuple[str, Entry]]) -> list[None]:
        pipeline = self._redis.pipeline(transaction=False)
        for key, entry in entries:
            pipeline.execute_command("SET", key, entry.encode(), "EX", LIFETIME)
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
            metrics.REDIS_FAILURES.inc()
            log.warning(
                "Redis failed (%s); answering without it for %g s", type(error).__name__, _REDIS_PAUSE
            )
            return None
