"""Each route, as a method. Their options and answers are those of the HTTP API."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from types import NoneType
from typing import Required, TypedDict, Unpack

from imcat.client.sending import Call, operation
from imcat.core.catalogue import Scalar
from imcat.core.files.reading import DateOrder, DecimalMark
from imcat.core.tickets import Placement
from imcat.service.schemas import answers, impact
from imcat.service.schemas.requests import Window

Id = str | int
OneOrMore = str | Sequence[str]


class Rules(TypedDict, total=False):
    n: int
    tag: OneOrMore
    any_tag: OneOrMore
    not_tag: OneOrMore
    where: OneOrMore
    exclude: Id | Sequence[Id]
    max_per: OneOrMore
    allow_seen: bool
    preview: bool


class ListOptions(Rules, total=False):
    intent: int | None
    diversity: float
    cursor: str | None


class ItemFields(TypedDict, total=False):
    title: str | None
    tags: Iterable[str]
    attributes: Mapping[str, Scalar | Sequence[Scalar] | None]
    hidden: bool


class ItemChange(ItemFields, total=False):
    item: Required[Id]
    deleted: bool


class _Details(TypedDict, total=False):
    type: str
    value: float | None
    time: datetime | str | float | None
    id: Id | None
    request: str | None


class Interaction(_Details):
    user: Id
    item: Id


class ImportOptions(TypedDict, total=False):
    columns: str
    use: OneOrMore
    dates: DateOrder
    decimal: DecimalMark
    encoding: str
    sheet: str
    skip_bad_rows: bool
    dry_run: bool


class InteractionImportOptions(ImportOptions, total=False):
    rating_scale: float
    liked_from: float


class Calls:
    @operation
    def recommend(self, user: Id, **options: Unpack[ListOptions]) -> Call[answers.Recommendations]:
        return Call("GET", "/recommend", answers.Recommendations, {"user": user, **options})

    @operation
    def recommend_for_session(
        self, history: Iterable[Id] = (), liked_tags: Iterable[str] = (), **options: Unpack[ListOptions]
    ) -> Call[answers.Recommendations]:
        body = {"history": history, "liked_tags": liked_tags, **options}
        return Call("POST", "/recommend", answers.Recommendations, body=body)

    @operation
    def similar(self, item: Id, **options: Unpack[ListOptions]) -> Call[answers.Recommendations]:
        return Call("GET", "/similar", answers.Recommendations, {"item": item, **options})

    @operation
    def popular(self, **options: Unpack[ListOptions]) -> Call[answers.Recommendations]:
        return Call("GET", "/popular", answers.Recommendations, options)

    @operation
    def trending(
        self, window: Window | None = None, **options: Unpack[ListOptions]
    ) -> Call[answers.Recommendations]:
        return Call("GET", "/trending", answers.Recommendations, {"window": window, **options})

    @operation
    def rows(self, user: Id, rows: int | None = None, **rules: Unpack[Rules]) -> Call[answers.Rows]:
        return Call("GET", "/rows", answers.Rows, {"user": user, "rows": rows, **rules})

    @operation
    def rows_for_session(
        self,
        history: Iterable[Id] = (),
        liked_tags: Iterable[str] = (),
        rows: int | None = None,
        **rules: Unpack[Rules],
    ) -> Call[answers.Rows]:
        body = {"history": history, "liked_tags": liked_tags, **rules}
        return Call("POST", "/rows", answers.Rows, {"rows": rows}, body)

    @operation
    def explain(self, user: Id, item: Id) -> Call[answers.Explanation]:
        return Call("GET", "/explain", answers.Explanation, {"user": user, "item": item})

    @operation
    def explain_for_session(
        self, item: Id, history: Iterable[Id] = (), liked_tags: Iterable[str] = ()
    ) -> Call[answers.Explanation]:
        body = {"item": item, "history": history, "liked_tags": liked_tags}
        return Call("POST", "/explain", answers.Explanation, body=body)

    @operation
    def profile(self, user: Id, n: int | None = None) -> Call[answers.Profile]:
        """The user's intents, with the top `n` items of each."""
        return Call("GET", "/explain", answers.Profile, {"user": user, "n": n})

    @operation
    def intents(self) -> Call[answers.Intents]:
        return Call("GET", "/intents", answers.Intents)

    @operation
    def intent(self, intent: int) -> Call[answers.Intent]:
        return Call("GET", f"/intents/{intent:d}", answers.Intent)

    @operation
    def rename_intent(self, intent: int, label: str | None) -> Call[answers.Intent]:
        return Call("PATCH", f"/intents/{intent:d}", answers.Intent, body={"label": label})

    @operation
    def tag_map(self) -> Call[answers.TagMap]:
        return Call("GET", "/tag-map", answers.TagMap)

    @operation
    def record(self, user: Id, item: Id, **details: Unpack[_Details]) -> Call[answers.Accepted]:
        """A true repeat needs an `id` or a `time`, or it counts as a duplicate."""
        return Call("POST", "/interactions", answers.Accepted, body={"user": user, "item": item, **details})

    @operation
    def record_many(self, interactions: Iterable[Interaction]) -> Call[answers.Accepted]:
        return Call("POST", "/interactions", answers.Accepted, body=list(interactions))

    @operation
    def user(self, user: Id, n: int | None = None, cursor: str | None = None) -> Call[answers.User]:
        return Call("GET", "/users", answers.User, {"user": user, "n": n, "cursor": cursor})

    @operation
    def users(
        self, n: int | None = None, cursor: str | None = None, q: str | None = None
    ) -> Call[answers.Users]:
        return Call("GET", "/users", answers.Users, {"n": n, "cursor": cursor, "q": q})

    @operation
    def erase_user(self, user: Id) -> Call[None]:
        return Call("DELETE", "/users", NoneType, {"user": user})

    @operation
    def item(self, item: Id) -> Call[answers.Item]:
        return Call("GET", "/items", answers.Item, {"item": item})

    @operation
    def items(
        self, n: int | None = None, cursor: str | None = None, q: str | None = None
    ) -> Call[answers.Items]:
        return Call("GET", "/items", answers.Items, {"n": n, "cursor": cursor, "q": q})

    @operation
    def put_item(self, item: Id, **fields: Unpack[ItemFields]) -> Call[answers.Item]:
        return Call("PUT", "/items", answers.Item, {"item": item}, fields)

    @operation
    def patch_item(self, item: Id, **fields: Unpack[ItemFields]) -> Call[answers.Item]:
        return Call("PATCH", "/items", answers.Item, {"item": item}, fields)

    @operation
    def delete_item(self, item: Id) -> Call[None]:
        return Call("DELETE", "/items", NoneType, {"item": item})

    @operation
    def change_items(self, changes: Iterable[ItemChange]) -> Call[answers.Accepted]:
        return Call("POST", "/items", answers.Accepted, body=list(changes))

    @operation
    def import_interactions(
        self, file: str | Path, **options: Unpack[InteractionImportOptions]
    ) -> Call[answers.Imported]:
        return Call("POST", "/import/interactions", answers.Imported, options, Path(file).read_bytes())

    @operation
    def import_items(self, file: str | Path, **options: Unpack[ImportOptions]) -> Call[answers.Imported]:
        return Call("POST", "/import/items", answers.Imported, options, Path(file).read_bytes())

    @operation
    def issue_token(self, user: Id, expires_in: int = 3600) -> Call[answers.Token]:
        return Call("POST", "/tokens", answers.Token, body={"user": user, "expires_in": expires_in})

    @operation
    def models(self) -> Call[answers.Models]:
        return Call("GET", "/models", answers.Models)

    @operation
    def retrain(self) -> Call[answers.Training]:
        return Call("POST", "/models", answers.Training)

    @operation
    def activate_model(self, model: str) -> Call[answers.Models]:
        return Call("POST", "/models/activate", answers.Models, {"model": model})

    @operation
    def release_model(self) -> Call[answers.Models]:
        return Call("POST", "/models/release", answers.Models)

    @operation
    def traffic(
        self, days: int | None = None, model: str | None = None, placement: Placement | None = None
    ) -> Call[impact.Traffic]:
        return Call("GET", "/traffic", impact.Traffic, {"days": days, "model": model, "placement": placement})

    @operation
    def experiments(self) -> Call[impact.Experiments]:
        return Call("GET", "/experiments", impact.Experiments)

    @operation
    def experiment(self, experiment: int) -> Call[impact.Results]:
        return Call("GET", f"/experiments/{experiment:d}", impact.Results)

    @operation
    def start_experiment(
        self, treatment: str, control: str = "live", share: float = 0.5
    ) -> Call[impact.Experiment]:
        body = {"treatment": treatment, "control": control, "share": share}
        return Call("POST", "/experiments", impact.Experiment, body=body)

    @operation
    def stop_experiment(self, experiment: int) -> Call[impact.Experiment]:
        return Call("POST", f"/experiments/{experiment:d}/stop", impact.Experiment)

    @operation
    def ready(self) -> Call[answers.Health]:
        return Call("GET", "/health/ready", answers.Health)
