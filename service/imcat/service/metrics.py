"""Prometheus metrics. Workers count in shared files, so any one of them can report for all."""

import os
import time
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from imcat.core.errors import StoreError
from imcat.core.store import Database
from imcat.core.store.trainings import Trainings
from imcat.service.live_model import LiveModel

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_OUTCOMES = ("published", "held", "refused", "failed")

_own = CollectorRegistry()
_SECONDS = Histogram(
    "imcat_request_duration_seconds", "Time to answer.", ["route", "status"], buckets=_BUCKETS, registry=_own
)
_LOOKUPS = Counter("imcat_cache_lookups", "Rankings asked of the caches.", ["result"], registry=_own)
_INTERACTIONS = Counter("imcat_interactions", "Interactions that were posted.", ["result"], registry=_own)
LOCAL_HITS, REDIS_HITS, MISSES = map(_LOOKUPS.labels, ("local_hit", "redis_hit", "miss"))
ACCEPTED, DUPLICATES = map(_INTERACTIONS.labels, ("accepted", "duplicate"))
REDIS_FAILURES = Counter("imcat_redis_failures", "Times that Redis was given up on.", registry=_own)

_timer = cache(_SECONDS.labels)


class Timing:
    """ASGI middleware. A route is named as it was declared, so no id becomes a label."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        def noted(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, noted)
        finally:
            if scope["type"] == "http":
                _timer(scope.get("call", "other"), status).observe(time.perf_counter() - started)


class _Now(Collector):
    """What is the same for every worker, read when it is asked for."""

    def __init__(self, database: Database, live: LiveModel) -> None:
        self._database, self._live = database, live

    def collect(self) -> Iterator[Metric]:
        if model := self._live.loaded:
            yield _labelled("imcat_model_info", "The model being served.", "model", {model.name: 1})
            age = time.time() - model.manifest.created.timestamp()
            yield GaugeMetricFamily("imcat_model_age_seconds", "Since it was made.", age)
        yield GaugeMetricFamily("imcat_model_held", "1 during a rollback.", self._live.pointer.held)
        runs = None
        with suppress(StoreError):
            runs = Trainings(self._database).recent(3)
        yield GaugeMetricFamily("imcat_database_up", "1 if the database answers.", runs is not None)
        running = any(run.state == "running" for run in runs or [])
        yield GaugeMetricFamily("imcat_training_running", "1 while a training runs.", running)
        last = next((run for run in runs or [] if run.finished), None)
        outcomes = {name: float(last is not None and last.state == name) for name in _OUTCOMES}
        yield _labelled(
            "imcat_training_last_outcome", "1 for how the last training ended.", "outcome", outcomes
        )
        if last and last.finished:
            yield GaugeMetricFamily("imcat_training_last_timestamp_seconds", "When it ended.", last.finished)
            seconds = last.finished - last.started
            yield GaugeMetricFamily("imcat_training_last_duration_seconds", "How long it took.", seconds)


def _labelled(name: str, meaning: str, label: str, values: dict[str, float]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for text, value in values.items():
        gauge.add_metric([text], value)
    return gauge


def exposition(database: Database, live: LiveModel) -> bytes:
    registry = CollectorRegistry()
    # Unset where the application is run by other means than `imcat serve`.
    is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    registry.register(MultiProcessCollector(None) if is_shared else _own)  # type: ignore[no-untyped-call]
    registry.register(_Now(database, live))
    return generate_latest(registry)
