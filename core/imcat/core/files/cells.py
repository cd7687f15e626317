"""Whole columns of an item file: lists of tags, and attributes."""

import ast
import csv
import json
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

from imcat.core.catalogue import Attribute
from imcat.core.files import spellings
from imcat.core.files.batches import NULLS, text_of
from imcat.core.files.columns import SINGLE_TAGS, plain_name
from imcat.core.files.reading import DoubtError
from imcat.core.files.table import BLANKS, Table
from imcat.core.ids import canonical_tag

_MAX_LIST_LENGTH = 1 << 18
_CURRENCIES = "$€£¥₹"


def as_list(text: str) -> list[str] | None:
    """If it is an array as JSON, Python or PostgreSQL writes one. An object in it stands for its name."""
    if text[:1] + text[-1:] == "{}" and '":' not in text:
        with suppress(csv.Error):
            return next(csv.reader([text[1:-1]], escapechar="\\"))
    if text[:1] + text[-1:] == "[]" and len(text) < _MAX_LIST_LENGTH:
        for load in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                if isinstance(found := load(text), list):
                    texts = [text_of(one.get("name", one) if isinstance(one, dict) else one) for one in found]
                    "".join(texts).encode()
                    return texts
    return None


def tag_reader(name: str, texts: Sequence[str]) -> tuple[Callable[[str], set[str]], str]:
    """For the column `name`, with a description. A mark that comes later in `|;,` may be part of a tag."""
    joined = {text for text in set(texts) if as_list(text) is None}
    marks = [mark for mark in "|;," if any(mark in text for text in joined)] + [" "] * name.endswith(
        ":token_seq"
    )
    if (plain := plain_name(name)) in SINGLE_TAGS and marks[:1] not in (["|"], [" "]):
        # `Action, Drama` is two genres if either comes again in other company, and `Home, Garden` one if not.
        marks = [mark for mark in marks if plain != "tag" and _parts_recur(joined, mark)]

    spelt = cache(canonical_tag)

    def read(text: str) -> set[str]:
        parts = as_list(text)
        if parts is None:
            parts = [] if text in NULLS else text.split(marks[0]) if marks else [text]
        return set(map(spelt, parts)) - {""}

    return read, "tags" + "".join(f", split at {mark!r}" for mark in marks[:1])


def _parts_recur(texts: set[str], mark: str) -> bool:
    cells = {frozenset(map(canonical_tag, text.split(mark))) - {""} for text in texts}
    return max(Counter(part for cell in cells for part in cell).values(), default=0) > 1


def attribute_reader(
    table: Table, column: int, texts: Sequence[str]
) -> tuple[Callable[[str], Attribute | None], str]:
    """With a description. Numbers or dates that fill most of a column are respelt, for rules to compare."""
    values = [text for text in map(str.strip, dict.fromkeys(texts)) if text not in BLANKS]
    signs = [sign for sign in _CURRENCIES if any(sign in text for text in values)]
    numbers = table.numbers(column, values, signs[0] if len(signs) == 1 else "")
    dates = table.times(column, values if numbers.share < 0.5 else [], spellings.dates(table.reading.dates))

    def as_iso(text: str) -> str:
        # Three numbers with points between, such as 1.2.10, are seldom a date.
        if text.count(".") == 2 and len(text) < 8:
            raise ValueError
        seconds = dates.read(text)
        return datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("T00:00:00+00:00")

    def read(respelt: Callable[[str], str] | None, text: str) -> Attribute | None:
        if (text := text.strip()) in (BLANKS if respelt else NULLS):
            return None
        try:
            return respelt(text) if respelt else text if (parts := as_list(text)) is None else [*parts]
        except DoubtError:
            raise
        except (ValueError, OverflowError):
            return text

    if numbers.share >= 0.5:
        return partial(read, numbers.read), "attribute: numbers" + " with decimal commas" * (
            numbers.name == "comma"
        )
    if dates.share >= 0.5:
        return partial(read, as_iso), "attribute: dates"
    return partial(read, None), "attribute: text"
