"""Items' titles, read from the store when they are first shown."""

from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice

from imcat.index.facts import Facts
from imcat.index.model import Predictor

_BYTES = 16 << 20
_BYTES_FOR_EACH = 150
_AT_ONCE = 500


class Titles:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._size = facts, 0
        self._known: dict[str, str | None] = {}

    def of(self, ids: Sequence[str]) -> list[str | None]:
        if self._size > _BYTES:
            self.forget(list(islice(self._known, len(self._known) // 4 + 1)))
        if missing := dict.fromkeys(filterfalse(self._known.__contains__, ids)):
            missing.update(self._facts.reader.titles(list(missing)))
            self._known |= missing
            self._size += sum(map(_size, missing, missing.values()))
        return list(map(self._known.__getitem__, ids))

    def preload(self, model: Predictor) -> None:
        """Those of the most popular items, to half the limit."""
        for start in range(0, len(model.items), _AT_ONCE):
            if self._size < _BYTES // 2:
                self.of(model.items.at(model.by_popularity[start : start + _AT_ONCE]))

    def forget(self, ids: Iterable[str]) -> None:
        self._size -= sum(_size(id_, self._known.pop(id_)) for id_ in ids if id_ in self._known)


def _size(id_: str, title: str | None) -> int:
    return _BYTES_FOR_EACH + len(id_) + len(title or "")
