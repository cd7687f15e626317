"""Writing to the store. Concurrent requests share one durable commit."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from imcat.core.errors import InputError
from imcat.core.interactions import FIVE_STARS, Interaction, check_type
from imcat.core.store import Database, Writer, Written, writing
from imcat.service import metrics
from imcat.service.batching import Batcher

T = TypeVar("T")


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batcher = Batcher[Callable[[Writer], Any], Any](
            lambda jobs: asyncio.to_thread(self._commit, jobs)
        )

    async def write(self, job: Callable[[Writer], T]) -> T:
        """It is on disk when this returns. A job that refuses its input must do so before it writes."""
        result: T = await self._batcher.submit(job)
        return result

    async def record(self, interactions: list[Interaction]) -> Written:
        """Store all of them or none."""
        written = await self.write(lambda writer: _add(writer, interactions, self._database.type_weights))
        metrics.ACCEPTED.inc(written.accepted)
        metrics.DUPLICATES.inc(written.duplicates)
        return written

    def _commit(self, jobs: list[Callable[[Writer], Any]]) -> list[Any]:
        results = []
        with writing(self._database) as writer:
            for job in jobs:
                try:
                    results.append(job(writer))
                except InputError as error:
                    results.append(error)
        return results


def in_batch(error: InputError, field: str | None, number: int, batch: Sequence[object]) -> InputError:
    """The error again, naming the entry at fault."""
    return type(error)(str(error), f"[{number}].{field}" if len(batch) > 1 else field)


def _add(writer: Writer, interactions: list[Interaction], types: Collection[str]) -> Written:
    rule, rated = writer.rule or FIVE_STARS, False
    for number, row in enumerate(interactions):
        try:
            if check_type(row.type, types) == "rating":
                rule.check(row.value)
                rated = True
        except InputError as error:
            raise in_batch(error, "value" if row.type == "rating" else "type", number, interactions) from None
    if rated:
        writer.set_rule(rule)
    return writer.add_interactions(interactions)
