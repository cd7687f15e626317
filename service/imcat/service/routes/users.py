"""Users, their interactions and their tokens."""

import math
import struct
import time
from datetime import UTC, datetime

from imcat.core.errors import NotFoundError
from imcat.core.interactions import Interaction
from imcat.core.store.finding import users_from
from imcat.service import cursors
from imcat.service.routing import Document, Router
from imcat.service.schemas import answers, requests
from imcat.service.worker import Worker

_POSITION = struct.Struct("<dq")

router = Router("users")


@router.route("POST /interactions", answers.Accepted)
async def add_interactions(worker: Worker, body: list[requests.NewInteraction]) -> Document:
    """One interaction or a list, taken whole or not at all, and on disk before the answer."""
    return (await worker.recorder.record([Interaction(**vars(entry)) for entry in body]))._asdict()


@router.route("POST /tokens", answers.Token)
async def issue_token(worker: Worker, body: requests.NewToken) -> Document:
    """What a browser sends in place of a key, for that user's lists and to post that user's interactions."""
    expires = math.ceil(time.time()) + body.expires_in
    token = worker.tokens.issue(body.user, expires)
    return {"token": token, "user": body.user, "expires": datetime.fromtimestamp(expires, UTC)}


@router.route("GET /users", answers.Users | answers.User)
async def list_users(worker: Worker, query: requests.UsersPage) -> Document:
    """The users' ids, in order."""
    if query.user is not None:
        return await get_user(worker, requests.UserPage(user=query.user, n=query.n, cursor=query.cursor))
    after = cursors.last_id(bound := ("ids", query.q), query.cursor)
    found = users_from(worker.reader, query.n + 1, after, query.q or "")
    return {"users": found[: query.n], "next": cursors.after_ids(bound, found, query.n)}


@router.route("GET /users/{user}", answers.User, also_in_query=False)
async def get_user(worker: Worker, query: requests.UserPage) -> Document:
    """The user's interactions, latest first."""
    bound = "users", query.user
    position = cursors.unseal(bound, query.cursor, _POSITION.size, _POSITION.size)
    found = worker.reader.interactions(
        query.user, query.n + 1, _POSITION.unpack(position) if position else None
    )
    if not found and not position:
        raise NotFoundError("no interaction of this user's is stored", "user")
    page = found[: query.n]
    titles = dict(worker.reader.titles([row.item for row in page]))
    return {
        "user": query.user,
        "interactions": [
            {
                "item": row.item,
                "title": titles.get(row.item),
                "type": row.type,
                "value": row.value,
                "time": datetime.fromtimestamp(row.time, UTC),
                "id": row.id,
                "request": row.request,
            }
            for row in page
        ],
        "next": cursors.seal(bound, _POSITION.pack(page[-1].time, page[-1].revision))
        if len(found) > query.n
        else None,
    }


@router.route("DELETE /users/{user}")
async def erase_user(worker: Worker, query: requests.OneUser) -> None:
    """Erase the user's history, clicks and part in experiments. No import brings them back."""
    await worker.recorder.write(lambda writer: writer.erase(query.user))
