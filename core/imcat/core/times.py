"""Instants, held everywhere as seconds since 1970 in UTC, and durations."""

import re
from datetime import UTC, datetime

from imcat.core.errors import InputError

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
# As seconds this is the year 5138, as milliseconds 1973, so the two never overlap in practice.
_MILLISECONDS_FROM = 1e11
# The year 2286. Anything later is another unit, or a compact date and time.
_LATEST = 1e10
# 1982 to 2064 as a spreadsheet counts days. As seconds they would all fall on 1 January 1970.
SPREADSHEET_DAYS = (30_000, 60_000)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_iso(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_time(value: str | float) -> float:
    """Read ISO 8601 (UTC unless it has an offset), epoch seconds or epoch milliseconds."""
    try:
        if isinstance(value, str) and (not _NUMBER.fullmatch(value) or COMPACT_DATE.fullmatch(value)):
            seconds = parse_iso(value)
        else:
            seconds = float(value)
            if seconds >= _MILLISECONDS_FROM:
                seconds /= 1000
    except (ValueError, OverflowError):
        raise InputError("a time is ISO 8601 (2026-03-01T12:00:00Z), epoch seconds or milliseconds") from None
    return checked_time(seconds)


def checked_time(seconds: float) -> float:
    """To the millisecond."""
    if SPREADSHEET_DAYS[0] <= seconds < SPREADSHEET_DAYS[1]:
        raise InputError("this time looks like a spreadsheet's day number; write it as ISO 8601 (2026-03-01)")
    if not 0 <= seconds < _LATEST:
        raise InputError("a time must lie between 1970 and 2286")
    return seconds if seconds.is_integer() else round(seconds, 3)


def parse_duration(duration: object) -> float:
    """In seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", str(duration))
    if not match:
        raise InputError(f"a duration is a number and a unit, such as 90s, 15m, 6h or 1d, not {duration!r}")
    return float(match[1]) * _UNITS[match[2]]
