"""The usual names of each column, and which column of a file has which role."""

import re
from collections.abc import Mapping, Sequence
from itertools import product

from imcat.core.errors import InputError, unknown_name

_TYPE = re.compile(r":(token|float)(_seq)?$")
_NOTE = re.compile(r"(?<=\S)\s*[(\[][^(\[]*[)\]]\s*$")
_SHOWN = 30


def without_type(name: str) -> str:
    """RecBole writes `year:token`."""
    return _TYPE.sub("", name)


def plain_name(name: str) -> str:
    """Without case, spaces, punctuation, a note in brackets or RecBole's type: `User ID` is `userid`."""
    return re.sub(r"[\W_]", "", _NOTE.sub("", without_type(name[:200])).casefold())


def _joined(firsts: str, lasts: str) -> tuple[str, ...]:
    return tuple(map("".join, product(firsts.split(","), lasts.split(","))))


_THINGS = "item,product,movie,film,book,article,track,song,artist,video"
USER = (*_joined("user,customer,visitor,member,client,reader,account", ",id"), "uid", "reviewerid")
ITEM_KEYS = (*_joined(f"{_THINGS},content,post", "id"), *_joined(",product,item", "sku"), "stockcode")
ITEM = (*ITEM_KEYS, *_THINGS.split(","), "isbn", "asin")
TIME = (
    *_joined(",event,order,purchase,invoice,transaction,review,rating", "time,timestamp,date,datetime"),
    *_joined("created,rated,viewed,purchased,ordered", "at"),
    *("ts", "unixreviewtime"),
)
TAG_LISTS = ("tags", "genres", "categories", "keywords", "labels", "topics")
SINGLE_TAGS = ("tag", "genre", "category", "keyword", "label", "topic")

INTERACTIONS = {
    "user": USER,
    "item": ITEM,
    "rating": (
        *_joined(",user,book,movie,star,review", "rating"),
        "ratings",
        "stars",
        "score",
        "overall",
        "label",
    ),
    "type": (*_joined("event,interaction", ",type"), "type", "action", "eventname"),
    "value": ("value", "count", "quantity", "qty", "plays", "playcount"),
    "time": TIME,
    # A bare `id` is often a row number, which would make the rows of two files duplicates.
    "id": ("interactionid", "eventid"),
}
ITEMS = {
    "item": ("id", *ITEM),
    "title": _joined(f",{_THINGS.replace(',artist', '')}", "title,name"),
    "tags": (*TAG_LISTS, *SINGLE_TAGS),
    "hidden": ("hidden",),
}


class Roles:
    """`uses` are the user's own pairs of a role and a column, which count where a file has that column."""

    def __init__(self, usual: Mapping[str, Sequence[str]], uses: Sequence[tuple[str, str]]) -> None:
        for role, _ in uses:
            if role not in INTERACTIONS | ITEMS:
                raise unknown_name("role", role, INTERACTIONS | ITEMS)
        self._usual, self._uses = usual, [(role, name.casefold()) for role, name in uses if role in usual]
        self.required = [role for role in ("user", "item") if role in usual]

    def fitting(self, names: Sequence[str]) -> dict[str, list[int]]:
        """Every column that could have each role."""
        folded, plain = [name.strip().casefold() for name in names], list(map(plain_name, names))
        chosen = {
            n: role for role, wanted in self._uses for n, name in enumerate(folded) if name == wanted != ""
        }
        found = {}
        for role, usual in self._usual.items():
            found[role] = [n for n in sorted(chosen) if chosen[n] == role]
            if not found[role] and (role, "") not in self._uses:
                found[role] = [n for n, name in enumerate(plain) if name in usual and n not in chosen]
        if self._usual is ITEMS:
            if any(map(str.isdigit, plain)):
                # This may be a row of data, which can also say `Book` or `Film`.
                found["item"] = [
                    n for n in found["item"] if n in chosen or plain[n] not in _THINGS.split(",")
                ]
            # Beside a key, a column such as `artist` or `isbn` describes the item.
            found["item"] = [n for n in found["item"] if plain[n] in ("id", *ITEM_KEYS)] or found["item"]
        return found

    def as_header(self, cells: Sequence[str]) -> int:
        """How many roles a row names, or 0 if it cannot be the header."""
        found = self.fitting(cells)
        return sum(map(bool, found.values())) * all(found[role] for role in self.required)

    def assign(self, file: str, names: Sequence[str]) -> dict[str, list[int]]:
        """As `fitting`, if that leaves no doubt. Only tags may be in several columns."""
        found, listed = self.fitting(names), ", ".join(repr(name[:40]) for name in names[:_SHOWN])
        for role, columns in found.items():
            if not columns and role in self.required:
                raise InputError(
                    f"{file}: no {role} column among {listed}. Pass --use {role}=COLUMN or, if the file "
                    f"has no header, name its columns, as in --columns {','.join(list(self._usual)[:3])}"
                )
            if len(columns) > 1 and role != "tags":
                first, second = (names[n] for n in columns[:2])
                advice = (
                    "Rename one"
                    if first == second
                    else f"Pass --use '{role}={first}' or --use '{role}={second}'"
                )
                raise InputError(
                    f"{file}: both {first!r} and {second!r} could be the {role}. {advice}. "
                    f"The columns are {listed}"
                )
        return found
