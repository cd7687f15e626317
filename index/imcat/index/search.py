"""FAISS indexes: one over whole item vectors, and one over each intent's slice.

Each item's prior follows its vector, and each query ends in a 1, so that FAISS ranks by the full score.
"""

from pathlib import Path

import faiss
import numpy as np

from imcat.index.arrays import Floats, Ints, ModelArrays


def _file(folder: Path, intent: int | None) -> str:
    return str(folder / ("items.faiss" if intent is None else f"intent-{intent}.faiss"))


def _rows(vectors: Floats, intent: int | None, last: Floats | float) -> Floats:
    """(N, K, c) to the (N, d + 1) or (N, c + 1) that FAISS takes."""
    part = vectors.reshape(len(vectors), -1) if intent is None else vectors[:, intent]
    rows = np.empty((len(part), part.shape[1] + 1), np.float32)
    rows[:, :-1] = part
    rows[:, -1] = last
    return rows


def write_indexes(folder: Path, arrays: ModelArrays) -> None:
    for intent in (None, *range(arrays.intents)):
        rows = _rows(arrays.vectors, intent, arrays.priors)
        # Half precision halves the memory that a search scans. Candidates are then scored in full.
        index = faiss.index_factory(rows.shape[1], "SQfp16", faiss.METRIC_INNER_PRODUCT)
        index.add(rows)
        # Python writes the file, so that a full disk is an OSError as it is elsewhere.
        faiss.serialize_index(index).tofile(_file(folder, intent))


def search_on_one_thread() -> None:
    """Keep this thread's searches from fanning out over cores that other workers are using."""
    faiss.omp_set_num_threads(1)


class Indexes:
    """A folder's indexes, memory-mapped so that workers share them."""

    def __init__(self, folder: Path, intents: int) -> None:
        flags = faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY
        self._indexes = {
            intent: faiss.read_index(_file(folder, intent), flags) for intent in (None, *range(intents))
        }

    def best(self, users: Floats, count: int, intent: int | None) -> Ints:
        """(N, count or fewer). The best items for each of the (N, K, c) users, overall or by one slice."""
        index = self._indexes[intent]
        numbers: Ints = index.search(_rows(users, intent, 1), min(count, index.ntotal))[1]
        return numbers
