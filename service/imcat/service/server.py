"""Running the application under uvicorn."""

import os
import socket

import uvicorn
from uvicorn.config import LOGGING_CONFIG

from imcat.core.errors import InputError
from imcat.core.settings import Settings
from imcat.service.access import check_exposure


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
    """Serve until interrupted."""
    # Workers are new processes, which read the settings for themselves.
    os.environ.update(settings.variables())
    loggers = LOGGING_CONFIG["loggers"] | {
        "imcat": {"handlers": ["default"], "level": "INFO", "propagate": False}
    }
    uvicorn.run(
        "imcat.service.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config=LOGGING_CONFIG | {"loggers": loggers},
        # Paths hold user ids, and a line per request costs as much as the answer.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http="imcat.service.protocol:Protocol",
        ws="none",
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=30,
    )
