"""What a query or a body may hold."""

from typing import Literal

from pydantic import BaseModel, Field

from imcat.core.experiments import LEAST_SHARE, LIVE
from imcat.core.files.reading import DateOrder, DecimalMark
from imcat.core.tickets import MAX_DAYS, Placement
from imcat.service.schemas import fields
from imcat.service.schemas.fields import Count, CountPerIntent, Cursor, Id

Window = Literal["1h", "6h", "24h", "7d", "30d"]


class Request(BaseModel, extra="forbid"):
    """A misspelt field is refused, since ignoring it would give a wrong answer."""


def _empty(description: str | None = None) -> list[str]:
    return Field(default_factory=list, description=description)


class Rules(Request):
    tag: fields.TagRule = _empty("Only items with all of these tags.")
    any_tag: fields.TagRule = _empty("Only items with at least one of these tags.")
    not_tag: fields.TagRule = _empty("No items with any of these tags.")
    where: fields.Conditions = _empty(
        "Conditions on attributes, such as `year>=1990` or `brand=acme|zenith`."
    )
    exclude: fields.Exclusions = _empty("Items to leave out.")
    max_per: fields.Caps = _empty("`brand:2` lets at most two items of a page share a brand.")
    allow_seen: bool | None = Field(None, description="By default, as IMCAT_ALLOW_SEEN says.")
    preview: bool = Field(
        False, description="Leave this answer out of the traffic and of any experiment's figures."
    )


class ListOptions(Rules):
    n: Count = 10
    intent: int | None = Field(None, ge=0, description="Rank as if only this intent counted.")
    diversity: float = Field(0, ge=0, le=1, description="How far to spread a page over the user's intents.")
    cursor: Cursor | None = Field(None, description="The previous page's `next`.")


class RowOptions(Rules):
    n: CountPerIntent = 10
    rows: int = Field(3, ge=1, le=32, description="How many rows, at most.")


class OneUser(Request):
    user: Id


class OneItem(Request):
    item: Id


class OneIntent(Request):
    intent: int


class OneModel(Request):
    model: Id


class IntentName(Request):
    label: fields.Label | None


class TrafficOptions(Request):
    days: int = Field(30, ge=1, le=MAX_DAYS, description="How far back to look, with today.")
    model: Id | None = Field(None, description="Only this model's answers.")
    placement: Placement | None = Field(None, description="Only this kind of list.")


class OneExperiment(Request):
    experiment: int = Field(ge=1, lt=2**31)


class NewExperiment(Request):
    treatment: Id = Field(description="A model's name, `live` or `popular`.")
    control: Id = Field(LIVE, description="The same.")
    share: float = Field(
        0.5, ge=LEAST_SHARE, le=1 - LEAST_SHARE, description="Of the users, who get the treatment."
    )


class NewToken(Request):
    user: Id
    expires_in: int = Field(3600, ge=1, le=30 * 86400, description="In seconds.")


class Session(Request):
    history: fields.Session = Field(default_factory=list)
    liked_tags: fields.Tags = _empty("Tags that the visitor says they like.")


class UserList(ListOptions, OneUser):
    pass


class SessionList(ListOptions, Session):
    pass


class SimilarList(ListOptions, OneItem):
    pass


class TrendingList(ListOptions):
    window: Window = Field("24h", description="How far back to count likes.")


class UserRows(RowOptions, OneUser):
    pass


class SessionRows(RowOptions, Session):
    pass


class ExplanationOptions(Request):
    item: Id | None = Field(None, description="Leave it out for the user's intents.")
    n: CountPerIntent = 5


class UserExplanation(ExplanationOptions, OneUser):
    pass


class SessionExplanation(ExplanationOptions, Session):
    pass


class Paging(Request):
    n: Count = 100
    cursor: Cursor | None = Field(None, description="The previous page's `next`.")


class UserPage(Paging, OneUser):
    pass


class UsersPage(Paging):
    q: Id | None = Field(None, description="Only ids that start so.")
    user: Id | None = Field(None, description="Answer with this user alone, as `/users/{user}` does.")


class ItemPage(Paging):
    q: Id | None = Field(None, description="Only items with all these words in their title, or with this id.")
    item: Id | None = Field(None, description="Answer with this item alone, as `/items/{item}` does.")


class ItemFields(Request):
    item: Id | None = Field(None, description="If given, the same as in the URL.")
    title: fields.Title | None = None
    tags: fields.Tags = _empty()
    attributes: fields.Attributes = Field(default_factory=dict, description="Null removes one.")
    hidden: bool = False


class ItemChange(ItemFields):
    item: Id
    deleted: bool = False


class NewInteraction(Request):
    user: Id
    item: Id
    type: str = Field(
        "like", description="view, click, like, purchase, rating, dislike, or one that the settings add."
    )
    value: fields.Number | None = Field(None, description="The rating, or a count such as a quantity.")
    time: fields.Time | None = Field(None, description="ISO 8601, epoch seconds or milliseconds.")
    id: Id | None = Field(None, description="Interactions with the same id count once.")
    request: Id | None = Field(None, description="The `request` of the answer that led to this.")


class ImportOptions(Request):
    columns: str | None = Field(None, description="Names for a file with no header, joined by commas.")
    use: list[str] = _empty("`user=Buyer` says which column has a role, and `time=` leaves one unfilled.")
    dates: DateOrder | None = Field(None, description="How to read a date such as 03/04/26.")
    decimal: DecimalMark | None = Field(None, description="How to read a number such as 1,234.")
    encoding: str | None = Field(None, description="If it is not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = Field(None, description="Which sheet of a workbook to read.")
    skip_bad_rows: bool = Field(False, description="Import the rest, and list the bad rows.")
    dry_run: bool = Field(False, description="Check the file and say what would change.")


class InteractionImportOptions(ImportOptions):
    rating_scale: fields.Number | None = Field(None, description="Its top, if the file leaves it in doubt.")
    liked_from: fields.Number | None = Field(None, description="The lowest rating that counts as liked.")
