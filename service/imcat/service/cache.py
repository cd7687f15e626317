"""Cached rankings, in this process and in Redis. Keys never go stale, so nothing is invalidated."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from imcat.service import metrics
from imcat.service.batching import Batcher
from imcat.service.entries import Entry, decode

LIFETIME = 3600
_REDIS_TIMEOUT = 0.25
_REDIS_PAUSE = 5.0

log = logging.getLogger(__name__)


class LocalCache[T]:
    """In two generations. What is not asked for during a whole one is dropped."""

    def __init__(self, size: int) -> None:
        self._most, self._size = size // 2, 0
        self._young, self._old = dict[Hashable, tuple[T, int]](), dict[Hashable, tuple[T, int]]()

    def get(self, key: Hashable) -> T | None:
        if found := self._young.get(key):
            return found[0]
        if found := self._old.get(key):
            self.keep(key, *found)
            return found[0]
        return None

    def keep(self, key: Hashable, value: T, size: int) -> None:
        self._old.pop(key, None)
        self._size -= self._young.pop(key, (None, 0))[1]
        if size <= self._most:
            if self._size + size > self._most:
                self._turn()
            self._young[key] = value, size
            self._size += size

    async def expire(self) -> None:
        """Even if nothing is asked, as what it holds may be of a user who has been erased."""
        while True:
            await asyncio.sleep(LIFETIME / 2)
            self._turn()

    def _turn(self) -> None:
        self._young, self._old, self._size = {}, self._young, 0


class SharedCache:
    """Redis, where any failure is a miss and is followed by a few seconds without trying."""

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 0))
        self._paused_until = 0.0
        self._writes = Batcher(self._write)

    async def get(self, keys: Sequence[str]) -> list[Entry | None]:
        values = await self._attempt(lambda: self._redis.mget(keys))
        return [decode(value) for value in values or [None] * len(keys)]

    def put(self, entries: dict[str, Entry]) -> None:
        """Returns at once; the write happens off the response path."""
        self._writes.submit({key: entry.encode() for key, entry in entries.items()})

    async def close(self) -> None:
        await self._writes.finish()
        await self._redis.aclose()

    async def _write(self, batches: list[dict[str, bytes]]) -> list[None]:
        pipeline = self._redis.pipeline(transaction=False)
        for batch in batches:
            for key, value in batch.items():
                pipeline.execute_command("SET", key, value, "EX", LIFETIME)
        await self._attempt(pipeline.execute)
        return [None] * len(batches)

    async def _attempt[T](self, call: Callable[[], Awaitable[T]]) -> T | None:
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
