"""What the routes answer."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from imcat.core.catalogue import Attribute

Arm = Literal["control", "treatment"]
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


class Heading(BaseModel):
    user: str | None
    model: str
    source: str = Field(
        description="Such as `personal`, `similar`, `trending`, or `popular` where nothing is known."
    )
    arm: Arm | None = Field(None, description="Given only while the user is in an experiment.")


class Recommendations(Heading):
    request: str = Field(description="Send it with an interaction that this answer led to.")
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


class Explanation(Heading):
    item: str
    title: str | None
    intent_kind: IntentKind
    score: float
    baseline: float
    attribution: Literal["exact", "approximate"] = Field(
        "exact", description="Given only if approximate: the numbers add up, but the scorer is not a sum."
    )
    intents: list[Reason]


class UserIntent(Reason):
    items: list[Recommendation]


class Profile(Heading):
    intent_kind: IntentKind
    intents: list[UserIntent]


class Row(UserIntent):
    next: str | None = Field(description="A cursor for `/recommend` with this `intent`.")


class Rows(Heading):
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
    title: str | None
    type: str
    value: float | None
    time: datetime = Field(description="As it was given, or else when the interaction arrived.")
    id: str | None
    request: str | None


class User(BaseModel):
    user: str
    interactions: list[Interaction]
    next: str | None


class Users(BaseModel):
    users: list[str]
    next: str | None


class Intent(BaseModel):
    intent: int
    label: str = Field(description="The name that it was given, or else `learnt_label`.")
    learnt_label: str
    tags: list[str]


class Intents(BaseModel):
    model: str
    intent_kind: IntentKind
    agreement: float | None = Field(
        description="How often a listed item's leading intent is that of the tags it shares with the user."
    )
    chance: float | None = Field(description="The agreement that chance would give.")
    intents: list[Intent]


class Spot(BaseModel):
    tag: str
    intent: int
    items: int = Field(description="How many have the tag.")
    x: float
    y: float


class TagMap(BaseModel):
    model: str
    tags: list[Spot]


class Token(BaseModel):
    token: str
    user: str
    expires: datetime


class Verdict(BaseModel):
    """How a candidate did against the live model, on likes that neither had learnt from."""

    passed: bool
    reason: str
    against: str | None
    users: int
    live: dict[str, float]
    candidate: dict[str, float]


class Version(BaseModel):
    model: str
    live: bool
    error: str | None = Field(None, description="Given in place of the rest if its manifest cannot be read.")
    created: datetime | None = None
    watermark: int | None = Field(None, description="The revision of the store that it learnt from.")
    parent: str | None = Field(None, description="The model that it was warm-started from.")
    overrides: dict[str, bool | int | float | str] = {}
    device: str | None = None
    rounds: int | None = None
    seconds: float | None = None
    metrics: dict[str, int | float] = Field(
        {}, description="On held-out likes; a warm start has its parent's."
    )
    curves: dict[str, list[tuple[int, float]]] = Field(
        {}, description="For each run that was judged, its rounds and their held-out recall."
    )
    verdict: Verdict | None = None


class Progress(BaseModel):
    stage: str
    done: int
    expected: int
    recall: float | None


class Training(BaseModel):
    id: int
    cause: str = Field(description="`command`, `request`, `no model`, `interval`, `interactions` or `items`.")
    state: Literal["waiting", "running", "published", "held", "refused", "failed"]
    started: datetime
    finished: datetime | None
    progress: Progress | None
    verdict: Verdict | None
    model: str | None
    reason: str | None


class Models(BaseModel):
    live: str | None
    held: bool = Field(description="Whether a rollback keeps new models from going live.")
    models: list[Version]
    trainings: list[Training]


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
