"""A file's bytes, unpacked, and readable any number of times."""

import gzip
import io
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

from bs4 import UnicodeDammit

from imcat.core.errors import InputError, TooLargeError
from imcat.core.files.reading import Reading

MAX_LINE = 1 << 24
BLOCK = 1 << 18


def path_of(file: IO[bytes]) -> Path:
    """By which to open a temporary file again. It has no name, so a killed import leaves none behind."""
    return Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")


class Source:
    """The path `-` is standard input."""

    def __init__(self, path: Path, reading: Reading, name: str | None = None) -> None:
        self.name = name or ("standard input" if str(path) == "-" else str(path))
        self.path, self._reading = path, reading
        try:
            if str(path) == "-":
                self._copy(sys.stdin.buffer)
            elif not path.is_file():
                with path.open("rb") as stream:
                    self._copy(stream)
            if self.starts_with(b"\x1f\x8b"):
                with gzip.open(self.path) as unpacked:
                    self._copy(unpacked)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}"
            ) from None
        self.size = self.path.stat().st_size

    def starts_with(self, *marks: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(16).startswith(marks)

    def check_size(self, size: int) -> None:
        if (limit := self._reading.limit) and size > limit:
            raise TooLargeError(f"{self.name} unpacks to over {limit:,} bytes; use `imcat import` for it")

    def encoding(self) -> str:
        """Judged from the first stretch of the file that is not plain ASCII."""
        if given := self._reading.encoding:
            try:
                return io.TextIOWrapper(io.BytesIO(), given).encoding
            except (LookupError, ValueError):
                raise InputError(f"unknown encoding {given!r}; try one such as cp1251 or shift_jis") from None
        with self.path.open("rb") as file:
            blocks = iter(lambda: file.read(BLOCK) + file.readline(MAX_LINE), b"")
            sample = next((block for block in blocks if not block.isascii()), b"ASCII")
        # UTF-16 has an even length, and its line ends are two bytes.
        sample += b"\0" * (len(sample) % 2)
        return UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"

    @contextmanager
    def text(self, encoding: str) -> Iterator[TextIO]:
        """Every kind of line end reads as a newline."""
        try:
            with self.path.open(encoding=encoding) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {encoding} throughout; save it as UTF-8, or give --encoding"
            ) from None

    def blocks(self, file: TextIO) -> Iterator[str]:
        """Of whole lines."""
        while block := file.read(BLOCK):
            if len(rest := file.readline(MAX_LINE)) == MAX_LINE:
                raise InputError(f"{self.name} has a line of over {MAX_LINE:,} characters")
            yield block + rest

    def _copy(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        copy = tempfile.TemporaryFile(dir=self._reading.scratch)  # noqa: SIM115
        weakref.finalize(self, copy.close)
        while block := stream.read(BLOCK):
            self.check_size(copy.tell() + len(block))
            copy.write(block)
        copy.flush()
        self.path = path_of(copy)
