"""Storing posted interactions. Concurrent requests share one durable commit."""

import asyncio
from collections.abc import Collection

from imcat.core.errors import InputError
from imcat.core.interactions import FIVE_STARS, Interaction, check_type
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
            return [_add(writer, interactions, self._database.type_weights) for interactions in posts]


def _add(writer: Writer, interactions: list[Interaction], types: Collection[str]) -> Written | InputError:
    rule, rated = writer.rule or FIVE_STARS, False
    for number, row in enumerate(interactions):
        field = "value" if row.type == "rating" else "type"
        try:
            if check_type(row.type, types) == "rating":
                rule.check(row.value)
                rated = True
        except InputError as error:
            return InputError(str(error), f"[{number}].{field}" if len(interactions) > 1 else field)
    if rated:
        writer.set_rule(rule)
    return writer.add_interactions(interactions)
