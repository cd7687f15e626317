"""What `imcat doctor` looks at. It leaves the data as it is, and prints no secret."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from sqlalchemy import update

from imcat.core.errors import ImcatError, InputError
from imcat.core.settings import Settings, load_settings
from imcat.core.store import Database, Reader
from imcat.core.store.schema import state
from imcat.core.store.trainings import Trainings
from imcat.service.access import check_exposure

Status = Literal["ok", "warning", "failed"]
Result = tuple[Status, str]

_SHORT_KEY = 16
_LITTLE_ROOM = 1 << 30
_SECONDS_UNCLAIMED = 30
# In a process of its own, since torch and FAISS are not safe in one.
_ASK_TORCH = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU')"


class Finding(NamedTuple):
    check: str
    status: Status
    detail: str


def findings(home: Path | None) -> Iterator[Finding]:
    try:
        settings = load_settings(home=home)
    except InputError as error:
        yield Finding("settings", "failed", str(error))
        return
    for name, check in _CHECKS.items():
        try:
            yield Finding(name, *check(settings))
        except (ImcatError, OSError, RedisError, ImportError) as error:
            yield Finding(name, "failed", str(error))


def _access(settings: Settings) -> Result:
    check_exposure(settings)
    keys = [key.get_secret_value() for key in (settings.api_key, settings.read_key) if key]
    if not keys:
        return "ok", "no key, so only this machine is served"
    if len(set(keys)) < len(keys):
        return "warning", "the read key is the full key, so it allows everything"
    if min(map(len, keys)) < _SHORT_KEY:
        return "warning", f"a key of under {_SHORT_KEY} characters can be guessed"
    return "ok", "a key is needed"


def _is_unused(settings: Settings) -> bool:
    return settings.database_url is None and not settings.home.exists()


def _database(settings: Settings) -> Result:
    if _is_unused(settings):
        return "warning", f"there is no {settings.home} yet; `imcat import` or `imcat serve` makes it"
    with Database(settings) as database, Reader(database) as reader:
        started = time.monotonic()
        with database.transaction() as connection:
            # SQLite would not write a row that is unchanged.
            for step in (1, -1):
                connection.execute(update(state).values(accepted=state.c.accepted + step))
        took = 1000 * (time.monotonic() - started)
        counts = f"{reader.count_users():,} users and {reader.count_items():,} items"
        return "ok", f"{database.name}, format {database.format}, has {counts}; a write took {took:.0f} ms"


def _disk(settings: Settings) -> Result:
    home = settings.home.resolve()
    free = shutil.disk_usage(next(path for path in (home, *home.parents) if path.exists())).free
    return "warning" if free < _LITTLE_ROOM else "ok", f"{free / 2**30:,.1f} GiB are free for {settings.home}"


def _redis(settings: Settings) -> Result:
    if settings.redis_url is None:
        return "ok", "none is set, so each worker has only its own cache"
    url = settings.redis_url.get_secret_value()
    with Redis.from_url(
        url, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0)
    ) as client:
        memory = client.info("memory")
    if not memory["maxmemory"] or memory["maxmemory_policy"] == "noeviction":
        return "warning", "it answers, but could fill up; set maxmemory, and maxmemory-policy allkeys-lru"
    return "ok", f"it uses {memory['used_memory_human']} of {memory['maxmemory_human']}"


def _faiss(_settings: Settings) -> Result:
    if len({found.name for found in distributions()} & {"faiss-cpu", "faiss-gpu"}) > 1:
        return "failed", "faiss-cpu and faiss-gpu overwrite each other; uninstall both, and install one"
    import faiss

    return "ok", f"version {faiss.__version__}, with {faiss.get_num_gpus()} GPUs"


def _model(settings: Settings) -> Result:
    from imcat.index.versions import Versions

    versions = Versions.of(settings)
    name, held = versions.pointer()
    if name is None:
        return "warning", f"there is none in {versions.storage.place} yet; run `imcat train`"
    hours = (time.time() - versions.load(name).manifest.created.timestamp()) / 3600
    detail = f"{name} is sound, and {hours:,.1f} hours old"
    return ("warning", f"{detail}; a rollback holds it, so nothing new is learnt") if held else ("ok", detail)


def _training(settings: Settings) -> Result:
    if _is_unused(settings):
        return "ok", "none has run"
    with Database(settings) as database:
        (trainings := Trainings(database)).notice_deaths()
        runs = trainings.recent(2)
    if not runs:
        return "ok", "none has run"
    if any(run.state == "running" for run in runs):
        return "ok", "one is running"
    last = runs[0]
    if last.state == "waiting" and time.time() - last.started > _SECONDS_UNCLAIMED:
        return "warning", "one was asked for and no trainer has taken it; run `imcat scheduler`"
    if last.state in ("refused", "failed"):
        return "warning", f"the last ended as {last.state}: {last.reason}"
    return "ok", f"the last is {last.state}"


def _torch(_settings: Settings) -> Result:
    if not find_spec("torch"):
        return "ok", "it is not installed, so this host serves and another must train"
    done = subprocess.run([sys.executable, "-c", _ASK_TORCH], capture_output=True, text=True)
    if done.returncode:
        return "failed", done.stderr.strip().rpartition("\n")[2]
    return "ok", f"version {version('torch')} trains on {done.stdout.strip()}"


_CHECKS: dict[str, Callable[[Settings], Result]] = {
    "access": _access,
    "database": _database,
    "disk": _disk,
    "redis": _redis,
    "faiss": _faiss,
    "model": _model,
    "training": _training,
    "torch": _torch,
}
