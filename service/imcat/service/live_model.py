"""The model and catalogue that a worker serves, and their replacement when the pointer moves."""

import asyncio
import logging

from imcat.core.errors import ModelError
from imcat.core.store import Database, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.versions import Versions

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 10.0

log = logging.getLogger(__name__)


class LiveModel:
    def __init__(self, versions: Versions, database: Database, reader: Reader) -> None:
        self._versions, self._database, self._reader = versions, database, reader
        self._catalogue: Catalogue | None = None
        self._absence = "no model has been trained yet; run `imcat train`"

    def get(self) -> Catalogue:
        """A request calls this once, and keeps that model to its end."""
        if self._catalogue is None:
            raise ModelError(self._absence)
        return self._catalogue

    def knows(self, item: str) -> bool:
        return self._catalogue is not None and self._catalogue.model.items.number(item) is not None

    async def refresh(self) -> bool:
        """Load the live model if it is new. If that fails, the old one serves on."""
        try:
            name, old = self._versions.current(), self._catalogue
            if name is not None and (old is None or name != old.model.name):
                self._catalogue = await asyncio.to_thread(self._load, name, old.facts.used if old else [])
                log.info("Serving the model %s", name)
        except Exception as error:
            self._absence = "the live model cannot be loaded; the server's log says why"
            log.error("Cannot load the live model: %s", error)
            return False
        return True

    async def watch(self) -> None:
        while True:
            loaded = await self.refresh()
            await asyncio.sleep(_POLL_SECONDS if loaded else _RETRY_SECONDS)

    def _load(self, name: str, columns: list[str | None]) -> Catalogue:
        """With the columns that rules have been using, so that no request waits for those."""
        with Reader(self._database) as reader:
            catalogue = Catalogue(self._versions.load(name), reader)
            for column in columns:
                catalogue.facts.column(column)
        catalogue.facts.reader = self._reader
        return catalogue
