"""Lists of items."""

import numpy as np

from imcat.core.errors import InputError
from imcat.core.history import History
from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, Page, from_whole, pages
from imcat.index.ranking import Orders
from imcat.index.rows import rows
from imcat.index.tastes import Tastes
from imcat.service import answers, metrics
from imcat.service.listings import Place, listing_of, next_cursor, ruled
from imcat.service.memos import Answer
from imcat.service.recommender import NOBODY, Subject, similar_to
from imcat.service.routing import Document, Router
from imcat.service.schemas import requests
from imcat.service.schemas.answers import Recommendations, Rows
from imcat.service.views import View
from imcat.service.worker import Worker

router = Router("lists")

_SESSION = Place("recommend")


@router.route("GET /recommend/{user}", Recommendations)
async def recommend(worker: Worker, query: requests.UserList) -> Answer:
    """The best items for the user. A user of whom nothing is known gets popular ones."""
    view = await worker.views.of(query.user, query)
    return await _cached(
        worker, view, worker.recommender.subject(view), Place("recommend", query.user), query
    )


@router.route("POST /recommend", Recommendations)
async def recommend_for_session(
    worker: Worker, query: requests.ListOptions, body: requests.SessionList
) -> Document:
    """The same, for a cart or a visitor with no id. Nothing of theirs is stored."""
    view = await worker.views.of(rules=(body := _joined(query, body)))
    listing = listing_of(view.catalogue, _SESSION, body, worker.settings.allow_seen)
    [page] = pages(view.catalogue, listing, Orders(session_tastes(view.catalogue, body)))
    return _answer(worker, view, _SESSION, body, listing, page).document


@router.route("GET /similar/{item}", Recommendations)
async def similar(worker: Worker, query: requests.SimilarList) -> Answer:
    """The items most like this one, by who likes them and by their tags."""
    view, options = await worker.views.of(rules=query), query.model_copy(update={"allow_seen": False})
    view.catalogue.number(query.item)
    answer = await _cached(worker, view, similar_to(query.item), Place("similar", query.item), options)
    if answer.document["source"] == "personal":
        answer.document["source"] = "similar"
    # With no head, since it also depends on the item itself.
    return answer._replace(head=None)


@router.route("GET /popular", Recommendations)
async def popular(worker: Worker, query: requests.ListOptions) -> Answer:
    """The most liked items as of the last training, which is what an unknown user gets."""
    return await _cached(worker, await worker.views.of(rules=query), NOBODY, Place("popular"), query)


@router.route("GET /trending", Recommendations)
async def trending(worker: Worker, query: requests.TrendingList) -> Document:
    """The items most liked within the `window` that ends now."""
    await worker.trending.refresh(query.window)
    view, place = await worker.views.of(rules=query), Place("trending", query.window)
    listing, stock = (
        listing_of(view.catalogue, place, query, worker.settings.allow_seen),
        view.catalogue.stock,
    )
    orders = Orders(Tastes(stock, [History()]), worker.trending.chart(stock, query.window))
    [page] = from_whole(view.catalogue, listing, orders)
    return _answer(worker, view, place, query, listing, page).document


@router.route("GET /rows/{user}", Rows)
async def rows_for_user(worker: Worker, query: requests.UserRows) -> Answer:
    """A row for each of the user's leading intents, with no item twice."""
    return _rows(worker, *await user_tastes(worker, query.user, query), query)


@router.route("POST /rows", Rows)
async def rows_for_session(
    worker: Worker, query: requests.RowOptions, body: requests.SessionRows
) -> Document:
    """The same, for a visitor with no id."""
    view = await worker.views.of(rules=(body := _joined(query, body)))
    return _rows(worker, view, session_tastes(view.catalogue, body), body).document


async def user_tastes(worker: Worker, user: str, rules: requests.Rules | None = None) -> tuple[View, Tastes]:
    view = await worker.views.of(user, rules)
    metrics.MISSES.inc()
    history = worker.reader.history(user)
    return view, Tastes(view.catalogue.stock, [history.without_likes() if view.is_blind else history])


def session_tastes(catalogue: Catalogue, session: requests.Session) -> Tastes:
    tags, stock = catalogue.tag_numbers(session.liked_tags), catalogue.stock
    return Tastes(
        stock.for_purpose("stated tags") if tags else stock, [History.of_session(session.history)], tags
    )


def _joined[Body: requests.Request](query: requests.Request, body: Body) -> Body:
    for name in query.model_fields_set & body.model_fields_set:
        raise InputError("it is in both the query and the body", name)
    return body.model_copy(update={name: getattr(query, name) for name in query.model_fields_set})


async def _cached(
    worker: Worker, view: View, subject: Subject, place: Place, options: requests.ListOptions
) -> Answer:
    listing = listing_of(view.catalogue, place, options, worker.settings.allow_seen)
    page, head = await worker.recommender.page(view.catalogue, subject, listing)
    return _answer(worker, view, place, options, listing, page)._replace(head=head)


def _answer(
    worker: Worker, view: View, place: Place, rules: requests.Rules, listing: Listing, page: Page
) -> Answer:
    picks, placement = page.picks, "session" if place == _SESSION else place.route
    ticket = None if rules.preview else worker.tally.ticket(view, placement, picks.items, picks.intents)
    document = answers.heading(view, picks.source) | {
        "request": worker.tally.request(ticket),
        "next": next_cursor(view.catalogue, place, listing, picks.items) if page.more else None,
        "items": answers.items(view.catalogue, picks),
    }
    return Answer(document, view, ticket=ticket)


def _rows(worker: Worker, view: View, tastes: Tastes, options: requests.RowOptions) -> Answer:
    catalogue, place = view.catalogue, Place("recommend", view.user)
    listing = ruled(catalogue, options, options.n, worker.settings.allow_seen)
    found = rows(catalogue, tastes, listing, options.rows)
    shown = np.array([item for _, page in found for item in page.picks.items], np.intp)
    intents = np.array([intent for _, page in found for intent in page.picks.intents], np.intp)
    ticket = None if options.preview else worker.tally.ticket(view, "rows", shown, intents)
    document = answers.explained(view, tastes) | {
        "request": worker.tally.request(ticket),
        "rows": [
            answers.reason(catalogue, reason)
            | {
                "next": next_cursor(catalogue, place, listing._replace(intent=reason.intent), shown)
                if page.more
                else None,
                "items": answers.items(catalogue, page.picks),
            }
            for reason, page in found
        ],
    }
    return Answer(document, view, ticket=ticket)
