"""The store: the only truth about interactions and the catalogue."""

from imcat.core.store.database import Database
from imcat.core.store.reader import Reader, Snapshot
from imcat.core.store.writer import Writer, Written, writing

__all__ = ["Database", "Reader", "Snapshot", "Writer", "Written", "writing"]
