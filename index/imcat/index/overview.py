"""The models and recent trainings, as `GET /models` and `imcat models` show them."""

from datetime import UTC, datetime
from typing import Any

from imcat.core.errors import FormatError, ModelError
from imcat.core.store import Database
from imcat.core.store.trainings import Run, Trainings
from imcat.index.versions import Versions

_TRAININGS_SHOWN = 20
_OF_TRAINING = {
    "watermark",
    "overrides",
    "device",
    "rounds",
    "seconds",
    "metrics",
    "curves",
    "parent",
    "verdict",
}


def overview(database: Database, versions: Versions) -> dict[str, Any]:
    live, trainings = versions.pointer(), Trainings(database)
    trainings.notice_deaths()
    return {
        "live": live.name,
        "held": live.held,
        "models": [_version(versions, name) | {"live": name == live.name} for name in versions.names()[::-1]],
        "trainings": list(map(described, trainings.recent(_TRAININGS_SHOWN))),
    }


def described(run: Run) -> dict[str, Any]:
    fields = {name: value for name, value in run._asdict().items() if name not in ("revision", "accepted")}
    times = {name: fields[name] for name in ("started", "finished") if fields[name]}
    return fields | {name: datetime.fromtimestamp(time, UTC) for name, time in times.items()}


def _version(versions: Versions, name: str) -> dict[str, Any]:
    try:
        found = versions.manifest(name)
    except (ModelError, FormatError) as error:
        return {"model": name, "error": str(error)}
    return {"model": name, "created": found.created, **found.training.model_dump(include=_OF_TRAINING)}
