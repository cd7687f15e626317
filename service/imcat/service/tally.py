"""Counting the answers that a worker gives. They reach the store every second."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from imcat.core import tickets
from imcat.core.errors import StoreError
from imcat.core.experiments import POPULAR, Arm
from imcat.core.store import Database
from imcat.core.store.counting import Counts, add_counts
from imcat.core.tickets import MOST_ITEMS, NO_INTENT, Origin, Placement
from imcat.index.arrays import Ints
from imcat.service.views import View


@dataclass(eq=False, slots=True)
class Ticket:
    """For one list, however often it is sent."""

    origin: Origin
    arm: Arm | None
    user: str | None
    intents: bytes
    seal: str


class Tally:
    def __init__(self, database: Database, secret: str) -> None:
        self._database, self._secret = database, secret
        self._sent, self._counts, self._turn = defaultdict[Ticket, int](int), Counts(), asyncio.Lock()
        self._since, self._day = time.time(), tickets.today()

    def ticket(self, view: View, placement: Placement, items: Ints, intents: Ints) -> Ticket:
        arm, catalogue = view.arm, view.catalogue
        model = POPULAR if view.is_blind else catalogue.model.name
        origin = Origin(model, placement, arm.experiment if arm else 0)
        marks = catalogue.stock.fingerprints.take(items[:MOST_ITEMS]).astype("<u2").tobytes()
        leads = np.minimum(intents[:MOST_ITEMS].astype(np.uint16), NO_INTENT).astype(np.uint8).tobytes()
        seal = tickets.seal(self._secret, origin, arm and view.user, marks, leads)
        return Ticket(origin, arm, view.user, leads.ljust(len(items), bytes([NO_INTENT])), seal)

    def count(self, ticket: Ticket | None) -> bytes:
        """Returns the answer's serial."""
        if ticket:
            self._sent[ticket] += 1
        return tickets.serial(self._day)

    def request(self, ticket: Ticket | None) -> str:
        """This counts it too."""
        return self.count(ticket).decode() + (ticket.seal if ticket else "")

    async def flush(self) -> None:
        """While the store fails, the counts wait."""
        async with self._turn:
            self._add_up()
            if self._counts.answers:
                with suppress(StoreError):
                    await asyncio.to_thread(add_counts, self._database, self._counts)
                    self._counts = Counts()

    def _add_up(self) -> None:
        counts, alike = self._counts, defaultdict[Origin, list[Ticket]](list)
        for ticket, times in self._sent.items():
            alike[ticket.origin].append(ticket)
            if ticket.arm and ticket.user:
                answers, since = counts.exposures.get((ticket.arm, ticket.user), (0, self._since))
                counts.exposures[ticket.arm, ticket.user] = answers + times, since
        for (model, placement, _), some in alike.items():
            sent, intents = list(map(self._sent.__getitem__, some)), [ticket.intents for ticket in some]
            counts.answers[self._day, model, placement, NO_INTENT] += sum(sent)
            weights = np.repeat(sent, list(map(len, intents)))
            shown = np.bincount(np.frombuffer(b"".join(intents), np.uint8), weights)
            for intent in np.flatnonzero(shown).tolist():
                counts.shown[self._day, model, placement, intent] += int(shown[intent])
        self._sent.clear()
        self._since, self._day = time.time(), tickets.today()
