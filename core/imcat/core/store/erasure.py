"""Erasing a user, and keeping their past interactions from coming back."""

import hashlib
import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, delete, select

from imcat.core.interactions import Interaction
from imcat.core.store.schema import credits, erasures, experiments, exposures, interactions, users
from imcat.core.store.statements import Insert, chunks, driver_sql, execute_many


def _mark(insert: Insert) -> Any:
    time = insert(erasures).excluded.time
    return insert(erasures).on_conflict_do_update(
        index_elements=["digest"], set_={"time": time}, where=time > erasures.c.time
    )


MARK = driver_sql(_mark)


def _digest(user: str, identity: int | None = None) -> bytes:
    return hashlib.blake2b(f"{user}\0{identity}".encode(), digest_size=16).digest()


def erase(connection: Connection, user: str) -> None:
    now, theirs = time.time(), interactions.c.user_id == user
    # Their times would not show these to be old if they came again.
    disguised = (interactions.c.id.is_not(None) & interactions.c.time.is_(None)) | (interactions.c.time > now)
    identities = connection.scalars(select(interactions.c.identity).where(theirs, disguised))
    execute_many(connection, MARK, [(_digest(user, one), now) for one in (None, *identities)])
    connection.execute(delete(interactions).where(theirs))
    connection.execute(delete(credits).where(credits.c.user_id == user))
    # Naming every experiment lets the key find the rows.
    in_any = exposures.c.experiment.in_(select(experiments.c.id))
    connection.execute(delete(exposures).where(in_any, exposures.c.user_id == user))
    connection.execute(delete(users).where(users.c.id == user))


def erased_among(connection: Connection, names: Iterable[str]) -> dict[str, float]:
    """With the time of each one's erasure."""
    return _times(connection, {_digest(user): user for user in names})


def unerased(connection: Connection, rows: list[Interaction], *, live: bool) -> list[Interaction]:
    """Without those from before their user's erasure. One with no time is new only if it is `live`."""
    erased = erased_among(connection, {row.user for row in rows})
    if not erased:
        return rows
    keys = {(row.user, row.identity()) for row in rows if row.user in erased}
    marked = _times(connection, {_digest(*key): key for key in keys})

    def is_new(row: Interaction) -> bool:
        if (row.user, row.identity()) in marked:
            return False
        return live if row.time is None else row.time > erased[row.user]

    return [row for row in rows if row.user not in erased or is_new(row)]


def _times[T](connection: Connection, wanted: dict[bytes, T]) -> dict[T, float]:
    queries = (select(erasures).where(erasures.c.digest.in_(chunk)) for chunk in chunks(wanted))
    return {wanted[row.digest]: row.time for query in queries for row in connection.execute(query)}
