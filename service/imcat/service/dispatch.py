"""Taking a request straight to its route. FastAPI's own way there costs more than a cached answer does."""

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from imcat.service import problems
from imcat.service.routing import Route

_JSON = b"content-type", b"application/json"


class Dispatch:
    """ASGI middleware, for paths such as /items and /items/{item}. It passes on the rest."""

    def __init__(self, app: ASGIApp, routes: list[Route]) -> None:
        self._app = app
        self._routes = {
            (method, route.path_format.partition("{")[0]): route
            for route in routes
            for method in route.methods or ()
            if "{" not in route.path or route.path.endswith(":path}")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method", ""), scope.get("path", "")
        start = path.find("/", 1) + 1
        if route := self._routes.get((method, path[:start])):
            in_path = path[start:]
        elif route := self._routes.get((method, path)):
            in_path = ""
        else:
            await self._app(scope, receive, send)
            return
        try:
            answer = await route.answer(scope, receive, in_path)
        except problems.EXPECTED as error:
            answer = await problems.answer(Request(scope), error)
        except Exception as error:
            await (await problems.answer(Request(scope), error))(scope, receive, send)
            # For uvicorn to log.
            raise
        if isinstance(answer, bytes):
            headers = [_JSON, (b"content-length", b"%d" % len(answer))]
            await send({"type": "http.response.start", "status": route.status_code, "headers": headers})
            await send({"type": "http.response.body", "body": answer})
        else:
            await answer(scope, receive, send)
