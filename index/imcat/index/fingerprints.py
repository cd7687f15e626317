"""Items' fingerprints, which a cursor holds, as numbers to compare."""

from collections.abc import Iterable

import numpy as np

from imcat.core.ids import FINGERPRINT_BYTES, fingerprint
from imcat.index.arrays import Ints

_WEIGHTS = 256 ** np.arange(FINGERPRINT_BYTES, dtype=np.int64)


def packed(numbers: Ints) -> bytes:
    return numbers.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :FINGERPRINT_BYTES].tobytes()


def unpacked(fingerprints: bytes) -> Ints:
    return np.asarray(np.frombuffer(fingerprints, np.uint8).reshape(-1, FINGERPRINT_BYTES) @ _WEIGHTS)


def fingerprint_numbers(ids: Iterable[str]) -> Ints:
    return unpacked(b"".join(map(fingerprint, ids)))
