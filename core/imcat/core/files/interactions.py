"""A file of interactions: a row per user and item."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from imcat.core.errors import InputError
from imcat.core.files import columns
from imcat.core.files.table import Table
from imcat.core.ids import check_id
from imcat.core.interactions import TYPE_WEIGHTS, Interaction, check_type
from imcat.core.times import parse_time

T = TypeVar("T")


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError("not a number")


class InteractionFile:
    def __init__(self, table: Table, types: Collection[str] = TYPE_WEIGHTS.keys()) -> None:
        self.table = table
        self._types = types
        self._user = table.require("user", columns.USER)
        self._item = table.require("item", columns.ITEM)
        self._rating = table.find("rating", columns.RATING)
        self._value = table.find("value", columns.VALUE)
        self._type = table.find("type", columns.TYPE)
        self._time = table.find("time", columns.TIME)
        self._id = table.find("eventid", columns.INTERACTION_ID)
        self.roles = {
            self._user: "user",
            self._item: "item",
            self._rating: "rating",
            self._value: "value",
            self._type: "type",
            self._time: "time",
            self._id: "interaction id",
        }

    @property
    def may_hold_ratings(self) -> bool:
        return self._rating is not None or self._type is not None

    def __iter__(self) -> Iterator[Interaction]:
        for row in self.table.rows():
            rating = self._optional(row, self._rating, _number)
            type_ = self._optional(row, self._type, self._known_type)
            if type_ is None:
                type_ = "like" if self._rating is None else "rating"
            value = self._optional(row, self._value, _number)
            if type_ == "rating":
                value = value if self._rating is None else rating
                if value is None:
                    raise self.table.error("the rating is empty")
            elif rating is not None:
                raise self.table.error(f"a {type_} has the rating {rating:g}; give it a row of type 'rating'")
            yield Interaction(
                self.table.cell(row, self._user, check_id),
                self.table.cell(row, self._item, check_id),
                type_,
                value,
                self._optional(row, self._time, parse_time),
                self._optional(row, self._id, check_id),
            )

    def _known_type(self, text: str) -> str:
        return check_type(text.strip().lower(), self._types)

    def _optional(self, row: list[str], column: int | None, parse: Callable[[str], T]) -> T | None:
        return self.table.cell(row, column, parse) if column is not None and row[column] else None
