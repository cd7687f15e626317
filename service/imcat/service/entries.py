"""A cached ranking, with what it takes to tell whether it outlives a change to the catalogue."""

import zlib
from dataclasses import dataclass

import orjson

from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, from_head
from imcat.index.ranking import Ranking

_BYTES_PER_ITEM = 56
_BYTES_PER_ENTRY = 700


@dataclass(slots=True)
class Entry:
    model: str
    """Its digest. That is not in the key, so that a new model's entries replace the old ones."""
    ranking: Ranking
    more: bool
    overlay_revision: int
    unlearnt: list[str]
    """The items of the history that count by their tags, or would if they had any."""
    reach: bytes
    """Empty if no new item can join the ranking."""
    cut: bool = False
    """Whether it has been shortened to the part that no newer item can enter."""

    def serves(self, catalogue: Catalogue, listing: Listing) -> bool:
        """Whether ranking again could give that listing no other page."""
        if self.model != catalogue.model.digest:
            return False
        if self.overlay_revision != catalogue.overlay_revision and not self._catch_up(catalogue):
            return False
        return not self.cut or from_head(catalogue, listing, self.ranking) is not None

    def _catch_up(self, catalogue: Catalogue) -> bool:
        """Only new tags can move a score, and only if the user has met that item or may be shown it."""
        retagged = catalogue.retagged_since(self.overlay_revision)
        if retagged is None or not all(map(retagged.ids.isdisjoint, (self.unlearnt, self.ranking.items))):
            return False
        unmoved = retagged.arrivals.unmoved(self.reach) if self.reach and retagged.arrivals else None
        if unmoved is not None:
            self.ranking, self.cut = self.ranking.first(unmoved), True
        self.overlay_revision = catalogue.overlay_revision
        return True

    def size(self) -> int:
        """In bytes, roughly."""
        items = len(self.ranking.items) + len(self.unlearnt)
        return _BYTES_PER_ENTRY + _BYTES_PER_ITEM * items + len(self.reach)

    def encode(self) -> bytes:
        fields = self.model, tuple(self.ranking), self.more, self.overlay_revision, self.unlearnt, self.cut
        content = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE) + self.reach
        return _checksum(content) + content


def decode(value: object) -> Entry | None:
    """None for anything but an encoded entry."""
    if not isinstance(value, bytes) or len(value) <= 4 or value[:4] != _checksum(value[4:]):
        return None
    text, _, reach = value[4:].partition(b"\n")
    model, ranking, more, overlay_revision, unlearnt, cut = orjson.loads(text)
    return Entry(model, Ranking(*ranking), more, overlay_revision, unlearnt, reach, cut)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
