"""When to retrain."""

import time
from itertools import takewhile
from typing import NamedTuple

from imcat.core.catalogue import MAX_OVERLAY
from imcat.core.errors import ModelError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.core.store.trainings import Cause, Run
from imcat.index.versions import Versions

_FIRST_RETRY, _LAST_RETRY = 5.0, 900.0
_VERIFY_EVERY = 600.0


class _Mark(NamedTuple):
    """When the last model was made or refused, and how far the store had come."""

    time: float
    revision: int
    accepted: int
    lacks_tags: bool = False


class Triggers:
    """All that they go by is stored, so restarts put nothing off, and every host comes to the same answer."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database, self._versions = settings, database, Versions.of(settings)
        self._verified: tuple[str, float, _Mark | None] = ("", 0.0, None)

    def due(self, runs: list[Run]) -> Cause | None:
        """`runs` are the recent ones, latest first."""
        if runs and runs[0].state == "waiting":
            return "request"
        name, held = self._versions.pointer()
        if held or _is_resting(runs):
            return None
        # The same data would only be refused again, unless a command had tried other settings.
        marks = [
            _Mark(run.finished or 0, run.revision or 0, run.accepted or 0)
            for run in runs
            if run.state == "refused" and run.cause != "command"
        ]
        live = self._sound(name) if name else None
        mark = max([*marks, live] if live else marks, default=None)
        with Reader(self._database) as reader:
            if reader.first_user() is None or (mark and mark.revision == reader.revision()):
                return None
            return self._cause(mark, reader) if mark and live else "no model"

    def _cause(self, mark: _Mark, reader: Reader) -> Cause | None:
        if 0 < self._settings.retrain_after <= reader.standing().accepted - mark.accepted:
            return "interactions"
        if time.time() - mark.time >= self._settings.retrain_every:
            return "interval"
        # A first training often starts between the import of interactions and that of items.
        has_first_tags = mark.lacks_tags and reader.count_retagged(mark.revision, only_with_tags=True)
        return "items" if has_first_tags or reader.count_retagged(mark.revision) > MAX_OVERLAY else None

    def _sound(self, name: str) -> _Mark | None:
        known, when, mark = self._verified
        if known != name or time.monotonic() - when > _VERIFY_EVERY:
            try:
                model = self._versions.load(name)
                made, training = model.manifest.created.timestamp(), model.manifest.training
                mark = _Mark(made, training.watermark, training.accepted, not model.tags)
            except ModelError:
                mark = None
            self._verified = name, time.monotonic(), mark
        return mark


def _is_resting(runs: list[Run]) -> bool:
    """Three times as long after each failure in a row."""
    if not (failures := list(takewhile(lambda run: run.state == "failed", runs))):
        return False
    pause = min(_FIRST_RETRY * 3.0 ** (len(failures) - 1), _LAST_RETRY)
    return time.time() - (failures[0].finished or 0) < pause
