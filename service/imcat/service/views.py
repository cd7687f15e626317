"""What a request sees. Each first asks the store what has changed, so a write shows in the next answer."""

from typing import NamedTuple

from imcat.core.experiments import POPULAR, Arm
from imcat.core.store import Freshness, Reader
from imcat.index.catalogue import Catalogue
from imcat.service.batching import Batcher
from imcat.service.listings import columns_of
from imcat.service.schemas.requests import Rules
from imcat.service.split import Split


class View(NamedTuple):
    user: str | None
    fresh: Freshness
    catalogue: Catalogue
    changes: int
    """The catalogue's, at the time."""
    arm: Arm | None

    @property
    def is_blind(self) -> bool:
        """Whether an experiment gives this user popular items, whatever they like."""
        return self.arm is not None and self.arm.serves == POPULAR


class Views:
    def __init__(self, reader: Reader, split: Split) -> None:
        async def ask(users: list[str | None]) -> list[Freshness]:
            return reader.freshnesses(users)

        self.freshness, self.arm_of = Batcher(ask).submit, split.of

    async def of(self, user: str | None = None, rules: Rules | None = None) -> View:
        """Ready to apply those rules."""
        for column in columns_of(rules) if rules else ():
            await self.arm_of(user)[1].read_column(column)
        fresh = await self.freshness(user)
        arm, model = self.arm_of(user)
        catalogue = model.get(fresh)
        return View(user, fresh, catalogue, catalogue.changes, arm)
