"""Lists of items."""

from typing import TypeVar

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

Body = TypeVar("Body", bound=requests.Request)

router = Router("lists")

_SESSION = Place("recommend")


@router.route("GET /recommend/{user}", Recommendations)
async def recommend(worker: Worker, query: requests.UserList) -> Answer:
    """The best items for the user. A user of whom nothing is known gets popular ones."""
    view, place = await worker.views.of(query.user, query), Place("recommend", query.user)
    listing = listing_of(view.catalogue, place, query, worker.settings.allow_seen)
    return await _cached(worker, view, worker.recommender.subject(view), place, listing)


@router.route("POST /recommend", Recommendations)
async def recommend_for_session(
    worker: Worker, query: requests.ListOptions, body: requests.SessionList
) -> Document:
    """The same, for a cart or a visitor with no id. Nothing is stored."""
    catalogue = (await worker.views.of(rules=(body := _joined(query, body)))).catalogue
    listing = listing_of(catalogue, _SESSION, body, worker.settings.allow_seen)
    [page] = pages(catalogue, listing, Orders(session_tastes(catalogue, body)))
    return _answer(catalogue, None, _SESSION, listing, page)


@router.route("GET /similar/{item}", Recommendations)
async def similar(worker: Worker, query: requests.SimilarList) -> Answer:
    """The items most like this one, by who likes them and by their tags."""
    view, place = await worker.views.of(rules=query), Place("similar", query.item)
    view.catalogue.number(query.item)
    listing = listing_of(
        view.catalogue, place, query.model_copy(update={"allow_seen": None}), allow_seen=False
    )
    document = (await _cached(worker, view, similar_to(query.item), place, listing)).document
    # With no head, since it also depends on the item itself.
    return Answer(document | {"source": "similar"} if document["source"] == "personal" else document, view)


@router.route("GET /popular", Recommendations)
async def popular(worker: Worker, query: requests.ListOptions) -> Answer:
    """The most liked items as of the last training, which is what an unknown user gets."""
    view, place = await worker.views.of(rules=query), Place("popular")
    listing = listing_of(view.catalogue, place, query, worker.settings.allow_seen)
    return await _cached(worker, view, NOBODY, place, listing)


@router.route("GET /trending", Recommendations)
async def trending(worker: Worker, query: requests.TrendingList) -> Document:
    """The items most liked within the `window` that ends now."""
    await worker.trending.refresh(query.window)
    catalogue, place = (await worker.views.of(rules=query)).catalogue, Place("trending", query.window)
    listing = listing_of(catalogue, place, query, worker.settings.allow_seen)
    orders = Orders(
        Tastes(catalogue.stock, [History()]), worker.trending.chart(catalogue.stock, query.window)
    )
    return _answer(catalogue, None, place, listing, from_whole(catalogue, listing, orders)[0])


@router.route("GET /rows/{user}", Rows)
async def rows_for_user(worker: Worker, query: requests.UserRows) -> Answer:
    """A row for each of the user's leading intents, with no item twice."""
    view, tastes = await user_tastes(worker, query.user, query)
    return Answer(_rows(worker, view.catalogue, query.user, tastes, query), view)


@router.route("POST /rows", Rows)
async def rows_for_session(
    worker: Worker, query: requests.RowOptions, body: requests.SessionRows
) -> Document:
    """The same, for a visitor with no id."""
    catalogue = (await worker.views.of(rules=(body := _joined(query, body)))).catalogue
    return _rows(worker, catalogue, None, session_tastes(catalogue, body), body)


async def user_tastes(worker: Worker, user: str, rules: requests.Rules | None = None) -> tuple[View, Tastes]:
    view = await worker.views.of(user, rules)
    metrics.MISSES.inc()
    return view, Tastes(view.catalogue.stock, [worker.reader.history(user)])


def session_tastes(catalogue: Catalogue, session: requests.Session) -> Tastes:
    tags, stock = catalogue.tag_numbers(session.liked_tags), catalogue.stock
    return Tastes(
        stock.for_purpose("stated tags") if tags else stock, [History.of_session(session.history)], tags
    )


def _joined(query: requests.Request, body: Body) -> Body:
    for name in query.model_fields_set & body.model_fields_set:
        raise InputError("it is in both the query and the body", name)
    return body.model_copy(update={name: getattr(query, name) for name in query.model_fields_set})


async def _cached(worker: Worker, view: View, subject: Subject, place: Place, listing: Listing) -> Answer:
    page, head = await worker.recommender.page(view.catalogue, subject, listing)
    return Answer(_answer(view.catalogue, view.user, place, listing, page), view, head)


def _answer(catalogue: Catalogue, user: str | None, place: Place, listing: Listing, page: Page) -> Document:
    return answers.heading(catalogue, user, page.picks.source) | {
        "request": answers.request_id(),
        "next": next_cursor(catalogue, place, listing, page.picks.items) if page.more else None,
        "items": answers.items(catalogue, page.picks),
    }


def _rows(
    worker: Worker, catalogue: Catalogue, user: str | None, tastes: Tastes, options: requests.RowOptions
) -> Document:
    listing = ruled(catalogue, options, options.n, worker.settings.allow_seen)
    found = rows(catalogue, tastes, listing, options.rows)
    shown, place = (
        np.array([item for _, page in found for item in page.picks.items]),
        Place("recommend", user),
    )
    return answers.explained(catalogue, user, tastes) | {
        "request": answers.request_id(),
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
