"""Errors as RFC 9457 problem documents that name the field and the cause."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from cachetools.func import ttl_cache
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from imcat.core.errors import (
    ConflictError,
    ForbiddenError,
    ImcatError,
    InputError,
    NotFoundError,
    OverloadError,
    TooLargeError,
)
from imcat.service.schemas.answers import FieldError, Problem

MEDIA_TYPE = "application/problem+json"
EXPECTED = (RequestValidationError, ImcatError, HTTPException, ClientDisconnect)
_MAX_ERRORS = 20
_MAX_NAME = 80
_STATUSES = {ForbiddenError: 403, NotFoundError: 404, ConflictError: 409, TooLargeError: 413}

log = logging.getLogger(__name__)


def problem(
    status: int, detail: str, errors: Sequence[FieldError] = (), headers: Mapping[str, str] | None = None
) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def overloaded() -> Response:
    return _unavailable("the service is overloaded; try again shortly", 1)


def _unavailable(detail: str, seconds: int) -> Response:
    _log_now_and_then(detail)
    return problem(503, detail, headers={"Retry-After": str(seconds)})


@ttl_cache(maxsize=32, ttl=30)
def _log_now_and_then(detail: str) -> None:
    log.warning("Answering 503: %s", detail)


def _bad_fields(status: int, errors: Sequence[FieldError]) -> Response:
    return problem(status, "; ".join(f"{error.field}: {error.detail}" for error in errors), errors)


def _field_error(error: Mapping[str, Any]) -> FieldError:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_MAX_NAME]}" for step in error["loc"])
    cause = (
        "no such field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    )
    return FieldError(field="".join(steps).removeprefix(".") or "body", detail=cause)


def _methods(request: Request) -> list[str]:
    """The router would name only those of the first route with this path."""
    routes = [route for route in request.app.routes if route.matches(request.scope)[0] is not Match.NONE]
    return sorted({method for route in routes for method in route.methods})


async def answer(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            return _bad_fields(422, [_field_error(entry) for entry in error.errors()[:_MAX_ERRORS]])
        case InputError():
            status = _STATUSES.get(type(error), 422)
            return _bad_fields(status, [FieldError(field=error.field or "request", detail=str(error))])
        case HTTPException(status_code=405):
            return problem(405, error.detail, headers={"Allow": ", ".join(_methods(request))})
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return problem(400, "body: it ended early")
        case OverloadError():
            return overloaded()
        case ImcatError():
            return _unavailable(str(error), 5)
    return problem(500, "the service failed; its log says why")


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, answer)
