"""An answer's `request`. It says all that crediting an interaction needs, so no answer has to be stored.

It is a *serial*, which is new in each answer, and then a *seal*, which stays the same while the list does.
"""

import base64
import hashlib
import hmac
import random
import re
import time
import zlib
from typing import Literal, NamedTuple, get_args

from imcat.core.ids import fingerprint

Placement = Literal["recommend", "session", "similar", "popular", "trending", "rows"]

NO_INTENT = 255
MOST_ITEMS = 100
"""How many of an answer's items a seal has room for."""
SERIAL_LENGTH = 15
MAX_DAYS = 366
"""How far back a report may look."""

_PLACEMENTS: tuple[Placement, ...] = get_args(Placement)
_RANDOM_BITS = 44
_SIGNATURE_LENGTH = 12
_REQUEST = re.compile(r"([0-9a-f]{15})(\.([\w-]+)\.(\d)\.(\d+)\.([\w-]+)\.)(\w+)", re.ASCII)


class Origin(NamedTuple):
    model: str
    placement: Placement
    experiment: int
    """0 for none."""


class Credit(NamedTuple):
    """What led to an interaction."""

    answer: int
    day: int
    origin: Origin
    intent: int


def today() -> int:
    """In UTC, counted from 1970."""
    return int(time.time() // 86400)


def serial(day: int) -> bytes:
    return b"%015x" % (day << _RANDOM_BITS | random.getrandbits(_RANDOM_BITS))


def seal(secret: str, origin: Origin, user: str | None, items: bytes, intents: bytes) -> str:
    """Of the first two bytes of each item's fingerprint, and a byte for its intent."""
    marks = base64.urlsafe_b64encode(_mark(user or "") + items + intents).decode()
    text = f".{origin.model}.{_PLACEMENTS.index(origin.placement)}.{origin.experiment}.{marks}."
    return text + _signature(secret, text)


def credit(secret: str, request: str, user: str, item: str) -> Credit | None:
    """None unless this store's service gave out that `request`."""
    found = _REQUEST.fullmatch(request)
    if not found or not hmac.compare_digest(found[7], _signature(secret, found[2])):
        return None
    answer, marks = int(found[1], 16), base64.urlsafe_b64decode(found[6])
    count, wanted = len(marks) // 3 - 1, fingerprint(item)[:2]
    intents = (marks[3 + 2 * count + n] for n in range(count) if marks.startswith(wanted, 3 + 2 * n))
    # Passed on to another user, an answer says nothing of that user's arm.
    experiment = int(found[5]) if marks.startswith(_mark(user)) else 0
    origin = Origin(found[3], _PLACEMENTS[int(found[4])], experiment)
    return Credit(answer, answer >> _RANDOM_BITS, origin, next(intents, NO_INTENT))


def _mark(user: str) -> bytes:
    return zlib.crc32(user.encode()).to_bytes(4)[:3]


def _signature(secret: str, text: str) -> str:
    key = secret.encode()
    return hashlib.blake2b(text.encode(), key=key, digest_size=_SIGNATURE_LENGTH // 2).hexdigest()
