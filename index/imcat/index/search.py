"""FAISS indexes: one over whole item vectors, and one over each intent's slice.

Each item's prior follows its vector, and each query ends in a 1, so that FAISS ranks as training did.
"""

import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np

from imcat.index.arrays import Embeddings, Flags, Floats, Ints
from imcat.index.selection import PairSet, best_places

NEAREST = 96
"""How many candidates a search gives. They are then scored in full."""
LARGE = 1 << 16
"""Above so many items, no request may look at them all."""

_SMALL = 1 << 12
_EXHAUSTIVE = "SQfp16"
_WANTED = 20
_RECALL = 0.99
_FEWEST_PROBES, _ENOUGH_PROBES = 8, 64
# For each item of the catalogue, in one search.
_NUMBERS_READ = 8
_ITEMS_FOR_A_CENTRE = 48
_DEPTH_STEP = 32
_DEEPEST_ON_GPU = 2048
# A GPU's searches are not safe across threads.
_ON_GPU = threading.Lock()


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


def _built(kind: str, rows: Floats) -> Any:
    index = faiss.index_factory(rows.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    index.train(_sample(rows, _SMALL))
    index.add(rows)
    return index


def _in_lists(kind: str, rows: Floats) -> Any:
    """Items join the list whose centre is nearest. FAISS would go by products, and misplace short vectors."""
    lists, width = int(2 * len(rows) ** 0.5), rows.shape[1]
    index: Any = faiss.index_factory(width, f"IVF{lists},{kind}", faiss.METRIC_INNER_PRODUCT)
    index.cp.spherical, index.quantizer.metric_type = False, faiss.METRIC_L2
    index.train(_sample(rows, _ITEMS_FOR_A_CENTRE * lists))
    index.add(rows)
    index.quantizer.metric_type = faiss.METRIC_INNER_PRODUCT
    return index


def _sample(rows: Floats, count: int) -> Floats:
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def _chosen(rows: Floats, queries: Floats) -> Any:
    """The quickest index whose candidates hold nearly all of the exact top 20, or equals of them."""
    if len(rows) <= _SMALL or not len(queries):
        return _built(_EXHAUSTIVE, rows)
    exact = np.concatenate([best_places(part @ rows.T, _WANTED) for part in np.array_split(queries, 8)])
    bars = np.einsum("qd,qd->q", rows[exact[:, -1]], queries)[:, None] - 1e-5

    def is_enough(index: Any) -> bool:
        found = index.search(queries, NEAREST)[1]
        good = (np.einsum("qnd,qd->qn", rows[found], queries) >= bars) & (found >= 0)
        return bool(good.sum(axis=1).clip(max=_WANTED).mean() >= _RECALL * _WANTED)

    # Fast-scan keeps four bits of each number.
    if len(rows) <= LARGE:
        index = _built(f"PQ{rows.shape[1]}x4fs", rows)
        return index if is_enough(index) else _built(_EXHAUSTIVE, rows)
    index = _in_lists(f"PQ{rows.shape[1]}x4fsr", rows)
    # Other sources name much of what is still missed, so any more is left to the model's breadth.
    most = min(max(_NUMBERS_READ * index.nlist // rows.shape[1], _ENOUGH_PROBES), index.nlist)
    index.nprobe = _FEWEST_PROBES
    while index.nprobe < most and not is_enough(index):
        index.nprobe = min(index.nprobe * 3 // 2, most)
    return index


class Indexes:
    def __init__(self, indexes: dict[int | None, Any], on_gpu: faiss.Index | None = None) -> None:
        self._indexes, self._on_gpu = indexes, on_gpu

    @classmethod
    def build(cls, embeddings: Embeddings, users: Floats | None = None, *, slices: bool = True) -> Self:
        """Exhaustive, unless there are (Q, K, c) typical users to check a quicker type by."""
        indexes = {}
        for intent in (None, *range(embeddings.intents * slices)):
            # Up to a large catalogue, an exhaustive search of one slice is quick enough.
            is_checked = intent is None or len(embeddings.vectors) > LARGE
            queries = _rows(users, intent, 1) if users is not None and is_checked else np.empty(0)
            indexes[intent] = _chosen(_rows(embeddings.vectors, intent, embeddings.priors), queries)
        return cls(indexes)

    @classmethod
    def read(cls, folder: Path, intents: int) -> Self:
        """Memory-mapped, so that workers share them."""
        flags = faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY
        return cls({k: faiss.read_index(_file(folder, k), flags) for k in (None, *range(intents))})

    @property
    def kind(self) -> str:
        """Of the index of whole vectors."""
        index = self._indexes[None]
        probes = f", {index.nprobe} of {index.nlist} lists" if hasattr(index, "nlist") else ""
        return f"{type(index).__name__}{probes}"

    @property
    def is_exhaustive(self) -> bool:
        return isinstance(self._indexes[None], faiss.IndexScalarQuantizer)

    def on_any_gpu(self, embeddings: Embeddings) -> "Indexes":
        """With whole vectors searched on a GPU, if faiss-gpu finds one."""
        if not faiss.get_num_gpus():
            return self
        flat = _built("Flat", _rows(embeddings.vectors, None, embeddings.priors))
        return Indexes(self._indexes, faiss.index_cpu_to_all_gpus(flat, ngpu=1))

    def write(self, folder: Path) -> None:
        for intent, index in self._indexes.items():
            # Python writes the file, so that a full disk is an OSError as it is elsewhere.
            faiss.serialize_index(index).tofile(_file(folder, intent))

    def best_unseen(
        self, users: Floats, seen: PairSet, seen_counts: Ints, count: int, intent: int | None, effort: int
    ) -> Ints:
        """(B, count or I). The best items for the (B, K, c) users, overall or by one slice.

        Items that are `seen` come last, and only if there are too few others.
        """
        index, queries = self._indexes[intent], _rows(users, intent, 1)
        # A user's depth must not depend on the batch, since it decides which of many tied items FAISS keeps.
        depths = np.minimum(((count + seen_counts) // _DEPTH_STEP + 1) * _DEPTH_STEP, index.ntotal)
        found = np.full((len(users), depths.max()), -1)
        for depth in set(depths.tolist()):
            rows = np.flatnonzero(depths == depth)
            gpu = self._on_gpu if intent is None and depth <= _DEEPEST_ON_GPU else None
            with _ON_GPU if gpu else nullcontext():
                found[rows, :depth] = (
                    gpu.search(queries[rows], depth)[1]
                    if gpu
                    else _search(index, queries[rows], depth, effort)
                )
        for row in np.flatnonzero(found[np.arange(len(users)), depths - 1] < 0):
            found[row, : depths[row]] = _search(index, queries[[row]], depths[row], np.inf)[0]
        order = np.argsort(seen.has(found).view(np.int8) + (found < 0) * np.int8(2), axis=1, kind="stable")
        return np.take_along_axis(found, order[:, :count], axis=1)

    def best_among(self, user: Floats, listed: Flags, share: float, count: int, intent: int | None) -> Ints:
        """At most `count` of the (I,) `listed` items, which are that `share` of those near the user."""
        bits = np.packbits(listed, bitorder="little")
        query, selector = (
            _rows(user[None], intent, 1),
            faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits)),
        )
        found = _search(self._indexes[intent], query, count, count / NEAREST / max(share, 1e-9), selector)
        return found[found >= 0]


def _search(index: Any, queries: Floats, count: int, effort: float, selector: Any = None) -> Ints:
    """Through `effort` times the usual lists, if the index has lists."""
    parameters: Any = faiss.SearchParameters()
    if hasattr(index, "nlist"):
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = int(min(index.nprobe * max(effort, 1), index.nlist))
    parameters.sel = selector
    return np.asarray(index.search(queries, int(count), params=parameters)[1])
