"""What a user may say about how to read files, where the files leave it in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imcat.core.errors import InputError

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal["point", "comma"]


class DoubtError(InputError):
    """A file can be read in two ways. It is no row's fault, so skipping rows does not get past it."""


@dataclass(frozen=True)
class Reading:
    columns: str | None = None
    """The names of a file that has no header, joined by commas."""
    use: Sequence[str] = ()
    """Each is ROLE=COLUMN. With no column, the role is left unfilled."""
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None
    limit: int | None = None
    """In bytes, after decompression."""
    scratch: Path | None = None
    """The folder for temporary files."""

    def uses(self) -> list[tuple[str, str]]:
        for pair in self.use:
            if "=" not in pair:
                raise InputError(f"--use takes ROLE=COLUMN, such as user=Buyer, not {pair!r}")
        pairs = (pair.split("=", 1) for pair in self.use)
        return [(role.strip().lower(), column.strip()) for role, column in pairs]
