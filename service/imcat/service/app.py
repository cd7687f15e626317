"""The application. `uvicorn --factory imcat.service.app:create_app` builds it from the settings."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from imcat.core.settings import load_settings
from imcat.service import problems
from imcat.service.access import Guard
from imcat.service.admission import Admission
from imcat.service.dispatch import Dispatch
from imcat.service.metrics import Timing
from imcat.service.routes import ROUTES, console
from imcat.service.schemas.answers import Problem
from imcat.service.worker import running_worker


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI's document, with what it cannot see: the errors' shape and the keys."""
        document = super().openapi()
        components = document["components"]
        schema = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= schema.pop("$defs") | {"Problem": schema}
        components["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        document["security"] = [{}, {"bearer": []}, {"header": []}]
        return document


def create_app() -> ASGIApp:
    settings = load_settings()
    api = _Application(
        title="imcat",
        summary="Recommendations that can say why.",
        version=version("imcat"),
        lifespan=lambda _: running_worker(settings),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    api.routes.extend([*ROUTES, *console.ROUTES])
    problems.answer_errors_as_problems(api)
    # Around FastAPI and not within it, so that most requests never pass through its own middleware.
    app: ASGIApp = Admission(Dispatch(api, ROUTES), settings)
    app = Guard(app, settings, public={route.path for route in console.ROUTES})
    if settings.cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "X-API-Key"],
            expose_headers=["Retry-After"],
        )
    return Timing(app)
