"""Running the application under uvicorn."""

import os
import resource
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from filelock import FileLock

from imcat.core.errors import InputError
from imcat.core.logs import log_config
from imcat.core.settings import Settings
from imcat.service.access import check_exposure

# In memory, since a worker that touched a mapped file on a full disk would be killed.
_SHARED_MEMORY = Path("/dev/shm")
_COUNTS = "imcat-metrics-"


def address(settings: Settings) -> str:
    """Where a client on this machine finds the service."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def check_can_serve(settings: Settings) -> None:
    """Fail now, and not after a long import and training."""
    check_exposure(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise InputError(f"cannot listen: {error.strerror}; choose another --host or --port") from None


def serve(settings: Settings) -> None:
    """Serve until interrupted, and then answer the requests that have begun."""
    # A worker that runs out of files would drop connections before it could shed them.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with _folder_for_counts() as folder:
        # Workers are new processes, which read the settings for themselves.
        os.environ.update(settings.variables(), PROMETHEUS_MULTIPROC_DIR=folder)
        _run(settings)


@contextmanager
def _folder_for_counts() -> Iterator[str]:
    """Also deletes those that killed servers left."""
    for lock in _SHARED_MEMORY.glob(f"{_COUNTS}*/lock"):
        with suppress(OSError), FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_COUNTS, dir=_SHARED_MEMORY) as folder, FileLock(f"{folder}/new"):
        Path(folder, "new").rename(Path(folder, "lock"))
        yield folder


def _run(settings: Settings) -> None:
    uvicorn.run(
        "imcat.service.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config=log_config(settings),
        # Paths hold user ids, and a line per request costs as much as the answer.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http="imcat.service.protocol:Protocol",
        loop="imcat.service.loop:Loop",
        ws="none",
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=30,
    )
