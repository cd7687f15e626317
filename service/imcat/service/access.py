"""Who may ask: holders of a key or, with no key set, programs on this machine."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from imcat.core.errors import InputError
from imcat.core.settings import Settings
from imcat.service.problems import problem

_PROBES = ("/health/live", "/health/ready")
_READ_ROUTES = ("recommend", "similar", "popular", "trending", "rows", "explain", "intents")


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=64)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return _is_loopback(urlsplit("//" + host_header.decode()).hostname)
    except ValueError:
        return False


def check_exposure(settings: Settings) -> None:
    if not (settings.api_key or settings.read_key or _is_loopback(settings.host)):
        raise InputError(
            f"serving on {settings.host} would show users' histories to the network; set IMCAT_API_KEY first"
        )


class Guard:
    """ASGI middleware that refuses a request before its body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._full_key, self._read_key = (
            key.get_secret_value().encode() if key else None for key in (settings.api_key, settings.read_key)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in _PROBES:
            headers = dict(scope["headers"])
            keyed = self._full_key or self._read_key
            refusal = self._check_key(headers, scope["path"]) if keyed else _check_local(headers)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, headers: dict[bytes, bytes], path: str) -> Response | None:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        offered = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if self._full_key and hmac.compare_digest(offered, self._full_key):
            return None
        if self._read_key and hmac.compare_digest(offered, self._read_key):
            route = path.removeprefix("/").partition("/")[0]
            return (
                None
                if route in _READ_ROUTES
                else problem(403, "this route needs the full key, not the read key")
            )
        detail = "send a valid key as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
        return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})


def _check_local(headers: dict[bytes, bytes]) -> Response | None:
    """Loopback alone is not enough: any page open in the operator's browser can reach it."""
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        return problem(
            403, "Host: without a key, only localhost is served; set IMCAT_API_KEY to use another name"
        )
    if b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host:
        return problem(403, "Origin: without a key, pages from other sites are not served")
    return None
