"""Retraining when the live model is old enough and the store has changed, or many items are new to it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from imcat.core.catalogue import MAX_OVERLAY
from imcat.core.errors import ImcatError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.trainer.config import Device
from imcat.trainer.job import live_manifest, retrain

_LOOK_EVERY = 5.0
_RETRY_AFTER = 900.0

log = logging.getLogger(__name__)


def run_schedule(settings: Settings, device: Device, stop: threading.Event) -> None:
    """Until `stop` is set. Age is the model's, so restarts do not put retraining off."""
    pause = min(_LOOK_EVERY, settings.retrain_every)
    while not stop.wait(pause):
        try:
            succeeded = not _is_due(settings) or _run_job(settings, device, stop)
        except (ImcatError, OSError) as error:
            log.error("Cannot start retraining: %s", error)
            succeeded = False
        pause = min(_LOOK_EVERY if succeeded else _RETRY_AFTER, settings.retrain_every)


@contextmanager
def scheduled(settings: Settings, device: Device) -> Iterator[None]:
    """Run the schedule beside whatever the block does."""
    stop = threading.Event()
    thread = threading.Thread(target=run_schedule, args=(settings, device, stop), name="schedule")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _is_due(settings: Settings) -> bool:
    live = live_manifest(settings)
    with Database(settings) as database, Reader(database) as reader:
        if live is None:
            return reader.first_user() is not None
        watermark = live.training.watermark
        is_old = time.time() - live.created.timestamp() >= settings.retrain_every
        changed = reader.first_user() is not None and reader.revision() != watermark
        return changed and (is_old or reader.count_retagged(watermark) > MAX_OVERLAY)


def _run_job(settings: Settings, device: Device, stop: threading.Event) -> bool:
    log.info("The store has changed; retraining")
    process = multiprocessing.get_context("spawn").Process(
        target=_job, args=(settings, device), name="imcat-job"
    )
    process.start()
    try:
        while process.is_alive() and not stop.is_set():
            process.join(0.2)
    finally:
        process.terminate()
        process.join()
    if process.exitcode and not stop.is_set():
        log.error("Retraining failed with status %s; the live model is unchanged", process.exitcode)
    return not process.exitcode


def _job(settings: Settings, device: Device) -> None:
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # An orderly exit also ends the fitting process.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    parent = os.getppid()

    def leave_if_orphaned(_progress: object) -> None:
        if os.getppid() != parent:
            sys.exit(1)

    try:
        retrain(settings, device, leave_if_orphaned)
    except ImcatError as error:
        sys.exit(f"Retraining failed: {error}")
