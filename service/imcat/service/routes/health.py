"""Probes and metrics."""

import asyncio

from fastapi import Response

from imcat.service.metrics import exposition
from imcat.service.routing import Document, Router
from imcat.service.schemas.answers import Health
from imcat.service.worker import Worker

router = Router("health")


@router.route("GET /health/live", Health)
async def live(_worker: Worker) -> Document:
    """The process answers."""
    return {"status": "live"}


@router.route("GET /health/ready", Health)
async def ready(worker: Worker) -> Document:
    """A model is loaded."""
    return {"status": "ready", "model": worker.model.get().model.name}


@router.route("GET /metrics", str)
async def metrics(worker: Worker) -> Response:
    """For Prometheus, of all this server's workers."""
    text = await asyncio.to_thread(exposition, worker.database, worker.model)
    return Response(text, media_type="text/plain; version=0.0.4")
