"""A cached ranking, with what it takes to tell whether it outlives a change to the catalogue."""

import zlib
from dataclasses import dataclass

import orjson

from imcat.index.catalogue import Catalogue
from imcat.index.ranking import Ranking

_BYTES_PER_ITEM = 56
_BYTES_PER_ENTRY = 700


@dataclass(slots=True)
class Entry:
    ranking: Ranking
    more: bool
    overlay_revision: int
    unlearnt: list[str]
    """The items of the history that count by their tags, or would if they had any."""
    reach: bytes
    """Empty if no new item can join the ranking."""

    def holds(self, catalogue: Catalogue) -> bool:
        """Only new tags can move a score, and only if the user has met that item or may be shown it."""
        if self.overlay_revision == catalogue.overlay_revision:
            return True
        retagged = catalogue.retagged_since(self.overlay_revision)
        if retagged is None or not all(map(retagged.ids.isdisjoint, (self.unlearnt, self.ranking.items))):
            return False
        if self.reach and retagged.arrivals and retagged.arrivals.within(self.reach):
            return False
        self.overlay_revision = catalogue.overlay_revision
        return True

    def size(self) -> int:
        """In bytes, roughly."""
        items = len(self.ranking.items) + len(self.unlearnt)
        return _BYTES_PER_ENTRY + _BYTES_PER_ITEM * items + len(self.reach)

    def encode(self) -> bytes:
        fields = tuple(self.ranking), self.more, self.overlay_revision, self.unlearnt
        content = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE) + self.reach
        return _checksum(content) + content


def decode(value: object) -> Entry | None:
    """None for anything but an encoded entry."""
    if not isinstance(value, bytes) or len(value) <= 4 or value[:4] != _checksum(value[4:]):
        return None
    text, _, reach = value[4:].partition(b"\n")
    ranking, more, overlay_revision, unlearnt = orjson.loads(text)
    return Entry(Ranking(*ranking), more, overlay_revision, unlearnt, reach)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
