"""What one worker process holds while it serves."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from tenacity import before_sleep_log, retry, retry_if_exception_type, stop_after_delay, wait_fixed

from imcat.core.errors import StoreError
from imcat.core.orphans import end_with_parent
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.core.store.experiments import Experiments
from imcat.index.memory import keep_scratch_memory
from imcat.index.search import search_on_one_thread
from imcat.index.versions import Versions
from imcat.service.cache import SharedCache
from imcat.service.importer import Importer
from imcat.service.live_model import LiveModel
from imcat.service.memos import Memos
from imcat.service.recommender import Recommender
from imcat.service.recorder import Recorder
from imcat.service.split import Split
from imcat.service.tally import Tally
from imcat.service.tokens import Tokens
from imcat.service.trending import Trending
from imcat.service.views import Views

_STORE_COUNTS_EVERY = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    settings: Settings
    database: Database
    reader: Reader
    model: LiveModel
    split: Split
    views: Views
    tally: Tally
    recommender: Recommender
    memos: Memos
    trending: Trending
    recorder: Recorder
    importer: Importer
    tokens: Tokens
    _slow: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))

    async def aside[T](self, job: Callable[[], T]) -> T:
        """For an operator's searches and reports, which could otherwise take every thread from the writes."""
        async with self._slow:
            return await asyncio.to_thread(job)

    async def catch_up(self) -> None:
        """After a change of model or experiment. By then the other workers have had as long to follow it."""
        started = time.monotonic()
        await self.model.refresh()
        await self.split.refresh()
        await asyncio.sleep(1.5 * self.model.versions.storage.poll_seconds + time.monotonic() - started)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        # Stopped halfway, it could store the same counts twice.
        await asyncio.shield(chore())


# uvicorn stops all its workers if one fails to start, as one that is replaced during an outage would.
@retry(
    retry=retry_if_exception_type(StoreError),
    wait=wait_fixed(1),
    stop=stop_after_delay(60),
    before_sleep=before_sleep_log(log, logging.WARNING),
    reraise=True,
)
async def _opened(settings: Settings) -> tuple[Database, str]:
    database = Database(settings)
    with Reader(database) as reader:
        return database, reader.secret()


@asynccontextmanager
async def running_worker(settings: Settings) -> AsyncIterator[dict[str, Worker]]:
    """The application's lifespan; what it yields is in every request's state."""
    end_with_parent()
    search_on_one_thread()
    keep_scratch_memory()
    async with AsyncExitStack() as stack:
        database, secret = await _opened(settings)
        reader = stack.enter_context(Reader(stack.enter_context(database)))
        shared = SharedCache(settings.redis_url.get_secret_value()) if settings.redis_url else None
        if shared:
            stack.push_async_callback(shared.close)
        pin = partial(LiveModel, versions := Versions.of(settings), database, reader)
        split, recommender = Split(Experiments(database), model := pin(), pin), Recommender(reader, shared)
        # A full collection would otherwise walk every imported module, and pause requests for 100 ms.
        gc.freeze()
        # Requests in flight would bring on full collections, of 20 ms with the caches, twice a second.
        gc.set_threshold(10_000, 10, 100)
        await model.refresh()
        await split.refresh()
        memos = Memos(views := Views(reader, split), recommender, tally := Tally(database, secret))
        stack.push_async_callback(tally.flush)
        for chore in (
            *(_repeat(part.refresh, versions.storage.poll_seconds) for part in (model, split)),
            _repeat(tally.flush, _STORE_COUNTS_EVERY),
            recommender.local.expire(),
            memos.kept.expire(),
        ):
            stack.callback(asyncio.create_task(chore).cancel)
        worker = Worker(
            settings,
            database,
            reader,
            model,
            split,
            views,
            tally,
            recommender,
            memos,
            Trending(database, reader),
            Recorder(database),
            Importer(settings, database.scratch),
            Tokens(settings, secret),
        )
        yield {"worker": worker}
