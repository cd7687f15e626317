"""uvicorn's HTTP, with limits on connections, URLs and headers, and its refusals as problem documents."""

import asyncio
from http import HTTPStatus
from typing import ClassVar

from fastapi import Response
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from imcat.service.problems import overloaded, problem

# httptools cannot parse a longer one.
MAX_URL_BYTES = 65_535
MAX_HEADERS = 100
MAX_HEADER_BYTES = 64 << 10
_CONNECTIONS_PER_REQUEST = 8
_FEWEST_CONNECTIONS = 1024
_SECONDS_FOR_HEAD = 20
_FINAL_HEADS = tuple(b"HTTP/1.1 %d" % digit for digit in range(2, 6))
_MALFORMED = "this is not valid HTTP; spaces and other signs in a URL must be percent-encoded"


class _Joining:
    """Sends an answer's head with its body, where uvicorn would make a system call and a packet of each."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self._head = transport.write, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith(_FINAL_HEADS):
            data, self._head = self._head + data, b""
            self._write(data)
        else:
            self._head = data


class Protocol(HttpToolsProtocol):
    _busy: ClassVar[set[Protocol]] = set()
    """Those with a request that was let in. uvicorn's tasks would also count those that are being shed."""
    _unfinished = 0
    """Bytes since the last that ended a request's headers or were of its body."""
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = _Joining(transport)
        self._most: int = self.app_state["worker"].settings.max_requests
        if len(self.connections) > max(_CONNECTIONS_PER_REQUEST * self._most, _FEWEST_CONNECTIONS):
            self._refuse(overloaded())
        else:
            self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._busy.discard(self)
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        # The parser would gather one header or trailer of any length before telling of it.
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished and not self.transport.is_closing():
            self._await_head()
            if self._unfinished > MAX_URL_BYTES + MAX_HEADER_BYTES:
                self._refuse(self._too_long() or _too_many_headers())

    def on_body(self, body: bytes) -> None:
        self._stop_waiting()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._stop_waiting()
        self.scope["arrived"] = True  # type: ignore[typeddict-unknown-key]
        super().on_message_complete()

    def on_url(self, url: bytes) -> None:
        if len(self.url) <= MAX_URL_BYTES:
            super().on_url(url)

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        if self._has_too_many_headers():
            raise ValueError("uvicorn answers a failed callback with `send_400_response`")
        # Counted here, since a request that needs no waiting is over before middleware sees the next.
        if len(self._busy) >= self._most:
            self.scope["overloaded"] = True  # type: ignore[typeddict-unknown-key]
        else:
            self._busy.add(self)
        super().on_headers_complete()
        if self.cycle and self.scope["method"] != "HEAD":
            self.cycle.transport = self._joining  # type: ignore[assignment]

    def on_response_complete(self) -> None:
        self._busy.discard(self)
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        headers = _too_many_headers() if self._has_too_many_headers() else None
        self._refuse(self._too_long() or headers or problem(400, _MALFORMED))

    def _has_too_many_headers(self) -> bool:
        headers = self.headers or []
        return len(headers) > MAX_HEADERS or sum(map(len, sum(headers, ()))) > MAX_HEADER_BYTES

    def _too_long(self) -> Response | None:
        is_long = len(getattr(self, "url", b"")) > MAX_URL_BYTES
        return problem(400, f"URL: at most {MAX_URL_BYTES:,} bytes") if is_long else None

    def _await_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(_SECONDS_FOR_HEAD, self.transport.close)

    def _stop_waiting(self) -> None:
        self._unfinished = 0
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _refuse(self, answer: Response) -> None:
        status = f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}".encode()
        head = [status, *map(b": ".join, answer.raw_headers), b"connection: close"]
        self.transport.write(b"\r\n".join([*head, b"", answer.body]))
        self.transport.close()


def _too_many_headers() -> Response:
    return problem(431, f"headers: at most {MAX_HEADERS}, of {MAX_HEADER_BYTES:,} bytes in all")
