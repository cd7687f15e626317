"""Reading a query, an upload or a JSON body, whatever its Content-Type, within their limits."""

import asyncio
import shutil
from collections.abc import AsyncGenerator, Collection
from typing import IO, Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from imcat.core.errors import InputError, TooLargeError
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


async def _stream(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    too_large, size = TooLargeError(f"at most {limit:,} bytes", "body"), 0
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in _stream(request, MAX_BODY_BYTES)])


class Upload:
    def __init__(self, request: Request) -> None:
        self._request = request

    async def save(self, file: IO[bytes], limit: int) -> str:
        """Returns what to call it."""
        request, name = self._request, "the upload"
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            parser = MultiPartParser(request.headers, _stream(request, limit), max_files=1, max_fields=0)
            try:
                parts = list((form := await parser.parse()).values())
            except TooLargeError:
                raise
            except (MultiPartException, ValueError):
                parts = []
            if not parts or isinstance(parts[0], str):
                raise InputError(
                    "a form must hold one file and nothing else; options go in the query", "body"
                )
            await asyncio.to_thread(shutil.copyfileobj, parts[0].file, file)
            await form.close()
            name = "".join(filter(str.isprintable, parts[0].filename or ""))[-100:] or name
        else:
            async for chunk in _stream(request, limit):
                file.write(chunk)
        file.flush()
        return name


def check_query(fields: dict[str, Any], shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_python(fields)
    except ValidationError as error:
        raise _bad_request(error) from None


def check_body(body: bytes, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(body, strict=True)
    except ValidationError as error:
        raise _bad_request(error) from None


def _bad_request(error: ValidationError) -> Exception:
    if error.error_count() > _MAX_FAULTS:
        return InputError(f"{error.error_count():,} of its fields are unknown or wrong")
    return RequestValidationError(error.errors(include_url=False, include_input=False))
