"""One exception tree. Each message is written for the user and names the cause."""

import difflib
from collections.abc import Collection


class ImcatError(Exception):
    """A failure that the user can act on; commands print it without a traceback."""


class InputError(ImcatError, ValueError):
    """A file, setting or request is wrong. `field` names the part of a request at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(InputError):
    """A request names something that does not exist."""


class TooLargeError(InputError):
    """An upload is past its limit."""


class ConflictError(InputError):
    """What a request names is in no state for it."""


class ForbiddenError(InputError):
    """A token is used for another user."""


class OverloadError(ImcatError):
    """A worker has no room for a request."""


class StoreError(ImcatError):
    """The database or the model store cannot be opened, read or written."""


class BusyError(StoreError):
    """Another process holds one of the store's locks."""

    def __str__(self) -> str:
        return f"another process is holding the store's {self.args[0]} lock"


class FormatError(ImcatError):
    """Takes what is stored, its format, and the latest that this imcat reads."""

    def __str__(self) -> str:
        return "{} has format {}, from a newer imcat; this one reads {}".format(*self.args)


class ModelError(ImcatError):
    """There is no model, or its folder cannot be used."""


class TrainingError(ImcatError):
    """Training cannot start, or did not produce a usable model."""


def unknown_name(kind: str, name: str, known: Collection[str]) -> InputError:
    """The error for a misspelt name, with the nearest real one or else all of them."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    hint = f"did you mean {nearest[0]}?" if nearest else f"known are {', '.join(known)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")
