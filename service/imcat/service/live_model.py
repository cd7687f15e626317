"""The model that a worker serves, and its replacement when the pointer moves."""

import asyncio
import logging

from imcat.core.errors import ModelError
from imcat.index.model import Model
from imcat.index.versions import Versions

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 10.0

log = logging.getLogger(__name__)


class LiveModel:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._model: Model | None = None
        self._absence = "no model has been trained yet; run `imcat train`"

    def get(self) -> Model:
        """A request calls this once, and keeps that model to its end."""
        if self._model is None:
            raise ModelError(self._absence)
        return self._model

    async def refresh(self) -> bool:
        """Load the live model if it is new. If that fails, the old one serves on."""
        try:
            name = self._versions.current()
            if name is not None and (self._model is None or name != self._model.name):
                self._model = await asyncio.to_thread(self._versions.load, name)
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
