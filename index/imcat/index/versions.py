"""The folder of models, and the one pointer that says which is live."""

import os
import re
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from imcat.core.errors import ModelError
from imcat.index.folder import load_model
from imcat.index.manifest import Manifest
from imcat.index.model import Model

_POINTER = "CURRENT"
_DRAFT = ".draft"
_NAME = re.compile(r"\d{8}-\d{6}")
_KEPT = 5


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Versions:
    def __init__(self, root: Path) -> None:
        self.root = root

    def current(self) -> str | None:
        try:
            return (self.root / _POINTER).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    def manifest(self) -> Manifest | None:
        """The live model's."""
        name = self.current()
        return None if name is None else Manifest.read(self.root / name)

    def load(self, name: str) -> Model:
        return load_model(self.root / name)

    def publish(self, write: Callable[[Path], None]) -> Model:
        """Have `write` fill a new folder, check it, and only then move the pointer. One caller at a time."""
        draft, name = self.root / _DRAFT, self._new_name()
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft)
            for path in (*draft.iterdir(), draft):
                _flush(path)
            model = load_model(draft.rename(self.root / name))
            draft.mkdir()
            (draft / _POINTER).write_text(name + "\n")
            _flush(draft / _POINTER)
            _flush(self.root)
            (draft / _POINTER).replace(self.root / _POINTER)
            _flush(self.root)
        except OSError as error:
            raise ModelError(f"cannot write the model in {self.root}: {error}") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        for old in self._names()[:-_KEPT]:
            shutil.rmtree(self.root / old, ignore_errors=True)
        return model

    def _names(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("*") if _NAME.fullmatch(path.name))

    def _new_name(self) -> str:
        """The time, or just after the latest name, so that names sort by age whatever the clock does."""
        pattern, moment = "%Y%m%d-%H%M%S", datetime.now(UTC)
        for latest in self._names()[-1:]:
            moment = max(
                moment, datetime.strptime(latest, pattern).replace(tzinfo=UTC) + timedelta(seconds=1)
            )
        return moment.strftime(pattern)
