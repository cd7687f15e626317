"""What a request may demand of a list's items, and how attributes are compared."""

import json
import math
import re
from contextlib import suppress
from decimal import Context, Decimal
from typing import NamedTuple

from imcat.core.catalogue import Scalar
from imcat.core.errors import InputError
from imcat.core.ids import canonical_tag
from imcat.core.times import parse_iso

# With a leading zero it is a code, such as 007, and stays text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?(e[-+]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
CONDITION = r"([^=<>!]+)(==?|!=|<=?|>=?)([^=<>].*)"
CAP = r"(.+):([1-9][0-9]{0,3})"
_EXACT = Context(prec=80)


class Value(NamedTuple):
    """An attribute's value. Files hold only text, so `"1990"` and `1990.0` are one."""

    text: str
    number: float = math.nan
    time: float = math.nan


def comparable(value: Scalar) -> Value:
    text = canonical_tag(str(value))
    if _NUMBER.fullmatch(text):
        return Value(str((Decimal(text) or Decimal()).normalize(_EXACT)), float(text))
    if _DATE.match(text):
        with suppress(ValueError, OverflowError):
            return Value(text, time=parse_iso(text.upper()))
    return Value(text)


class Condition(NamedTuple):
    attribute: str
    operator: str
    """=, !=, <, <=, > or >=."""
    values: tuple[Value, ...]
    """Alternatives; a range has one."""


class Filter(NamedTuple):
    all_tags: tuple[str, ...] = ()
    any_tags: tuple[str, ...] = ()
    no_tags: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()


class Cap(NamedTuple):
    """At most `limit` items of a page share a value of `attribute`."""

    attribute: str
    limit: int


def parse_condition(text: str) -> Condition:
    match = re.fullmatch(CONDITION, text)
    if not match or not match[1].strip() or not match[3].strip():
        raise InputError("a condition is an attribute, one of = != < <= > >=, and a value, as in year>=1990")
    attribute, operator, operand = canonical_tag(match[1]), match[2].replace("==", "="), match[3].strip()
    if operator in ("=", "!="):
        return Condition(attribute, operator, tuple(map(comparable, _alternatives(operand))))
    bound = comparable(operand)
    if math.isnan(bound.number) and math.isnan(bound.time):
        raise InputError(f"{operator} needs a number, or a date such as 2026-03-01")
    return Condition(attribute, operator, (bound,))


def _alternatives(operand: str) -> list[Scalar]:
    if not operand.startswith("["):
        return [*operand.split("|")]
    with suppress(ValueError, RecursionError):
        values = json.loads(operand)
        if all(isinstance(value, Scalar) for value in values):
            return [*values]
    raise InputError('a list of values is written a|b, or in JSON as ["a", "b"]')


def parse_cap(text: str) -> Cap:
    match = re.fullmatch(CAP, text)
    if not match or not match[1].strip():
        raise InputError("a cap is an attribute and a count from 1 to 9999, as in brand:2")
    return Cap(canonical_tag(match[1]), int(match[2]))
