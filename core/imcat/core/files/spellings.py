"""How people write numbers and times. Each reader raises ValueError for what is not its kind."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial

from imcat.core.files.reading import DateOrder, DecimalMark
from imcat.core.times import COMPACT_DATE, SPREADSHEET_DAYS, checked_time, parse_iso

_MOMENT = re.compile(
    r"(?P<day>.{6,40}?)"
    r"(?:(?:[T ,:]+|,? at )(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s?"
    r"(?:(?P<half>[AP])\.?M\.?)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: \(.*\))?)?",
    re.IGNORECASE,
)
_IGNORED = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=[a-z]{3})[a-z]+")
_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
_WITH_NAMES = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_DAYS_TO_1970 = 25_569


def _number(mark: str, others: str, currency: str) -> Callable[[str], str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{others}\s'])\d{{3}}(?:(?P=gap)\d{{3}})?"
    pattern = re.compile(
        rf"(?P<whole>[+-]?(?:\d*|{grouped}))(?:[{mark}](?P<part>\d+))?(?P<power>[eE][+-]?\d+)?"
    )

    def read(text: str) -> str:
        match = pattern.fullmatch(text.strip(currency).strip())
        if not match or not (match["whole"].strip("+-") or match["part"]):
            raise ValueError
        whole = match["whole"].replace(match["gap"] or "_", "")
        return whole + ("." + match["part"] if match["part"] else "") + (match["power"] or "")

    return read


def numbers(mark: DecimalMark | None, currency: str) -> dict[str, Callable[[str], str]]:
    """Each gives the number as Python would write it. Digits stay as they are, so 007 does."""
    both = {"point": _number(".", ",", currency), "comma": _number(",", ".", currency)}
    return {name: read for name, read in both.items() if mark in (None, name)}


@lru_cache(1 << 15)
def _midnight(day: str, patterns: tuple[str, ...]) -> float | None:
    words = " ".join(re.findall(r"[a-z]+|\d+|[^\s/.,-]", _IGNORED.sub("", day.lower())))
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).replace(tzinfo=UTC).timestamp()
    return None


def _spelt(patterns: tuple[str, ...], text: str) -> float:
    match = _MOMENT.fullmatch(text)
    if not match or (midnight := _midnight(match["day"], patterns)) is None:
        raise ValueError
    hour, minute, hours, minutes = (int(match[name] or 0) for name in ("hour", "minute", "hours", "minutes"))
    if hour > (12 if match["half"] else 23):
        raise ValueError
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "Pp")
    offset = (60 * hours + minutes) * (-1 if match["sign"] == "-" else 1)
    return midnight + 60 * (60 * hour + minute - offset) + float((match["second"] or "0").replace(",", "."))


def _iso(text: str) -> float:
    """Also with other marks between its parts, or UTC after them."""
    if text.replace(".", "").isdigit() and text.count(".") < 2:
        raise ValueError
    try:
        return parse_iso(text)
    except ValueError:
        return _spelt(("%Y %m %d",), text)


def dates(order: DateOrder | None) -> dict[str, Callable[[str], float]]:
    """Those that are not plain numbers. Each gives seconds since 1970."""
    orders = {name: partial(_spelt, _ORDERS[name]) for name in _ORDERS if order in (None, name)}
    return {"ISO 8601": _iso, "dates with the month's name": partial(_spelt, _WITH_NAMES), **orders}


def _seconds(text: str) -> float:
    if len(text) == 8 and COMPACT_DATE.fullmatch(text):
        raise ValueError
    return checked_time(float(text))


def _finer(unit: float, text: str) -> float:
    """From 1979, so that twelve digits can be a date and a time."""
    if (seconds := float(text) / unit) < 3e8:
        raise ValueError
    return checked_time(seconds)


def _serial(text: str) -> float:
    if not SPREADSHEET_DAYS[0] <= (days := float(text.replace(",", "."))) < SPREADSHEET_DAYS[1]:
        raise ValueError
    return float(round((days - _DAYS_TO_1970) * 86400))


def _compact(text: str) -> float:
    if not (COMPACT_DATE.match(text) and text.isdigit() and len(text) in (8, 12, 14)):
        raise ValueError
    return checked_time(parse_iso(f"{text[:8]}T{text[8:] or '00'}"))


def times(order: DateOrder | None) -> dict[str, Callable[[str], float]]:
    """No number is in two of these."""

    def checked(read: Callable[[str], float], text: str) -> float:
        return checked_time(read(text))

    return {
        "epoch seconds": _seconds,
        **{
            f"epoch {name}seconds": partial(_finer, 1e3**n)
            for n, name in enumerate(("milli", "micro", "nano"), 1)
        },
        "spreadsheet dates": _serial,
        "yyyymmdd": _compact,
        **{name: partial(checked, read) for name, read in dates(order).items()},
    }
