"""The log of a command that runs until it is stopped, on standard error."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from imcat.core.settings import Settings


class JsonLines(logging.Formatter):
    """What is passed as `extra={"fields": ...}` becomes keys of the line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_config(settings: Settings) -> dict[str, Any]:
    """For `logging.config.dictConfig`, which uvicorn calls in each worker."""
    is_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    formatter = {"()": f"{__name__}.JsonLines"} if is_json else {"format": "%(levelname)s: %(message)s"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"only": formatter},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "only"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": "INFO"} for name in ("imcat", "uvicorn")},
    }
