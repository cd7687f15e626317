"""Finding items by the fingerprints that a cursor holds."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from imcat.core.ids import FINGERPRINT_BYTES, fingerprint
from imcat.index.arrays import Ints

_WEIGHTS = 256 ** np.arange(FINGERPRINT_BYTES, dtype=np.int64)


def _numbers(fingerprints: bytes) -> Ints:
    return np.asarray(np.frombuffer(fingerprints, np.uint8).reshape(-1, FINGERPRINT_BYTES) @ _WEIGHTS)


class Fingerprints:
    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ids

    def places(self, fingerprints: bytes) -> Ints:
        """Of the ids that have any of them. Where two share one, both are found, so neither can repeat."""
        (known, places), wanted = self._sorted, _numbers(fingerprints)
        starts, ends = known.searchsorted(wanted, "left"), known.searchsorted(wanted, "right")
        found = starts < ends
        return places.take(np.concatenate([starts[found], ends[found] - 1]))

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        numbers = _numbers(b"".join(map(fingerprint, self._ids)))
        places = np.argsort(numbers)
        return numbers[places], places
