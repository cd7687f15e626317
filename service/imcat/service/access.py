"""Who may ask: holders of a key or a token or, with no key set, programs on this machine."""

import hmac
import ipaddress
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from imcat.core.errors import ForbiddenError, InputError
from imcat.core.settings import Settings
from imcat.service.problems import problem

PROBES = ("/health/live", "/health/ready")
_READ_ROUTES = ("recommend", "similar", "popular", "trending", "rows", "explain", "intents")
_TOKEN_ROUTES = {("GET", "recommend"), ("GET", "rows"), ("GET", "explain"), ("POST", "interactions")}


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
    if settings.api_key or settings.read_key:
        return
    if not _is_loopback(settings.host):
        raise InputError(
            f"serving on {settings.host} would show users' histories to the network; set IMCAT_API_KEY first"
        )
    if "*" in settings.cors_origins:
        raise InputError("IMCAT_CORS_ORIGINS=* would let any page read and write; set IMCAT_API_KEY first")


def check_holder(holder: str, asked: Iterable[object]) -> None:
    """Of a query, or the entries of a body, that came with that user's token."""
    if any(getattr(entry, "user", None) != holder for entry in asked):
        raise ForbiddenError("this token is for another user", "user")


class Guard:
    """ASGI middleware that refuses a request before its body is read. A token's user goes in the scope."""

    def __init__(self, app: ASGIApp, settings: Settings, public: Collection[str]) -> None:
        """The `public` paths need no key."""
        self._public = {*PROBES, *public}
        self._app, self._origins = app, {origin.encode() for origin in settings.cors_origins}
        self._full_key, self._read_key = (
            key.get_secret_value().encode() if key else None for key in (settings.api_key, settings.read_key)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in self._public:
            headers = dict(scope["headers"])
            keyed = self._full_key or self._read_key
            refusal = self._check_key(headers, scope) if keyed else self._check_local(headers)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, headers: dict[bytes, bytes], scope: Scope) -> Response | None:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        offered = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if self._full_key and hmac.compare_digest(offered, self._full_key):
            return None
        route = scope["path"].removeprefix("/").partition("/")[0]
        if self._read_key and hmac.compare_digest(offered, self._read_key):
            is_allowed = route in _READ_ROUTES and scope["method"] != "PATCH"
            detail = "this route needs the full key, not the read key"
        elif self._full_key and (holder := scope["state"]["worker"].tokens.holder(offered)):
            scope["holder"] = holder
            is_allowed = (scope["method"], route) in _TOKEN_ROUTES
            detail = "a token is only for its user's lists, explanations and new interactions"
        else:
            detail = (
                "send a valid key or an unexpired token as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
            )
            return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        return None if is_allowed else problem(403, detail)

    def _check_local(self, headers: dict[bytes, bytes]) -> Response | None:
        """Loopback alone is not enough: any page open in the operator's browser can reach it."""
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not _names_loopback(host):
            return problem(
                403, "Host: without a key, only localhost is served; set IMCAT_API_KEY to use another name"
            )
        if origin is not None and origin.partition(b"://")[2] != host and origin not in self._origins:
            return problem(403, "Origin: without a key, only pages from IMCAT_CORS_ORIGINS are served")
        return None
