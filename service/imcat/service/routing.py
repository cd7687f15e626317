"""Declaring routes: their requests are parsed and documented from the handler's annotations.

FastAPI's own parsing costs more than a cached answer does, and would read a body of any size.
"""

import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import orjson
from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from pydantic import Field, TypeAdapter
from starlette.types import Receive, Scope

from imcat.core.errors import InputError
from imcat.service import parsing, problems
from imcat.service.access import check_holder
from imcat.service.memos import Answer
from imcat.service.schemas import requests
from imcat.service.schemas.fields import MAX_BATCH
from imcat.service.worker import Worker

Document = dict[str, Any]

_PROBLEM = {
    "description": "An error, and its cause.",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class Route(APIRoute):
    answer: Callable[[Scope, Receive, str], Awaitable[bytes | Response]]
    """Given the id in the path, if it has one. Bytes are JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


class _Query:
    """With the field, if any, that is in the path."""

    def __init__(self, shape: type[requests.Request], path: str) -> None:
        self._shape, self._adapter = shape, TypeAdapter(shape)
        self._repeatable = {
            name for name, field in shape.model_fields.items() if get_origin(field.annotation) is list
        }
        self._in_path = path.partition("{")[2].partition("}")[0]

    def read(self, query: bytes, in_path: str) -> requests.Request:
        fields = parsing.query_fields(query, self._repeatable) if query else {}
        if self._in_path:
            if self._in_path in fields:
                raise InputError("it is in both the path and the query", self._in_path)
            fields[self._in_path] = in_path
        return parsing.check_query(fields, self._adapter)

    def parameters(self) -> list[Document]:
        schema = self._shape.model_json_schema()
        return [
            {
                "name": name,
                "in": "path" if name == self._in_path else "query",
                "required": name in schema.get("required", ()),
                "description": field.get("description", ""),
                "schema": _in_a_url(field),
            }
            for name, field in schema["properties"].items()
        ]


def _in_a_url(schema: Document) -> Document:
    """JSON may spell a value in several ways, of which the first is the one for a URL."""
    first: Document = {key: value for key, value in schema.items() if value is not None}
    first |= first.pop("anyOf", [{}])[0]
    return first | {"items": _in_a_url(first["items"])} if "items" in first else first


class _Body:
    """A list may also be sent as its one entry."""

    def __init__(self, shape: Any) -> None:
        self._many: TypeAdapter[Any] | None = None
        if get_origin(shape) is list:
            self._many = TypeAdapter(Annotated[shape, Field(max_length=MAX_BATCH, fail_fast=True)])
            [shape] = get_args(shape)
        self._one = TypeAdapter(shape)

    async def read(self, scope: Scope, receive: Receive) -> Any:
        body = await parsing.read_body(scope, receive)
        if self._many and body.lstrip().startswith(b"["):
            return parsing.check_body(body, self._many)
        one = parsing.check_body(body, self._one)
        return [one] if self._many else one

    def documented(self) -> Document:
        schema = self._one.json_schema()
        if self._many:
            schema = {"anyOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_BATCH}]}
        return {"required": True, "content": {"application/json": {"schema": schema}}}


class _File:
    """The body itself, or the one file of a form. The handler reads it when it is ready to."""

    async def read(self, scope: Scope, receive: Receive) -> parsing.Upload:
        return parsing.Upload(scope, receive)

    def documented(self) -> Document:
        file = {"type": "string", "format": "binary"}
        form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
        content = {"application/octet-stream": {"schema": file}, "multipart/form-data": {"schema": form}}
        return {"required": True, "content": content}


class Router:
    def __init__(self, tag: str) -> None:
        self._tag = tag
        self.routes: list[Route] = []

    def route[Handler: Callable[..., Awaitable[Answer | Document | Response | None]]](
        self, call: str, answer: Any = None, *, also_in_query: bool = True, status: int = 200
    ) -> Callable[[Handler], Handler]:
        """`call` is as in "GET /items/{item}". The handler takes the worker, and may take `query` and `body`.

        If it returns an `Answer`, that is sent again for the same URL while it holds.

        Proxies and clients rewrite some paths, so an id may also come in the query: `/items?item=a/b`.
        """
        path = call.split()[1]

        def declare(handler: Handler) -> Handler:
            self._add(call, path, handler, answer, status, handler.__name__)
            if also_in_query and "{" in path:
                bare = re.sub(r"/{\w+}", "", path)
                self._add(call, bare, handler, answer, status, f"{handler.__name__}_by_query")
            return handler

        return declare

    def _add(
        self,
        call: str,
        path: str,
        handler: Callable[..., Awaitable[Any]],
        answer: Any,
        status: int,
        name: str,
    ) -> None:
        hints = get_type_hints(handler)
        is_kept = hints["return"] is Answer
        query = _Query(hints.get("query", requests.Request), path)
        body: _Body | _File | None = None
        if "body" in hints:
            body = _File() if hints["body"] is parsing.Upload else _Body(hints["body"])

        async def respond(scope: Scope, receive: Receive, in_path: str) -> bytes | Response:
            worker: Worker = scope["state"]["worker"]
            scope["call"], url = call, (path, in_path, scope["query_string"])
            memo = worker.memos.kept.get(url) if is_kept else None
            if (
                memo
                and scope.get("holder", memo.user) == memo.user
                and (text := await worker.memos.again(memo))
            ):
                return text
            asked = query.read(scope["query_string"], in_path)
            arguments: dict[str, Any] = {"query": asked} if "query" in hints else {}
            if body:
                arguments["body"] = await body.read(scope, receive)
            if "holder" in scope:
                check_holder(scope["holder"], arguments.get("body", [asked]))
            document = await handler(worker, **arguments)
            if is_kept:
                return worker.memos.keep(url, len(in_path) + len(url[2]), document)
            return (
                orjson.dumps(document)
                if isinstance(document, dict)
                else document or Response(status_code=204)
            )

        async def endpoint(request: Request) -> Response:
            found = await respond(request.scope, request.receive, "".join(request.path_params.values()))
            return (
                Response(found, status, media_type="application/json") if isinstance(found, bytes) else found
            )

        documented: Document = {"parameters": query.parameters()}
        if body:
            documented["requestBody"] = body.documented()
        route = Route(
            re.sub("{(user|item)}$", r"{\1:path}", path),
            endpoint,
            methods=call.split()[:1],
            name=name,
            operation_id=name,
            description=re.sub(r"\n +", "\n", handler.__doc__ or ""),
            tags=[self._tag],
            status_code=status if answer else 204,
            response_class=PlainTextResponse if answer is str else JSONResponse,
            response_model=answer,
            responses={"default": _PROBLEM},
            openapi_extra=documented,
        )
        route.answer = respond
        self.routes.append(route)
