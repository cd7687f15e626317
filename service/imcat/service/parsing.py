"""Reading a query or a JSON body, whatever its Content-Type, and checking it in one pass."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError

from imcat.core.errors import InputError
from imcat.service.schemas.fields import MAX_BODY_BYTES

T = TypeVar("T")

_MAX_FAULTS = 1000


def query_fields(query: bytes, repeatable: Collection[str]) -> dict[str, Any]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8", "query") from None
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in repeatable:
            fields.setdefault(name, []).append(value)
        elif fields.setdefault(name, value) != value:
            raise InputError("it is given twice", name)
    return fields


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"body: at most {MAX_BODY_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def check_query(fields: dict[str, Any], shape: TypeAdapter[T]) -> T:
    with _as_bad_request():
        return shape.validate_python(fields)


def check_body(body: bytes, shape: TypeAdapter[T]) -> T:
    with _as_bad_request():
        return shape.validate_json(body, strict=True)


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        if error.error_count() > _MAX_FAULTS:
            raise InputError(f"{error.error_count():,} of its fields are unknown or wrong") from None
        raise RequestValidationError(error.errors(include_url=False, include_input=False)) from None
