"""The console's files. They hold no data, so they need no key."""

import mimetypes
from importlib.resources import files

from starlette.responses import Response
from starlette.routing import Route

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def _routes() -> list[Route]:
    routes = []
    for file in (files("imcat.service") / "console").iterdir():
        answer = Response(file.read_bytes(), headers=_HEADERS, media_type=mimetypes.guess_type(file.name)[0])
        paths = ("/", "/docs") if file.name == "index.html" else (f"/console/{file.name}",)
        routes += [Route(path, answer, methods=["GET"], include_in_schema=False) for path in paths]
    return routes


ROUTES = _routes()
