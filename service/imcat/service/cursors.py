"""Cursors. Each holds all of its own state, so any worker can go on from it, under any model."""

import base64
import hashlib

from imcat.core.errors import InputError
from imcat.service.schemas.fields import MAX_CURSOR_LENGTH

_CHECK_BYTES = 9


def _check(query: object, state: bytes) -> bytes:
    return hashlib.blake2b(repr(query).encode() + state, digest_size=_CHECK_BYTES).digest()


def seal(query: object, state: bytes) -> str:
    """A cursor that opens only for an equal `query`."""
    return base64.urlsafe_b64encode(_check(query, state) + state).decode().rstrip("=")


def unseal(query: object, cursor: str | None, step: int = 1, longest: int = MAX_CURSOR_LENGTH) -> bytes:
    """Anyone can make a cursor, so its state is also checked to be whole steps of so many bytes."""
    if cursor is None:
        return b""
    try:
        content = base64.urlsafe_b64decode(cursor + "==")
    except ValueError:
        content = b""
    check, state = content[:_CHECK_BYTES], content[_CHECK_BYTES:]
    if check != _check(query, state) or len(state) % step or len(state) > longest:
        raise InputError("it is damaged, or is from a list for another user or with other options", "cursor")
    return state


def after_ids(query: object, ids: list[str], n: int) -> str | None:
    """For a page of the first `n`, if there are more."""
    return seal(query, ids[n - 1].encode()) if len(ids) > n else None


def last_id(query: object, cursor: str | None) -> str:
    return unseal(query, cursor).decode(errors="replace").replace("\0", "")
