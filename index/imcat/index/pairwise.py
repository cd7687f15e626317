"""Running a scorer that looks at a user and an item together, from its ONNX graph."""

from typing import NamedTuple

import numpy as np

from imcat.core.errors import ModelError
from imcat.index.arrays import Floats, Ints

NEEDS_EXTRA = "install imcat with its extra, as in pip install '.[onnx]'"
_CANDIDATES_AT_ONCE = 256


class Verdict(NamedTuple):
    """On P candidates, for one user with H items in their history."""

    scores: Floats
    """(P,)."""
    contributions: Floats
    """(P, K)."""
    terms: Floats
    """(H, K). The first candidate's contributions, as far as they can be traced to the history."""
    attention: Floats | None = None
    """(P, K), if intents are the user's own."""
    members: Floats | None = None
    """(H, K), 0 or 1, likewise: the intent of each like."""


class Pairwise:
    def __init__(self, graph: bytes) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise ModelError(f"this model's scorer needs onnxruntime: {NEEDS_EXTRA}") from None
        options = onnxruntime.SessionOptions()
        # Each worker has a core.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, user: Floats, parts: Floats, history: Ints, candidates: Ints) -> Verdict:
        """user (d,), of which `parts` (H, d) come from the history; history (H,), -1 unless a learnt like."""
        given = {"user": user, "parts": parts, "history": history.astype(np.int64)}
        found = []
        for start in range(0, len(candidates), _CANDIDATES_AT_ONCE):
            given["candidates"] = candidates[start : start + _CANDIDATES_AT_ONCE].astype(np.int64)
            outputs = self._session.run(None, {name: given[name] for name in self._inputs})
            found.append(dict(zip(self._outputs, outputs, strict=True)))
        by_candidate = {"scores", "contributions", "attention"} & found[0].keys()
        return Verdict(**found[0] | {name: np.concatenate([f[name] for f in found]) for name in by_candidate})
