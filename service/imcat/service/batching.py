"""Handling concurrent requests together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

_TURNS = 4


class Batcher[Job, Result]:
    """Gives `handle` every job that is waiting, one batch at a time. A lone job never waits for company.

    `handle` returns a result for each job, or an exception that is for that job alone. If jobs come from an
    `earlier` batcher, it waits a few turns for those that are still there.
    """

    def __init__(
        self,
        handle: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]],
        earlier: Batcher[Any, Any] | None = None,
    ) -> None:
        self._handle, self._earlier = handle, earlier
        self.latest: asyncio.Future[Result] | None = None
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        self.latest = future
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return future

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def _drain(self) -> None:
        while self._waiting:
            for _ in range(_TURNS):
                if self._earlier and (latest := self._earlier.latest) and not latest.done():
                    await asyncio.wait([latest])
            batch, self._waiting = self._waiting, []
            try:
                results = await self._handle([job for job, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
