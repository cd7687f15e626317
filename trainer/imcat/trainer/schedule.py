"""Running trainings as they fall due, each in a process of its own."""

import logging
import logging.config
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from imcat.core.errors import BusyError, ImcatError
from imcat.core.logs import log_config
from imcat.core.orphans import end_with_parent
from imcat.core.settings import Settings
from imcat.core.store import Database
from imcat.core.store.trainings import LEASE, Trainings
from imcat.trainer.config import Device
from imcat.trainer.job import Job
from imcat.trainer.triggers import Triggers

_LOOK_EVERY = 1.0
_AFTER_AN_ERROR = 5.0
# Long enough for a scheduler, which may have the GPU, to take a request first.
_LOOKS_LEFT_TO_OTHERS = 8
_RUNS_LOOKED_AT = 8
_SECONDS_TO_STOP = 10
_LOGGED = 3
"""The exit status of a job that has said why it failed."""

log = logging.getLogger(__name__)


class Schedule:
    def __init__(
        self,
        settings: Settings,
        device: Device,
        *,
        only_requests: bool = False,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """`beat` is called every second or so, for as long as it works."""
        self._settings, self._device, self._only_requests, self._beat = settings, device, only_requests, beat
        self._stop, self._looks_waited = threading.Event(), 0

    def run(self) -> None:
        with Database(self._settings) as database:
            triggers, trainings, pause = Triggers(self._settings, database), Trainings(database), 0.0
            while not self._stop.wait(pause):
                pause = _LOOK_EVERY
                try:
                    if self._is_due(triggers, trainings) and (status := self._run_job()):
                        if status != _LOGGED:
                            log.error("The trainer died with status %s; the live model is unchanged", status)
                        trainings.notice_deaths(f"the trainer died with status {status}")
                        pause = _AFTER_AN_ERROR
                    self._beat()
                # Nothing would start this again.
                except Exception as error:
                    is_known = isinstance(error, ImcatError | OSError)
                    log.error("Cannot see whether to retrain: %s", error, exc_info=not is_known)
                    pause = _AFTER_AN_ERROR

    @contextmanager
    def beside(self) -> Iterator[None]:
        """Run beside whatever the block does."""
        thread = threading.Thread(target=self.run, name="schedule")
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def _is_due(self, triggers: Triggers, trainings: Trainings) -> bool:
        runs = trainings.recent(_RUNS_LOOKED_AT)
        if any(run.state == "running" for run in runs):
            trainings.notice_deaths()
            return False
        if not self._only_requests:
            return triggers.due(runs) is not None
        self._looks_waited = self._looks_waited + 1 if runs and runs[0].state == "waiting" else 0
        return self._looks_waited > _LOOKS_LEFT_TO_OTHERS

    def _run_job(self) -> int | None:
        """Returns its exit status, unless it was told to stop."""
        job = self._settings, self._device, self._only_requests
        process = multiprocessing.get_context("spawn").Process(target=_job, args=job, name="imcat-job")
        process.start()
        try:
            while process.is_alive() and not self._stop.is_set():
                process.join(0.2)
                self._beat()
        finally:
            process.terminate()
            process.join(_SECONDS_TO_STOP)
            process.kill()
            process.join()
        return None if self._stop.is_set() else process.exitcode


def _job(settings: Settings, device: Device, only_requests: bool) -> None:
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # An orderly exit also ends the fitting process, and goes on the record.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    end_with_parent()
    logging.config.dictConfig(log_config(settings))
    try:
        with Database(settings) as database, database.lock(LEASE, _LOOK_EVERY) as check_lease:
            # Another host may have done it meanwhile.
            cause = Triggers(settings, database).due(Trainings(database).recent(_RUNS_LOOKED_AT))
            if cause is None or (only_requests and cause != "request"):
                return
            log.info("Retraining (%s)", cause, extra={"fields": {"cause": cause}})
            state, model, verdict = Job(settings, database, check_lease).run(
                cause, None, device, lambda _: None
            )
    except BusyError:
        return
    except (ImcatError, OSError) as error:
        log.error("Retraining failed: %s", error, extra={"fields": {"outcome": "failed"}})
        sys.exit(_LOGGED)
    log.log(
        logging.INFO if model else logging.WARNING,
        "The candidate was %s%s",
        state,
        f": {verdict.reason}" if verdict else "",
        extra={"fields": {"outcome": state, "model": model and model.name}},
    )
