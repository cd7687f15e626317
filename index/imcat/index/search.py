"""FAISS indexes: one over whole item vectors, and one over each intent's slice.

Each item's prior follows its vector, and each query ends in a 1, so that FAISS ranks as training did.
"""

from pathlib import Path
from typing import Self

import faiss
import numpy as np

from imcat.index.arrays import Embeddings, Flags, Floats, Ints

_DEPTH_STEP = 32
_DEEPEST_ON_GPU = 2048


def _file(folder: Path, intent: int | None) -> str:
    return str(folder / ("items.faiss" if intent is None else f"intent-{intent}.faiss"))


def _rows(vectors: Floats, intent: int | None, last: Floats | float) -> Floats:
    """(N, K, c) to the (N, d + 1) or (N, c + 1) that FAISS takes."""
    part = vectors.reshape(len(vectors), -1) if intent is None else vectors[:, intent]
    rows = np.empty((len(part), part.shape[1] + 1), np.float32)
    rows[:, :-1] = part
    rows[:, -1] = last
    return rows


def search_on_one_thread() -> None:
    """Keep this thread's searches from fanning out over cores that other workers are using."""
    faiss.omp_set_num_threads(1)


class Indexes:
    def __init__(self, indexes: dict[int | None, faiss.Index], on_gpu: faiss.Index | None = None) -> None:
        self._indexes, self._on_gpu = indexes, on_gpu

    @classmethod
    def build(cls, embeddings: Embeddings) -> Self:
        indexes = {}
        for intent in (None, *range(embeddings.intents)):
            rows = _rows(embeddings.vectors, intent, embeddings.priors)
            # Half precision halves the memory that a search scans. Candidates are then scored in full.
            indexes[intent] = faiss.index_factory(rows.shape[1], "SQfp16", faiss.METRIC_INNER_PRODUCT)
            indexes[intent].add(rows)
        return cls(indexes)

    @classmethod
    def read(cls, folder: Path, intents: int) -> Self:
        """Memory-mapped, so that workers share them."""
        flags = faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY
        return cls({k: faiss.read_index(_file(folder, k), flags) for k in (None, *range(intents))})

    def on_any_gpu(self) -> "Indexes":
        """With whole vectors searched on a GPU, if faiss-gpu finds one. That is not safe across threads."""
        if not faiss.get_num_gpus():
            return self
        return Indexes(self._indexes, faiss.index_cpu_to_all_gpus(self._indexes[None], ngpu=1))

    def write(self, folder: Path) -> None:
        for intent, index in self._indexes.items():
            # Python writes the file, so that a full disk is an OSError as it is elsewhere.
            faiss.serialize_index(index).tofile(_file(folder, intent))

    def best_unseen(self, users: Floats, seen: Flags, count: int, intent: int | None) -> Ints:
        """(B, count or I). The best items for the (B, K, c) users, overall or by one slice.

        Items that are `seen` (B, I) come last, and only if there are too few others.
        """
        index, queries = self._indexes[intent], _rows(users, intent, 1)
        best = np.empty((len(users), min(count, index.ntotal)), np.intp)
        # A user's depth must not depend on the batch, since it decides which of many tied items FAISS keeps.
        steps = (count + np.array([np.count_nonzero(row) for row in seen])) // _DEPTH_STEP + 1
        for step in set(steps.tolist()):
            rows = np.flatnonzero(steps == step)
            depth = min(step * _DEPTH_STEP, index.ntotal)
            gpu = self._on_gpu if intent is None and depth <= _DEEPEST_ON_GPU else None
            found = (gpu or index).search(queries[rows], depth)[1]
            order = np.argsort(seen[rows[:, None], found], axis=1, kind="stable")[:, :count]
            best[rows] = found[np.arange(len(rows))[:, None], order]
        return best
