"""What one worker process holds while it serves."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from fastapi import Request

from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.index.memory import keep_scratch_memory
from imcat.index.search import search_on_one_thread
from imcat.index.versions import Versions
from imcat.service.cache import SharedCache
from imcat.service.live_model import LiveModel
from imcat.service.recommender import Recommender
from imcat.service.recorder import Recorder


@dataclass(frozen=True)
class Worker:
    model: LiveModel
    recommender: Recommender
    recorder: Recorder


@asynccontextmanager
async def running_worker(settings: Settings) -> AsyncIterator[dict[str, Worker]]:
    """The application's lifespan; what it yields is in every request's state."""
    search_on_one_thread()
    keep_scratch_memory()
    async with AsyncExitStack() as stack:
        database = stack.enter_context(Database(settings))
        reader = stack.enter_context(Reader(database))
        shared = SharedCache(settings.redis_url.get_secret_value()) if settings.redis_url else None
        if shared:
            stack.push_async_callback(shared.close)
        model = LiveModel(Versions(settings.models))
        await model.refresh()
        stack.callback(asyncio.create_task(model.watch()).cancel)
        # A full collection would otherwise walk every imported module, and pause requests for 100 ms.
        gc.freeze()
        yield {"worker": Worker(model, Recommender(reader, shared), Recorder(database))}


def worker_of(request: Request) -> Worker:
    worker: Worker = request.scope["state"]["worker"]
    return worker
