"""Searching for users and items, as an operator does."""

import re
import sys
import unicodedata
from contextlib import closing
from itertools import islice

from sqlalchemy import bindparam, select

from imcat.core.catalogue import Item
from imcat.core.store.database import Database
from imcat.core.store.reader import Reader
from imcat.core.store.schema import is_pending_user, items, users
from imcat.core.store.statements import driver_sql

_ACCENTS = re.compile("[\u0300-\u036f]")
_TITLES = driver_sql(
    select(items.c.id, items.c.title)
    .where(items.c.id > bindparam("after"), ~items.c.deleted)
    .order_by(items.c.id)
)


def users_from(reader: Reader, count: int, after: str, start: str) -> list[str]:
    """In order, those whose ids have that `start`."""
    begins = users.c.id >= start, users.c.id <= start + 2 * chr(sys.maxunicode)
    query = select(users.c.id).where(users.c.id > after, *begins, ~is_pending_user)
    return [row.id for row in reader.link.query(query.order_by(users.c.id).limit(count))]


def items_titled(database: Database, count: int, after: str, text: str) -> dict[str, Item]:
    """In the order of their ids, those with that id or all its words. It may read every title."""
    words = _plain(text).split()

    def matches(id_: str, title: str | None) -> bool:
        return id_ == text or all(map(_plain(title or id_).__contains__, words))

    with Reader(database) as reader, reader.frozen():
        with closing(reader.link.stream(_TITLES, after)) as rows:
            ids = list(islice((row[0] for row in rows if matches(*row)), count))
        return {id_: item for id_, item in reader.each_item(ids) if item}


def _plain(text: str) -> str:
    """Neither database would fold case and accents as the other does."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
