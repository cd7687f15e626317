"""JSON bodies, read within a size limit and parsed and checked in one pass, whatever their Content-Type."""

from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError

from imcat.service.schemas import MAX_BODY_BYTES

T = TypeVar("T")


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


def parse_body(body: bytes, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(body)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
        raise RequestValidationError([entry | {"loc": ("body", *entry["loc"])} for entry in errors]) from None


def documented_body(schema: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`, since FastAPI does not see a body that it does not parse."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
