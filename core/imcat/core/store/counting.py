"""Recording what was shown, and the interactions that it led to."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, select

from imcat.core import tickets
from imcat.core.experiments import Arm
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.store.database import Database
from imcat.core.store.erasure import erased_among
from imcat.core.store.schema import credits, exposures, state, traffic
from imcat.core.store.statements import Insert, Sql, driver_sql, execute_many, insert_rows

Cell = tuple[int, str, str, int]
"""A day, a model, a placement and an intent."""


def _adding(table: Table, *counts: str) -> Sql:
    def statement(insert: Insert) -> Any:
        sums = {name: table.c[name] + insert(table).excluded[name] for name in counts}
        return insert(table).on_conflict_do_update(index_elements=table.primary_key.columns.keys(), set_=sums)

    return driver_sql(statement)


_ADD_TRAFFIC, _ADD_EXPOSURES = _adding(traffic, "answers", "shown"), _adding(exposures, "answers")


@dataclass
class Counts:
    """That are not yet stored."""

    answers: Counter[Cell] = field(default_factory=Counter)
    shown: Counter[Cell] = field(default_factory=Counter)
    exposures: dict[tuple[Arm, str], tuple[int, float]] = field(default_factory=dict)
    """Each user's answers, and a time before the first of them."""


def add_counts(database: Database, counts: Counts) -> None:
    """They change no list, so the store's revision stays."""
    cells = [(*cell, counts.answers[cell], counts.shown[cell]) for cell in counts.answers | counts.shown]
    with database.transaction() as connection:
        execute_many(connection, _ADD_TRAFFIC, cells)
        erased: dict[str, float] = {}
        if counts.exposures and connection.scalar(select(state.c.erasures)):
            erased = erased_among(connection, {user for _, user in counts.exposures})
        rows = [
            (arm.experiment, user, arm.number, answers, since)
            for (arm, user), (answers, since) in counts.exposures.items()
            if since > erased.get(user, 0)
        ]
        execute_many(connection, _ADD_EXPOSURES, rows)


def add_credits(
    connection: Connection,
    rows: Iterable[Interaction],
    secret: str,
    rule: RatingRule,
    weights: Mapping[str, float],
) -> None:
    """Even for duplicates, since liking an item again from another answer is no retry."""
    flat, now = list[object](), time.time()
    for row in rows:
        if row.request and (found := tickets.credit(secret, row.request, row.user, row.item)):
            is_low = row.type == "rating" and not rule.likes(row.value or 0) and rule.dislikes(row.value or 0)
            is_click = weights.get(row.type, 0) > 0 and not is_low
            flat += row.user, found.answer, row.item, row.type, is_click
            flat += found.day, *found.origin, found.intent, now
    insert_rows(connection, credits, tuple(credits.c.keys()), flat)
