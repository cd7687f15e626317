"""What a request sees. Each first asks the store what has changed, so a write shows in the next answer."""

from typing import NamedTuple

from imcat.core.store import Freshness, Reader
from imcat.index.catalogue import Catalogue
from imcat.service.batching import Batcher
from imcat.service.listings import columns_of
from imcat.service.live_model import LiveModel
from imcat.service.schemas.requests import Rules


class View(NamedTuple):
    user: str | None
    fresh: Freshness
    catalogue: Catalogue
    changes: int
    """The catalogue's, at the time."""


class Views:
    def __init__(self, reader: Reader, model: LiveModel) -> None:
        async def ask(users: list[str | None]) -> list[Freshness]:
            return reader.freshnesses(users)

        self.freshness, self.catalogue, self._model = Batcher(ask).submit, model.get, model

    async def of(self, user: str | None = None, rules: Rules | None = None) -> View:
        """Ready to apply those rules."""
        for column in columns_of(rules) if rules else ():
            await self._model.read_column(column)
        catalogue = self.catalogue(fresh := await self.freshness(user))
        return View(user, fresh, catalogue, catalogue.changes)
