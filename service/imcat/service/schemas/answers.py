"""What the routes answer."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from imcat.core.catalogue import Attribute

IntentKind = Annotated[
    Literal["tags", "slices", "own"],
    Field(
        description="`tags`: slices that follow their tags, which name them. `slices`: slices that do not, "
        "so no tag is given as a reason. `own`: groups of this user's likes, numbered from the largest."
    ),
]


class Accepted(BaseModel):
    accepted: int
    duplicates: int


class BadRow(BaseModel):
    line: int
    error: str
    row: str


class Imported(Accepted):
    skipped: int
    bad_rows: list[BadRow] = Field(description="The first thousand of those skipped.")
    columns: dict[str, str] = Field(description="How each was read.")
    outside_catalogue: int = Field(description="Interactions whose item is not in the catalogue.")
    untagged: int = Field(description="Items of this file that are in the catalogue with no tags.")
    summary: list[str] = Field(description="All that was understood, in words.")


class Recommendation(BaseModel):
    item: str
    title: str | None
    score: float
    intent: int | None


class Recommendations(BaseModel):
    user: str | None
    model: str
    source: str = Field(
        description="Such as `personal`, `similar`, `trending`, or `popular` where nothing is known."
    )
    request: str
    next: str | None
    items: list[Recommendation]


class Cause(BaseModel):
    item: str
    title: str | None
    contribution: float


class Reason(BaseModel):
    intent: int
    label: str
    contribution: float
    tags: list[str]
    because: list[Cause]
    attention: float | None = Field(
        None, description="Only for `own` intents: this one's weight for the item."
    )


class Explanation(BaseModel):
    user: str | None
    item: str
    title: str | None
    model: str
    source: str
    intent_kind: IntentKind
    score: float
    baseline: float
    attribution: Literal["exact", "approximate"] = Field(
        "exact", description="Given only if approximate: the numbers add up, but the scorer is not a sum."
    )
    intents: list[Reason]


class UserIntent(Reason):
    items: list[Recommendation]


class Profile(BaseModel):
    user: str | None
    model: str
    source: str
    intent_kind: IntentKind
    intents: list[UserIntent]


class Row(UserIntent):
    next: str | None = Field(description="A cursor for `/recommend` with this `intent`.")


class Rows(BaseModel):
    user: str | None
    model: str
    source: str
    intent_kind: IntentKind
    request: str
    rows: list[Row]


class Item(BaseModel):
    item: str
    title: str | None
    tags: list[str]
    attributes: dict[str, Attribute]
    hidden: bool


class Items(BaseModel):
    items: list[Item]
    next: str | None


class Interaction(BaseModel):
    item: str
    type: str
    value: float | None
    time: datetime = Field(description="As it was given, or else when the interaction arrived.")
    id: str | None
    request: str | None


class User(BaseModel):
    user: str
    interactions: list[Interaction]
    next: str | None


class Intent(BaseModel):
    intent: int
    label: str
    tags: list[str]


class Intents(BaseModel):
    model: str
    intent_kind: IntentKind
    agreement: float | None = Field(
        description="How often a listed item's leading intent is that of the tags it shares with the user."
    )
    chance: float | None = Field(description="The agreement that chance would give.")
    intents: list[Intent]


class Health(BaseModel):
    status: str
    model: str | None = None


class FieldError(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []
