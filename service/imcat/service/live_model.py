"""The model and catalogue that a worker serves, and their replacement when the pointer moves."""

import asyncio
import logging
import time
from contextlib import suppress

from imcat.core.errors import ModelError
from imcat.core.store import Database, Freshness, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.model import Model
from imcat.index.versions import NO_MODEL, Pointer, Versions

_RETRY_SECONDS = 5.0

log = logging.getLogger(__name__)


class LiveModel:
    def __init__(
        self, versions: Versions, database: Database, reader: Reader, pinned: str | None = None
    ) -> None:
        """If it is `pinned` to a name, it serves that model or none."""
        self.versions, self._database, self._reader, self._pinned = versions, database, reader, pinned
        self.pointer = Pointer(None)
        self._catalogue: Catalogue | None = None
        self._absence = NO_MODEL
        self._files: dict[str, tuple[int, int, int]] = {}
        self._failed: tuple[str | None, float] = (None, 0.0)
        self._turn, self._reading = asyncio.Lock(), asyncio.Lock()

    @property
    def loaded(self) -> Model | None:
        return catalogue.model if (catalogue := self._catalogue) else None

    def get(self, fresh: Freshness | None = None) -> Catalogue:
        """A request calls this once, and keeps that model to its end. It catches up with what is `fresh`."""
        if (catalogue := self._catalogue) is None:
            raise ModelError(self._absence)
        if fresh:
            if fresh.epoch != catalogue.epoch:
                self._catalogue = catalogue = Catalogue(catalogue.model, self._reader)
            catalogue.follow(fresh.catalogue_revision)
        return catalogue

    def knows(self, item: str) -> bool:
        return (model := self.loaded) is not None and model.items.number(item) is not None

    async def read_column(self, attribute: str | None) -> None:
        """The first reading passes over every item, so other requests are answered in its pauses."""
        while attribute not in (facts := self.get().facts).used:
            async with self._reading:
                with Reader(self._database) as reader:
                    for _ in facts.reading(attribute, reader):
                        await asyncio.sleep(0)

    async def refresh(self) -> None:
        """Load the live model if it is new. If that fails, the old one serves on, or else an earlier one."""
        async with self._turn:
            used = self._catalogue.facts.used if self._catalogue else []
            await asyncio.to_thread(self._refresh, used)

    def _refresh(self, columns: list[str | None]) -> None:
        name = None
        try:
            if self.loaded and self._is_rewritten(self.loaded):
                self._recheck(self.loaded)
            self.pointer = Pointer(self._pinned) if self._pinned else self.versions.pointer()
            name = self.pointer.name
            if name is None or (self.loaded and self.loaded.name == name) or self._is_resting(name):
                return
            try:
                self._take_up(self.versions.load(name), columns)
            except ModelError:
                if not (self.loaded or self._pinned) and (earlier := self.versions.latest_sound(name)):
                    self._take_up(earlier, columns)
                raise
        except Exception as error:
            self._absence = "the live model cannot be loaded; the server's log says why"
            if not self._is_resting(name):
                self._failed = name, time.monotonic() + _RETRY_SECONDS
                log.error("Cannot load the %s model: %s", "experiment's" if self._pinned else "live", error)

    def _is_resting(self, name: str | None) -> bool:
        return self._failed[0] == name and time.monotonic() < self._failed[1]

    def _take_up(self, model: Model, columns: list[str | None]) -> None:
        """With the columns that rules have been using, so that no request waits for those."""
        self._files = self._stats(model)
        with Reader(self._database) as reader:
            catalogue = Catalogue(model, reader)
            catalogue.titles.preload(model)
            for column in columns:
                catalogue.facts.column(column)
        catalogue.facts.reader = self._reader
        self._catalogue = catalogue
        log.info("Serving the model %s", model.name, extra={"fields": {"model": model.name}})

    def _stats(self, model: Model) -> dict[str, tuple[int, int, int]]:
        found, folder = {}, self.versions.root / model.name
        for name in model.manifest.checksums:
            with suppress(OSError):
                stat = (folder / name).stat()
                found[name] = stat.st_ino, stat.st_size, stat.st_mtime_ns
        return found

    def _is_rewritten(self, model: Model) -> bool:
        """Its files are mapped, so a write to one changes answers. Deleting or replacing one does not."""
        before = self._files
        return any(
            now[0] == before[name][0] and now != before[name]
            for name, now in self._stats(model).items()
            if name in before
        )

    def _recheck(self, model: Model) -> None:
        files = self._stats(model)
        try:
            model.manifest.verify(self.versions.root / model.name)
            self._files = files
        except ModelError as error:
            self._catalogue, self._failed = None, (None, 0.0)
            self._absence = "the live model has been damaged; the server's log says more"
            log.error("No longer serving: %s", error)
