"""The stored models, and the one pointer that says which is live. One caller at a time may change them."""

import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Self

from imcat.core.errors import FormatError, ImcatError, ModelError, NotFoundError
from imcat.core.settings import KEEP_MODELS, Settings
from imcat.index import manifest
from imcat.index.folder import load_model
from imcat.index.manifest import Manifest
from imcat.index.model import Model
from imcat.index.storage import Bucket, Folder, Storage

LOCK = "models"
"""The store's lock to hold while changing them."""
NO_MODEL = "no model has been trained yet; run `imcat train`"
_POINTER = "CURRENT"
_NAME = re.compile(r"[0-9]{8}-[0-9]{6}")


class Pointer(NamedTuple):
    name: str | None
    held: bool = False
    """Whether it stays where it is when a model is published."""


class Versions:
    def __init__(self, storage: Storage | Path, kept: int = KEEP_MODELS) -> None:
        self.storage = Folder(storage) if isinstance(storage, Path) else storage
        self.root, self._kept = self.storage.root, kept

    @classmethod
    def of(cls, settings: Settings) -> Self:
        url = settings.models_url
        if url and url.startswith("s3://"):
            return cls(Bucket(url, settings.home / "model-copies"), settings.keep_models)
        return cls(settings.models, settings.keep_models)

    def pointer(self) -> Pointer:
        if (content := self.storage.read(_POINTER)) is None:
            return Pointer(None)
        name, _, rest = content.decode(errors="replace").strip().partition(" ")
        return Pointer(name, rest == "held")

    def current(self) -> str | None:
        return self.pointer().name

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted(filter(_NAME.fullmatch, self.storage.entries()))

    def kept(self, name: str) -> str:
        """Return `name` unchanged if there is such a model."""
        if name not in (names := self.names()):
            raise NotFoundError(
                f"there is no such model; those kept are {', '.join(names) or 'none'}", "model"
            )
        return name

    def manifest(self, name: str | None = None) -> Manifest:
        """By default, the live model's."""
        name = _checked(name or self.current())
        return Manifest.parse(name, self.storage.read(f"{name}/{manifest.FILE}"))

    def load(self, name: str) -> Model:
        with self.storage.fetched(_checked(name)) as folder:
            return load_model(folder)

    def latest_sound(self, before: str) -> Model | None:
        """Of those older than that one."""
        for name in reversed(self.names()):
            with suppress(ModelError, FormatError):
                if name < before or not _NAME.fullmatch(before):
                    return self.load(name)
        return None

    def serving(self) -> Model | None:
        """The live model or, if that is damaged, the one that stands in for it."""
        if (name := self.current()) is None:
            return None
        try:
            return self.load(name)
        except ModelError:
            return self.latest_sound(name)

    def publish(
        self, write: Callable[[Path], None], *, despite_hold: bool = False, spared: Collection[str] = ()
    ) -> Model:
        """Have `write` fill a new folder, store it, read it back, and only then move the pointer.

        Old models are then removed, unless they are `spared`.
        """
        draft, name = self.root / ".draft", self._new_name()
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft)
            self.storage.put(draft, name)
            model = self.load(name)
        except BaseException as error:
            with suppress(ImcatError, OSError):
                self.storage.remove(name)
            if isinstance(error, OSError):
                raise ModelError(f"cannot write the model in {self.root}: {error}") from error
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if despite_hold or not (live := self.pointer()).held:
            self._point(live := Pointer(name))
        for old in self.names()[: -self._kept]:
            if old not in (live.name, *spared):
                self.storage.remove(old)
        return model

    def activate(self, name: str) -> None:
        """Any but the newest is then held."""
        self.load(self.kept(name))
        self._point(Pointer(name, held=name != self.names()[-1]))

    def release(self) -> None:
        if (live := self.pointer()).held:
            self._point(Pointer(live.name))

    def _point(self, pointer: Pointer) -> None:
        try:
            self.storage.replace(_POINTER, f"{pointer.name}{' held' * pointer.held}\n".encode())
        except OSError as error:
            raise ModelError(f"cannot write in {self.root}: {error}") from error

    def _new_name(self) -> str:
        """The time, or just after the latest name, so that names sort by age whatever the clock does."""
        pattern, moment = "%Y%m%d-%H%M%S", datetime.now(UTC)
        for latest in self.names()[-1:]:
            moment = max(
                moment, datetime.strptime(latest, pattern).replace(tzinfo=UTC) + timedelta(seconds=1)
            )
        return moment.strftime(pattern)


def _checked(name: str | None) -> str:
    if name is None:
        raise ModelError(NO_MODEL)
    if not _NAME.fullmatch(name):
        raise ModelError(f"{name[:40]!r} is not the name of a model")
    return name
