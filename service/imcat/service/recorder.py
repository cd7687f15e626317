"""Storing posted interactions. Concurrent requests share one durable commit."""

import asyncio

from imcat.core.errors import InputError
from imcat.core.interactions import FIVE_STARS, Interaction
from imcat.core.store import Database, Writer, Written, writing
from imcat.service.batching import Batcher


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batcher = Batcher[list[Interaction], Written](
            lambda posts: asyncio.to_thread(self._commit, posts)
        )

    async def record(self, interactions: list[Interaction]) -> Written:
        """Store all of them or none. They are on disk when this returns."""
        return await self._batcher.submit(interactions)

    def _commit(self, posts: list[list[Interaction]]) -> list[Written | InputError]:
        with writing(self._database) as writer:
            return [_add(writer, interactions) for interactions in posts]


def _add(writer: Writer, interactions: list[Interaction]) -> Written | InputError:
    rule = writer.rule or FIVE_STARS
    ratings = [(number, row.value) for number, row in enumerate(interactions) if row.type == "rating"]
    for number, value in ratings:
        try:
            rule.check(value)
        except InputError as error:
            return InputError(str(error), f"[{number}].value" if len(interactions) > 1 else "value")
    if ratings:
        writer.set_rule(rule)
    return writer.add_interactions(interactions)
