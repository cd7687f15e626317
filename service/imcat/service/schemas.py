"""The shapes of requests and answers."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from imcat.core.ids import MAX_ID_LENGTH, check_id
from imcat.core.times import parse_time

MAX_N = 1000
MAX_BATCH = 10_000
MAX_BODY_BYTES = 8 << 20


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _instant(value: Any) -> float:
    if type(value) not in (str, int, float):
        raise ValueError("a time is text or a number")
    return parse_time(value)


_ID_TEXT = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Id = Annotated[
    str, AfterValidator(check_id), Field(json_schema_extra={"minLength": 1, "maxLength": MAX_ID_LENGTH})
]
JsonId = Annotated[
    str, AfterValidator(check_id), BeforeValidator(_digits, json_schema_input_type=_ID_TEXT | int)
]
Time = Annotated[float, BeforeValidator(_instant, json_schema_input_type=str | float)]
Count = Annotated[int, Field(ge=1, le=MAX_N, description="How many items.")]
CountPerIntent = Annotated[
    int, Field(ge=1, le=100, description="Without `item`: how many items to list for each intent.")
]
Session = Annotated[
    list[JsonId], Field(max_length=MAX_BATCH, fail_fast=True, description="Liked items, oldest first.")
]


class _Request(BaseModel, extra="forbid"):
    """A misspelt field is refused, since ignoring it would give a wrong answer."""


class ListOptions(_Request):
    n: Count = 10
    intent: int | None = Field(None, ge=0, description="Rank as if only this intent counted.")


class UserList(ListOptions):
    user: Id


class SessionList(ListOptions):
    history: Session = []


class UserExplanation(_Request):
    user: Id
    item: Id | None = Field(None, description="Leave it out for the user's intents.")
    n: CountPerIntent = 5


class SessionExplanation(_Request):
    history: Session = []
    item: JsonId | None = Field(None, description="Leave it out for the session's intents.")
    n: CountPerIntent = 5


class NewInteraction(_Request):
    user: JsonId
    item: JsonId
    type: str = Field(
        "like", description="view, click, like, purchase, rating, dislike, or one that the settings add."
    )
    value: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = Field(
        None, description="The rating, or a count such as a quantity."
    )
    time: Time | None = Field(None, description="ISO 8601, epoch seconds or milliseconds.")
    id: JsonId | None = Field(None, description="Interactions with the same id count once.")
    request: JsonId | None = Field(None, description="The `request` of the answer that led to this.")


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
    source: str = Field(description="`personal`, or `popular` where nothing is known of the user's likes.")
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
