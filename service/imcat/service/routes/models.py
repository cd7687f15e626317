"""The models' versions and trainings."""

import asyncio
from collections.abc import Callable

from imcat.core.errors import ConflictError, FormatError, ModelError
from imcat.core.store.backend import WRITE_TIMEOUT
from imcat.core.store.trainings import Trainings
from imcat.index.overview import described, overview
from imcat.index.versions import LOCK
from imcat.service.routing import Document, Router
from imcat.service.schemas import answers, requests
from imcat.service.worker import Worker

router = Router("models")


@router.route("GET /models", answers.Models)
async def list_models(worker: Worker) -> Document:
    """The models that are kept and the recent trainings, latest first, with progress and reasons."""
    return await asyncio.to_thread(overview, worker.database, worker.model.versions)


@router.route("POST /models", answers.Training, status=202)
async def retrain(worker: Worker) -> Document:
    """Retrain as soon as a trainer is free. `GET /models` shows how it goes."""
    return described(await asyncio.to_thread(Trainings(worker.database).request))


@router.route("POST /models/{model}/activate", answers.Models)
async def activate_model(worker: Worker, query: requests.OneModel) -> Document:
    """Roll back or forward. Any but the newest is then held: no retraining replaces it."""
    try:
        return await _change(worker, lambda: worker.model.versions.activate(query.model))
    except (ModelError, FormatError) as error:
        raise ConflictError(str(error), "model") from None


@router.route("POST /models/release", answers.Models)
async def release_model(worker: Worker) -> Document:
    """Lift a hold. The live model stays until the next one is published."""
    return await _change(worker, worker.model.versions.release)


async def _change(worker: Worker, change: Callable[[], None]) -> Document:
    def locked() -> bool:
        with worker.database.lock(LOCK, WRITE_TIMEOUT):
            change()
            return bool(worker.model.versions.current() != (worker.model.loaded and worker.model.loaded.name))

    await (worker.catch_up if await asyncio.to_thread(locked) else worker.model.refresh)()
    return await list_models(worker)
