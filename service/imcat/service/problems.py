"""Errors as RFC 9457 problem documents that name the field and the cause."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from imcat.core.errors import ImcatError, InputError, NotFoundError, TooLargeError
from imcat.service.schemas.answers import FieldError, Problem

MEDIA_TYPE = "application/problem+json"
_MAX_ERRORS = 20
_MAX_NAME = 80


def problem(
    status: int, detail: str, errors: Sequence[FieldError] = (), headers: Mapping[str, str] | None = None
) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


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


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            return _bad_fields(422, [_field_error(entry) for entry in error.errors()[:_MAX_ERRORS]])
        case InputError():
            status = {NotFoundError: 404, TooLargeError: 413}.get(type(error), 422)
            return _bad_fields(status, [FieldError(field=error.field or "request", detail=str(error))])
        case HTTPException(status_code=405):
            return problem(405, error.detail, headers={"Allow": ", ".join(_methods(request))})
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return problem(400, "body: it ended early")
        case ImcatError():
            return problem(503, str(error), headers={"Retry-After": "5"})
    return problem(500, "the service failed; its log says why")


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (RequestValidationError, ImcatError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)
