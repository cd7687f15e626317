"""What one worker process holds while it serves."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from imcat.core.settings import Settings
from imcat.core.store import Database, Freshness, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.memory import keep_scratch_memory
from imcat.index.search import search_on_one_thread
from imcat.index.versions import Versions
from imcat.service.cache import SharedCache
from imcat.service.importer import Importer
from imcat.service.live_model import LiveModel
from imcat.service.recommender import Recommender, Subject
from imcat.service.recorder import Recorder
from imcat.service.trending import Trending


@dataclass(frozen=True)
class Worker:
    """Every read first asks the store what has changed, so a write shows in the next answer of any worker."""

    settings: Settings
    reader: Reader
    model: LiveModel
    recommender: Recommender
    trending: Trending
    recorder: Recorder
    importer: Importer

    def catalogue(self) -> Catalogue:
        return self._following(self.reader.freshness(None))

    def catalogue_for(self, user: str) -> tuple[Catalogue, Subject]:
        fresh = self.reader.freshness(user)
        return self._following(fresh), self.recommender.subject(user, fresh)

    def _following(self, fresh: Freshness) -> Catalogue:
        catalogue = self.model.get()
        catalogue.follow(fresh.catalogue_revision)
        return catalogue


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
        model, recommender = (
            LiveModel(Versions(settings.models), database, reader),
            Recommender(reader, shared),
        )
        await model.refresh()
        for chore in (model.watch(), recommender.sweep()):
            stack.callback(asyncio.create_task(chore).cancel)
        # A full collection would otherwise walk every imported module, and pause requests for 100 ms.
        gc.freeze()
        worker = Worker(
            settings,
            reader,
            model,
            recommender,
            Trending(database, reader),
            Recorder(database),
            Importer(settings, database.path.parent),
        )
        yield {"worker": worker}
