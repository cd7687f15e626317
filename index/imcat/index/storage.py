"""Where model folders are kept: on this host, or in an S3 bucket with copies on this host."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from imcat.core.errors import InputError, ModelError, StoreError
from imcat.index import manifest

_COPIES_KEPT = 2
_PATIENCE = {
    "connect_timeout": 5,
    "read_timeout": 30,
    "retries": {"mode": "standard", "total_max_attempts": 2},
}


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Storage(ABC):
    root: Path
    """The folder on this host."""
    place: str
    """For messages."""
    poll_seconds: float

    @abstractmethod
    def entries(self) -> list[str]: ...

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def replace(self, path: str, content: bytes) -> None:
        """All at once."""

    @abstractmethod
    def put(self, draft: Path, name: str) -> None: ...

    @abstractmethod
    def remove(self, name: str) -> None: ...

    @abstractmethod
    @contextmanager
    def fetched(self, name: str) -> Iterator[Path]:
        """The model's folder on this host."""


class Folder(Storage):
    poll_seconds = 0.5

    def __init__(self, root: Path) -> None:
        self.root, self.place = root, str(root)

    def entries(self) -> list[str]:
        return [path.name for path in self.root.glob("*")]

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / path).read_bytes()
        return None

    def replace(self, path: str, content: bytes) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        (draft := self.root / ".next").write_bytes(content)
        flush(draft)
        draft.replace(self.root / path)
        flush(self.root)

    def put(self, draft: Path, name: str) -> None:
        for path in (*draft.iterdir(), draft):
            flush(path)
        draft.rename(self.root / name)
        flush(self.root)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            path = self.root / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    @contextmanager
    def fetched(self, name: str) -> Iterator[Path]:
        yield self.root / name


class Bucket(Storage):
    """The endpoint and credentials come from the usual AWS_* variables."""

    poll_seconds = 1.0

    def __init__(self, url: str, copies: Path) -> None:
        if not find_spec("s3fs"):
            raise InputError("an S3 model store needs the extra `s3`: pip install '.[s3]'")
        import fsspec

        self.place, self.root = url.rstrip("/"), copies / hashlib.sha256(url.encode()).hexdigest()[:12]
        self._files = fsspec.filesystem("s3", use_listings_cache=False, config_kwargs=_PATIENCE)

    def entries(self) -> list[str]:
        with self._explained(), suppress(FileNotFoundError):
            return [path.rstrip("/").rpartition("/")[2] for path in self._files.ls(self.place, detail=False)]
        return []

    def read(self, path: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(f"{self.place}/{path}"))
        return None

    def replace(self, path: str, content: bytes) -> None:
        with self._explained():
            self._files.pipe_file(f"{self.place}/{path}", content)

    def put(self, draft: Path, name: str) -> None:
        """The manifest goes last, so that a folder that has one is whole."""
        files = [path for path in draft.iterdir() if path.name != manifest.FILE]
        with self._explained():
            self._files.put(list(map(str, files)), [f"{self.place}/{name}/{path.name}" for path in files])
        self.replace(f"{name}/{manifest.FILE}", (draft / manifest.FILE).read_bytes())

    def remove(self, name: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._files.rm(f"{self.place}/{name}", recursive=True)

    @contextmanager
    def fetched(self, name: str) -> Iterator[Path]:
        """One process downloads it for all. A copy that proves damaged is dropped."""
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".lock"):
            if not (folder := self.root / name).exists():
                for old in sorted(self.root.glob("[0-9]*"), key=os.path.getmtime)[: 1 - _COPIES_KEPT]:
                    shutil.rmtree(old)
                shutil.rmtree(partial := self.root / ".download", ignore_errors=True)
                partial.mkdir()
                with self._explained(), suppress(FileNotFoundError):
                    self._files.get(f"{self.place}/{name}/", str(partial), recursive=True, maxdepth=1)
                partial.rename(folder)
            try:
                yield folder
            except ModelError:
                shutil.rmtree(folder)
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        # s3fs passes on the errors of botocore and aiohttp, which have no common base.
        except Exception as error:
            raise StoreError(f"the model store {self.place} failed: {error}") from error
