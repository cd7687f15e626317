"""The store: the only truth about interactions and the catalogue."""

from imcat.core.store.database import Database
from imcat.core.store.reader import Freshness, IntentName, ItemState, Reader, Snapshot, Standing
from imcat.core.store.writer import Edit, Writer, Written, writing

__all__ = [
    "Database",
    "Edit",
    "Freshness",
    "IntentName",
    "ItemState",
    "Reader",
    "Snapshot",
    "Standing",
    "Writer",
    "Written",
    "writing",
]
