"""The kinds of value that requests hold, and their limits."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema
from pydantic_core import core_schema

from imcat.core.catalogue import MAX_ATTRIBUTES, MAX_TAGS, MAX_TITLE_LENGTH, Scalar
from imcat.core.errors import InputError
from imcat.core.ids import MAX_ID_LENGTH, canonical_tag, check_id
from imcat.core.rules import CAP, CONDITION, parse_cap, parse_condition
from imcat.core.times import parse_time

MAX_N = 1000
MAX_BATCH = 10_000
MAX_BODY_BYTES = 8 << 20
MAX_CURSOR_LENGTH = 8000
MAX_RULES = 100
MAX_CONDITIONS = 20
MAX_CONDITION_LENGTH = 4000
MAX_VALUES = 1000


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _instant(value: Any) -> float:
    if type(value) not in (str, int, float):
        raise InputError("a time is text or a number")
    return parse_time(value)


def _tag(text: str) -> str:
    if not (tag := canonical_tag(text)):
        raise InputError("a tag cannot be blank")
    return tag


def _label(text: str) -> str:
    if not (label := " ".join(text.split())) or min(label) < " ":
        raise InputError("a label cannot be blank, or hold control characters")
    return label


def _parsable(parse: Callable[[str], object]) -> AfterValidator:
    return AfterValidator(lambda text: parse(text) and text)


def _one_or_more(kind: Any, most: int) -> BeforeValidator:
    return BeforeValidator(
        lambda value: value if isinstance(value, list) else [value],
        json_schema_input_type=Annotated[list[kind], Field(max_length=most)] | kind,
    )


def _documented(pattern: str) -> Any:
    """Only for the schema, since a validator can name the cause and a pattern cannot."""
    return Field(json_schema_extra={"pattern": f"^{pattern}$"})


def _at_most(count: int) -> Any:
    return Field(max_length=count, fail_fast=True)


_TEXT = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
_PRINTABLE = Annotated[_TEXT, _documented(r"[^\x00-\x1f\x7f]+")]
Id = Annotated[
    str, AfterValidator(check_id), BeforeValidator(_digits, json_schema_input_type=_PRINTABLE | int)
]
Tag = Annotated[_TEXT, AfterValidator(_tag), BeforeValidator(_digits, json_schema_input_type=_TEXT | int)]
Label = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_label)]
Time = Annotated[float, BeforeValidator(_instant, json_schema_input_type=str | float)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=MAX_N, description="How many.")]
CountPerIntent = Annotated[int, Field(ge=1, le=100, description="How many items to list for each intent.")]
Cursor = Annotated[str, Field(min_length=1, max_length=MAX_CURSOR_LENGTH)]

Session = Annotated[list[Id], _at_most(MAX_BATCH), Field(description="Liked items, oldest first.")]
Tags = Annotated[list[Tag], _at_most(MAX_TAGS)]

_Condition = Annotated[
    str, Field(max_length=MAX_CONDITION_LENGTH), _parsable(parse_condition), _documented(CONDITION)
]
_Cap = Annotated[_TEXT, _parsable(parse_cap), _documented(CAP)]
TagRule = Annotated[list[Tag], _at_most(MAX_RULES), _one_or_more(Tag, MAX_RULES)]
Exclusions = Annotated[list[Id], _at_most(MAX_BATCH), _one_or_more(Id, MAX_BATCH)]
Conditions = Annotated[list[_Condition], _at_most(MAX_CONDITIONS), _one_or_more(_Condition, MAX_CONDITIONS)]
Caps = Annotated[list[_Cap], _at_most(MAX_CONDITIONS), _one_or_more(_Cap, MAX_CONDITIONS)]

_SCALARS: list[Any] = [
    core_schema.str_schema(),
    core_schema.bool_schema(),
    core_schema.int_schema(ge=-(2**63), le=2**63 - 1),
    # A longer integer would be rounded here, so it is refused.
    core_schema.float_schema(gt=-(2.0**63), lt=2.0**63, allow_inf_nan=False),
]
_VALUES = core_schema.list_schema(core_schema.union_schema(_SCALARS), max_length=MAX_VALUES, fail_fast=True)
_ATTRIBUTE = core_schema.union_schema(
    [*_SCALARS, _VALUES, core_schema.none_schema()],
    custom_error_type="attribute",
    custom_error_message=f"it is text, a 64-bit number or a boolean, or a list of up to {MAX_VALUES:,}",
)
Title = Annotated[str, Field(max_length=MAX_TITLE_LENGTH)]
Attributes = Annotated[
    dict[_TEXT, Annotated[Scalar | list[Scalar] | None, GetPydanticSchema(lambda *_: _ATTRIBUTE)]],
    Field(max_length=MAX_ATTRIBUTES),
]
