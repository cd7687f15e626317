"""Why an item is recommended, and what the intents are."""

from imcat.core.errors import NotFoundError
from imcat.index import explanation
from imcat.index.catalogue import Catalogue
from imcat.index.naming import renaming
from imcat.index.pages import Listing, pages
from imcat.index.ranking import Orders
from imcat.index.tag_map import tag_map
from imcat.index.tastes import Tastes
from imcat.service import answers
from imcat.service.memos import Answer
from imcat.service.routes.lists import session_tastes, user_tastes
from imcat.service.routing import Document, Router
from imcat.service.schemas import requests
from imcat.service.schemas.answers import Explanation, Intent, Intents, Profile, TagMap
from imcat.service.views import View
from imcat.service.worker import Worker

_LEADING_TAGS = 10

router = Router("explanations")


@router.route("GET /explain", Explanation | Profile)
async def explain(worker: Worker, query: requests.UserExplanation) -> Answer:
    """Why this item: `score` is `baseline` plus every intent's `contribution`.

    Without an item: the user's intents, with the top items of each.
    """
    view, tastes = await user_tastes(worker, query.user)
    return Answer(_explanation(worker, view, tastes, query), view)


@router.route("POST /explain", Explanation | Profile)
async def explain_for_session(worker: Worker, body: requests.SessionExplanation) -> Document:
    """The same, for a visitor with no id."""
    view = await worker.views.of()
    return _explanation(worker, view, session_tastes(view.catalogue, body), body)


@router.route("GET /intents", Intents)
async def intents(worker: Worker) -> Document:
    """Each intent, with its most distinctive tags, and how far the model's slices follow those tags."""
    model = (catalogue := (await worker.views.of()).catalogue).model
    found = [
        _intent(catalogue, intent.intent) | {"tags": intent.tags[:_LEADING_TAGS]} for intent in model.intents
    ]
    agreement = model.manifest.training.agreement
    return {
        "model": model.name,
        "intent_kind": explanation.intent_kind(model, model),
        "agreement": agreement.rate,
        "chance": agreement.chance,
        "intents": found,
    }


@router.route("GET /intents/{intent}", Intent, also_in_query=False)
async def one_intent(worker: Worker, query: requests.OneIntent) -> Document:
    """One intent with all its tags, most distinctive first."""
    return _intent((await worker.views.of()).catalogue, query.intent)


@router.route("PATCH /intents/{intent}", Intent, also_in_query=False)
async def rename_intent(worker: Worker, query: requests.OneIntent, body: requests.IntentName) -> Document:
    """Give it a `label` of your own, which follows its tags through retraining. Null takes that away."""
    await worker.recorder.write(renaming(worker.model.get().model, query.intent, body.label))
    return await one_intent(worker, query)


@router.route("GET /tag-map", TagMap)
async def map_tags(worker: Worker) -> Answer:
    """Each intent's leading tags on a plane. Tags lie together if the items that have them do."""
    model = (view := await worker.views.of()).catalogue.model
    spots = await worker.aside(lambda: tag_map(model))
    return Answer({"model": model.name, "tags": [spot._asdict() for spot in spots]}, view)


def _intent(catalogue: Catalogue, intent: int) -> Document:
    catalogue.model.check_intent(intent, NotFoundError)
    learnt = catalogue.model.intents[intent]
    return vars(learnt) | {"label": catalogue.label(intent), "learnt_label": learnt.label}


def _explanation(
    worker: Worker, view: View, tastes: Tastes, options: requests.ExplanationOptions
) -> Document:
    catalogue, heading = view.catalogue, answers.explained(view, tastes)
    if (item := options.item) is not None:
        score, baseline, reasons = explanation.explain(catalogue, tastes, item)
        about = {"item": item, "title": catalogue.titles.of([item])[0], "score": score, "baseline": baseline}
        if not explanation.is_exact(tastes):
            about["attribution"] = "approximate"
        return heading | about | {"intents": [answers.reason(catalogue, reason) for reason in reasons]}
    orders, found = Orders(tastes), []
    for reason in explanation.profile(catalogue, tastes):
        listing = Listing(options.n, reason.intent, worker.settings.allow_seen, paged=False)
        [page] = pages(catalogue, listing, orders)
        found.append(answers.reason(catalogue, reason) | {"items": answers.items(catalogue, page.picks)})
    return heading | {"intents": found}
