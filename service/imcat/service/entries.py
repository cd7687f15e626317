"""A cached ranking, with what it takes to tell whether it outlives a change to the catalogue."""

import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import orjson

from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, from_head
from imcat.index.ranking import Picks

_TYPES = (np.int32, np.float32, np.int16)
_BYTES_PER_ITEM, _BYTES_PER_ID, _BYTES_PER_ENTRY = 10, 70, 1000


@dataclass(slots=True)
class Entry:
    model: str
    """Its digest. That is not in the key, so that a new model's entries replace the old ones."""
    overlay_revision: int
    """An overlay's items are numbered as they were then."""
    more: bool
    unlearnt: list[str]
    """The items of the history that count by their tags, or would if they had any."""
    added: list[str]
    """The ranking's items that are in the overlay."""
    cut: bool
    """Whether it has been shortened to the part that no newer item can enter."""
    picks: Picks
    reach: bytes
    """Empty if no new item can join the ranking."""
    identity: object = field(default_factory=object)
    """To know it by, without keeping it alive."""

    @classmethod
    def of(cls, catalogue: Catalogue, picks: Picks, more: bool, unlearnt: list[str], reach: bytes) -> Self:
        stock = catalogue.stock
        added = stock.ids(picks.items[picks.items >= stock.learnt]) if stock.added else []
        # Copies, which do not keep the whole batch's arrays alive.
        picks = Picks(picks.source, *map(np.array, picks[1:], _TYPES, strict=True))
        return cls(
            catalogue.model.digest, catalogue.overlay_revision, more, unlearnt, added, False, picks, reach
        )

    def serves(self, catalogue: Catalogue, listing: Listing) -> bool:
        """Whether ranking again could give that listing no other page."""
        return self.holds(catalogue) and (
            not self.cut or from_head(catalogue, listing, self.picks) is not None
        )

    def holds(self, catalogue: Catalogue) -> bool:
        """Only new tags can move a score, and only if the user has met that item or may be shown it."""
        if self.model != catalogue.model.digest:
            return False
        if self.overlay_revision == catalogue.overlay_revision:
            return True
        retagged, picks = catalogue.retagged_since(self.overlay_revision), self.picks
        if retagged is None or not (
            retagged.ids.isdisjoint(self.unlearnt) and retagged.ids.isdisjoint(self.added)
        ):
            return False
        if retagged.learnt and not retagged.learnt.isdisjoint(picks.items.tolist()):
            return False
        if self.added:
            items = picks.items.copy()
            late = np.flatnonzero(items >= catalogue.stock.learnt)
            items[late] = catalogue.stock.added_places(self.added[: len(late)])
            self.picks = picks._replace(items=items)
        if (
            self.reach
            and retagged.arrivals
            and (unmoved := retagged.arrivals.unmoved(self.reach)) is not None
        ):
            self.picks, self.cut = self.picks.at(slice(unmoved)), True
        self.overlay_revision = catalogue.overlay_revision
        return True

    def size(self) -> int:
        """In bytes, roughly."""
        ids = len(self.added) + len(self.unlearnt)
        return (
            _BYTES_PER_ENTRY + _BYTES_PER_ITEM * len(self.picks.items) + _BYTES_PER_ID * ids + len(self.reach)
        )

    def encode(self) -> bytes:
        source, *arrays = self.picks
        fields = self.model, self.overlay_revision, self.more, self.unlearnt, self.added, self.cut
        text = orjson.dumps((*fields, source, len(self.picks.items)), option=orjson.OPT_APPEND_NEWLINE)
        content = b"".join([text, *arrays, self.reach])
        return _checksum(content) + content


def decode(value: object) -> Entry | None:
    """None for anything but an encoded entry."""
    if not isinstance(value, bytes) or len(value) <= 4 or value[:4] != _checksum(value[4:]):
        return None
    text, _, rest = value[4:].partition(b"\n")
    model, revision, more, unlearnt, added, cut, source, count = orjson.loads(text)
    packed, reach = rest[: _BYTES_PER_ITEM * count], rest[_BYTES_PER_ITEM * count :]
    items, scores, intents = (
        np.frombuffer(packed, kind, count, 4 * n * count) for n, kind in enumerate(_TYPES)
    )
    return Entry(model, revision, more, unlearnt, added, cut, Picks(source, items, scores, intents), reach)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
