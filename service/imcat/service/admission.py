"""Shedding what a worker has no room for. `protocol` says when it has too many requests."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from imcat.core.errors import OverloadError
from imcat.core.settings import Settings
from imcat.service.access import PROBES
from imcat.service.problems import overloaded

# Parsed, a body takes up to thirty times its size.
_BODY_BYTES = 16 << 20
_SMALL_BODY = 16 << 10
_SECONDS_SILENT = 30
_ALWAYS = (*PROBES, "/metrics")


class Admission:
    """ASGI middleware. Writes wait for the database, so they get half the places and leave reads the rest."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._places, self._bytes = app, settings.max_requests // 2, _BODY_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_read = scope.get("method", "GET") == "GET"
        if ("overloaded" in scope and scope["path"] not in _ALWAYS) or not (is_read or self._places):
            await overloaded()(scope, receive, send)
        elif is_read:
            await self._app(scope, receive, send)
        else:
            await self._with_body(scope, receive, send)

    async def _with_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        # An upload goes to disk.
        is_held, size = not scope["path"].startswith("/import/"), 0

        async def counted() -> Message:
            nonlocal size
            try:
                message = await (
                    receive() if "arrived" in scope else asyncio.wait_for(receive(), _SECONDS_SILENT)
                )
            except TimeoutError:
                return {"type": "http.disconnect"}
            if is_held:
                size += (more := len(message.get("body", b"")))
                self._bytes -= more
                if self._bytes < 0 and size > _SMALL_BODY:
                    raise OverloadError
            return message

        self._places -= 1
        try:
            await self._app(scope, counted, send)
        finally:
            self._places += 1
            self._bytes += size
