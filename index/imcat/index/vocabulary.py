"""An *id* is the user's text; a *number* is our row for it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from imcat.index.arrays import Ints


class Vocabulary:
    """Ids numbered from zero in the order given, each once.

    Every worker holds one of all the items, so it is arrays: a list and a dict take five times the memory.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(ids))
        self._texts = np.array(distinct, np.dtypes.StringDType())
        hashes = np.fromiter(map(hash, distinct), np.int64, len(distinct))
        order = hashes.argsort()
        # No hash is -1, so that ends the search for any that is not there.
        self._hashes, self._numbers = np.append(hashes[order], -1), np.append(order, -1).astype(np.int32)

    def __len__(self) -> int:
        return len(self._texts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Hashes mean nothing to another process."""
        return Vocabulary, (self._texts.tolist(),)

    @cached_property
    def ids(self) -> list[str]:
        """All of them, which serving never needs."""
        ids: list[str] = self._texts.tolist()
        return ids

    def at(self, numbers: Ints) -> list[str]:
        ids: list[str] = self._texts.take(numbers).tolist()
        return ids

    def number(self, id_: str) -> int | None:
        return next(iter(self.numbers([id_])), None)

    def places(self, ids: Iterable[str]) -> Ints:
        """A number for every one of `ids`: -1 if it is not known."""
        hashes = np.fromiter(map(hash, ids), np.int64)
        found = self._hashes[:-1].searchsorted(hashes)
        return np.where(self._hashes.take(found) == hashes, self._numbers.take(found), np.intp(-1))

    def numbers(self, ids: Iterable[str]) -> list[int]:
        """The numbers of those `ids` that are known, in order."""
        return [number for number in self.places(ids).tolist() if number >= 0]
