"""Ids and tags."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from imcat.core.errors import InputError

MAX_ID_LENGTH = 512
# A thousand fit in 8 KB of a URL, and match another of a million items once in a thousand times.
FINGERPRINT_BYTES = 5
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def check_id(text: str) -> str:
    """Return `text` unchanged if it can be an id."""
    if not text:
        raise InputError("an id cannot be empty")
    if len(text) > MAX_ID_LENGTH:
        raise InputError(f"an id has at most {MAX_ID_LENGTH} characters, not {len(text)}")
    if _UNPRINTABLE.search(text):
        raise InputError("an id cannot hold control characters")
    return text


def are_ids(texts: Sequence[str]) -> bool:
    """Quickly. If not, `check_id` says which is at fault, if any is."""
    return all(texts) and max(map(len, texts)) <= MAX_ID_LENGTH and "".join(texts).isprintable()


def canonical_tag(text: str) -> str:
    """Give tags that differ only in case, spaces or Unicode form one spelling."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(1 << 15)
def fingerprint(id_: str) -> bytes:
    return hashlib.blake2b(id_.encode(), digest_size=FINGERPRINT_BYTES).digest()
