"""Writing to the store. Concurrent requests share one durable commit."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any

from imcat.core.errors import InputError
from imcat.core.interactions import FIVE_STARS, Interaction, check_type
from imcat.core.store import Database, Writer, Written, writing
from imcat.service import metrics
from imcat.service.batching import Batcher

_Job = Callable[[Writer], Any] | list[Interaction]


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batcher = Batcher[_Job, Any](lambda jobs: asyncio.to_thread(self._commit, jobs))

    async def write[T](self, job: Callable[[Writer], T]) -> T:
        """It is on disk when this returns. A job that refuses its input must do so before it writes."""
        result: T = await self._batcher.submit(job)
        return result

    async def record(self, interactions: list[Interaction]) -> Written:
        """Store all of them or none."""
        written: Written = await self._batcher.submit(interactions)
        metrics.ACCEPTED.inc(written.accepted)
        if written.duplicates:
            metrics.DUPLICATES.inc(written.duplicates)
        return written

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        """In order. Interactions that come one after another go in by the same statements."""
        results, types = [], self._database.type_weights
        with writing(self._database) as writer:
            for kind, run in groupby(jobs, type):
                if kind is not list:
                    results += [_or_refusal(job, writer) for job in run]
                    continue
                checked = [_or_refusal(_checked, writer, job, types) for job in run]
                written = iter(writer.add_batches([one for one in checked if isinstance(one, list)]))
                results += [next(written) if isinstance(one, list) else one for one in checked]
        return results


def _or_refusal(job: Any, *arguments: object) -> Any:
    try:
        return job(*arguments)
    except InputError as error:
        return error


def in_batch(error: InputError, field: str | None, number: int, batch: Sequence[object]) -> InputError:
    """The error again, naming the entry at fault."""
    return type(error)(str(error), f"[{number}].{field}" if len(batch) > 1 else field)


def _checked(writer: Writer, interactions: list[Interaction], types: Collection[str]) -> list[Interaction]:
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
    return interactions
