"""When to retrain."""

import time
from itertools import takewhile

from imcat.core.catalogue import MAX_OVERLAY
from imcat.core.errors import ModelError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.core.store.trainings import Cause, Run
from imcat.index.manifest import Manifest
from imcat.index.versions import Versions

_FIRST_RETRY, _LAST_RETRY = 5.0, 900.0
_VERIFY_EVERY = 600.0


class Triggers:
    """All that they go by is stored, so restarts put nothing off, and every host comes to the same answer."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database, self._versions = settings, database, Versions.of(settings)
        self._verified: tuple[object, float, Manifest | None] = (None, 0.0, None)

    def due(self, runs: list[Run]) -> Cause | None:
        """`runs` are the recent ones, latest first."""
        if runs and runs[0].state == "waiting":
            return "request"
        settings, (name, held) = self._settings, self._versions.pointer()
        if held or self._is_resting(runs):
            return None
        with Reader(self._database) as reader:
            if reader.first_user() is None:
                return None
            now, live = reader.standing(), name and self._sound(name)
            # A command's settings were not the ones that would be tried now.
            last = next((run for run in runs if run.state == "refused" and run.cause != "command"), None)
            if not live:
                return "no model" if not last or last.revision != now.revision else None
            since, revision, accepted = (
                live.created.timestamp(),
                live.training.watermark,
                live.training.accepted,
            )
            # The same data would only be refused again.
            if last and last.finished and last.finished > since:
                since, revision, accepted = last.finished, last.revision or 0, last.accepted or 0
            if now.revision == revision:
                return None
            if 0 < settings.retrain_after <= now.accepted - accepted:
                return "interactions"
            if time.time() - since >= settings.retrain_every:
                return "interval"
            return "items" if reader.count_retagged(revision) > MAX_OVERLAY else None

    def _is_resting(self, runs: list[Run]) -> bool:
        """Three times as long after each failure in a row."""
        if not (failures := list(takewhile(lambda run: run.state == "failed", runs))):
            return False
        pause = min(_FIRST_RETRY * 3.0 ** (len(failures) - 1), _LAST_RETRY)
        return time.time() - (failures[0].finished or 0) < pause

    def _sound(self, name: str) -> Manifest | None:
        known, when, found = self._verified
        if known != name or time.monotonic() - when > _VERIFY_EVERY:
            try:
                found = self._versions.load(name).manifest
            except ModelError:
                found = None
            self._verified = name, time.monotonic(), found
        return found
