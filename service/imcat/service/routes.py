"""The routes. Each one parses, calls and answers."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field, TypeAdapter

from imcat.core.errors import NotFoundError
from imcat.core.interactions import Interaction
from imcat.index import ranking
from imcat.service import answers, problems, schemas
from imcat.service.bodies import documented_body, parse_body, read_body
from imcat.service.worker import worker_of

_LEADING_TAGS = 10

_SESSION_LIST = TypeAdapter(schemas.SessionList)
_SESSION_EXPLANATION = TypeAdapter(schemas.SessionExplanation)
_ONE = TypeAdapter(schemas.NewInteraction)
_MANY: TypeAdapter[list[schemas.NewInteraction]] = TypeAdapter(
    Annotated[list[schemas.NewInteraction], Field(max_length=schemas.MAX_BATCH, fail_fast=True)]
)
_ONE_OR_MANY = {
    "anyOf": [
        _ONE.json_schema(),
        {"type": "array", "items": _ONE.json_schema(), "maxItems": schemas.MAX_BATCH},
    ]
}

_PROBLEM = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}

router = APIRouter(
    responses={"default": {"description": "An error, and its cause.", "content": _PROBLEM}},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/recommend/{user:path}", response_model=schemas.Recommendations)
async def recommend(
    request: Request, user: Annotated[schemas.Id, Path()], options: Annotated[schemas.ListOptions, Query()]
) -> Response:
    """The best items that the user has not seen. A user of whom nothing is known gets popular ones."""
    worker = worker_of(request)
    model = worker.model.get()
    model.check_intent(options.intent)
    ranked = await worker.recommender.for_user(model, user, options.n, options.intent)
    return answers.recommendations(model, worker.recommender.titles, user, ranked)


@router.get("/recommend", response_model=schemas.Recommendations)
async def recommend_by_query(request: Request, options: Annotated[schemas.UserList, Query()]) -> Response:
    """The same, for ids that a proxy or client would rewrite in a path."""
    return await recommend(request, options.user, options)


@router.post(
    "/recommend",
    response_model=schemas.Recommendations,
    openapi_extra=documented_body(_SESSION_LIST.json_schema()),
)
async def recommend_for_session(request: Request) -> Response:
    """The same, for a visitor with no id. Nothing is stored."""
    options = parse_body(await read_body(request), _SESSION_LIST)
    worker = worker_of(request)
    model = worker.model.get()
    model.check_intent(options.intent)
    history = worker.recommender.history(None, options.history)
    [ranked] = ranking.rank(model, [ranking.Query(history, options.n, options.intent)])
    return answers.recommendations(model, worker.recommender.titles, None, ranked)


@router.get("/explain", response_model=schemas.Explanation | schemas.Profile)
async def explain(request: Request, options: Annotated[schemas.UserExplanation, Query()]) -> Response:
    """Why this item: `score` is `baseline` plus every intent's `contribution`.

    Without an item: the user's intents, with the top items of each.
    """
    worker = worker_of(request)
    history = worker.recommender.history(options.user)
    return answers.explanation(
        worker.model.get(), worker.recommender.titles, options.user, history, options.item, options.n
    )


@router.post(
    "/explain",
    response_model=schemas.Explanation | schemas.Profile,
    openapi_extra=documented_body(_SESSION_EXPLANATION.json_schema()),
)
async def explain_for_session(request: Request) -> Response:
    """The same, for a visitor with no id."""
    options = parse_body(await read_body(request), _SESSION_EXPLANATION)
    worker = worker_of(request)
    history = worker.recommender.history(None, options.history)
    return answers.explanation(
        worker.model.get(), worker.recommender.titles, None, history, options.item, options.n
    )


@router.get("/intents")
async def intents(request: Request) -> schemas.Intents:
    """Each intent, with its most distinctive tags."""
    model = worker_of(request).model.get()
    found = [
        schemas.Intent(intent=i.intent, label=i.label, tags=i.tags[:_LEADING_TAGS]) for i in model.intents
    ]
    return schemas.Intents(model=model.name, intents=found)


@router.get("/intents/{intent}")
async def one_intent(request: Request, intent: int) -> schemas.Intent:
    """One intent with all its tags, most distinctive first."""
    model = worker_of(request).model.get()
    model.check_intent(intent, NotFoundError)
    return schemas.Intent(**vars(model.intents[intent]))


@router.post("/interactions", response_model=schemas.Accepted, openapi_extra=documented_body(_ONE_OR_MANY))
async def add_interactions(request: Request) -> Response:
    """One interaction or a list, taken whole or not at all, and on disk before the answer."""
    body = await read_body(request)
    posted = parse_body(body, _MANY) if body.lstrip().startswith(b"[") else [parse_body(body, _ONE)]
    written = await worker_of(request).recorder.record([Interaction(**vars(entry)) for entry in posted])
    return answers.json_response(written._asdict())


@router.get("/health/live", response_model_exclude_none=True)
async def live() -> schemas.Health:
    """The process answers."""
    return schemas.Health(status="live")


@router.get("/health/ready")
async def ready(request: Request) -> schemas.Health:
    """A model is loaded."""
    return schemas.Health(status="ready", model=worker_of(request).model.get().name)
