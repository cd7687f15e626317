"""What the routes answer."""

from datetime import datetime

from pydantic import BaseModel, Field

from imcat.core.catalogue import Attribute


class Accepted(BaseModel):
    accepted: int
    duplicates: int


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


class Explanation(BaseModel):
    user: str | None
    item: str
    title: str | None
    model: str
    source: str
    score: float
    baseline: float
    intents: list[Reason]


class UserIntent(Reason):
    items: list[Recommendation]


class Profile(BaseModel):
    user: str | None
    model: str
    source: str
    intents: list[UserIntent]


class Row(UserIntent):
    next: str | None = Field(description="A cursor for `/recommend` with this `intent`.")


class Rows(BaseModel):
    user: str | None
    model: str
    source: str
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
