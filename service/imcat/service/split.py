"""Which model answers each user, while an experiment runs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from imcat.core.errors import StoreError
from imcat.core.experiments import Arm, Experiment
from imcat.core.store.experiments import Experiments
from imcat.service.live_model import LiveModel


class Split:
    def __init__(self, experiments: Experiments, live: LiveModel, pin: Callable[[str], LiveModel]) -> None:
        self._experiments, self._live, self._pin = experiments, live, pin
        self._running: Experiment | None = None
        self._pinned: dict[str, LiveModel] = {}
        self._turn = asyncio.Lock()

    def of(self, user: str | None) -> tuple[Arm | None, LiveModel]:
        if self._running is None or user is None:
            return None, self._live
        arm = self._running.arm(user)
        return arm, self._pinned.get(arm.serves, self._live)

    async def refresh(self) -> None:
        """Until both arms' models are loaded, everyone has the live one, and nobody is in the experiment."""
        async with self._turn:
            with suppress(StoreError):
                running = await asyncio.to_thread(self._experiments.running)
                pinned = (
                    {name: self._pinned.get(name) or self._pin(name) for name in running.models}
                    if running
                    else {}
                )
                for model in pinned.values():
                    await model.refresh()
                is_ready = all(model.loaded for model in pinned.values())
                self._running, self._pinned = running if is_ready else None, pinned
