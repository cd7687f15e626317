"""Reading a query, an upload or a JSON body, whatever its Content-Type, within their limits."""

import asyncio
import shutil
from collections.abc import AsyncGenerator, Collection
from typing import IO, Any
from urllib.parse import parse_qsl

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from imcat.core.errors import InputError, TooLargeError
from imcat.service.schemas.fields import MAX_BODY_BYTES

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


async def _stream(scope: Scope, receive: Receive, limit: int) -> AsyncGenerator[bytes]:
    announced, size, more = int(dict(scope["headers"]).get(b"content-length", 0)), 0, True
    while more and announced <= limit:
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        if (size := size + len(chunk)) > limit:
            break
        yield chunk
    if max(announced, size) > limit:
        raise TooLargeError(f"at most {limit:,} bytes", "body")


async def read_body(scope: Scope, receive: Receive) -> bytes:
    return b"".join([chunk async for chunk in _stream(scope, receive, MAX_BODY_BYTES)])


class Upload:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._scope, self._receive = scope, receive

    async def save(self, file: IO[bytes], limit: int) -> str:
        """Returns what to call it."""
        headers, name = Headers(scope=self._scope), "the upload"
        stream = _stream(self._scope, self._receive, limit)
        if headers.get("content-type", "").lower().startswith("multipart/form-data"):
            parser = MultiPartParser(headers, stream, max_files=1, max_fields=0)
            try:
                parts = list((form := await parser.parse()).values())
            except TooLargeError:
                raise
            except MultiPartException, ValueError:
                parts = []
            if not parts or isinstance(parts[0], str):
                raise InputError(
                    "a form must hold one file and nothing else; options go in the query", "body"
                )
            await asyncio.to_thread(shutil.copyfileobj, parts[0].file, file)
            await form.close()
            name = "".join(filter(str.isprintable, parts[0].filename or ""))[-100:] or name
        else:
            async for chunk in stream:
                file.write(chunk)
        file.flush()
        return name


def check_query[T](fields: dict[str, Any], shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_python(fields)
    except ValidationError as error:
        raise _bad_request(error) from None


def check_body[T](body: bytes, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(body, strict=True)
    except ValidationError as error:
        raise _bad_request(error) from None


def _bad_request(error: ValidationError) -> Exception:
    if error.error_count() > _MAX_FAULTS:
        return InputError(f"{error.error_count():,} of its fields are unknown or wrong")
    return RequestValidationError(error.errors(include_url=False, include_input=False))
