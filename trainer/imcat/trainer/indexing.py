"""Choosing how a model searches, by what that loses beside looking at every item."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import row_lengths, unit_vectors
from imcat.index.manifest import Search
from imcat.index.model import Predictor
from imcat.index.search import LARGE, Indexes
from imcat.trainer.dataset import Dataset, sessions
from imcat.trainer.fitting import Progress, Reporter, Tables
from imcat.trainer.judging import top_lists

_QUERIES = 256
_USERS = 128
_BREADTHS = (1, 2, 4, 8)
# Above the 0.97 that is promised, since it is measured on few users.
_RECALL = 0.98


def indexes_for(data: Dataset, tables: Tables, seed: int) -> Indexes:
    """A published model is searched exhaustively for as long as that is bearable, as its paper's was."""
    embeddings = tables.embeddings
    if tables.backbone and len(data.items) <= LARGE:
        return Indexes.build(embeddings)
    likes = _some_users(data, _QUERIES, seed).multiply(embeddings.history_weights).tocsr()
    users = unit_vectors(likes @ embeddings.vectors.reshape(len(data.items), -1))
    users = users @ tables.backbone.mapping if tables.backbone else users
    return Indexes.build(embeddings, users.reshape(len(users), *embeddings.average.shape))


def exhaustive(model: Predictor) -> Predictor:
    """The same model, looking at every item. It has no lists for one intent."""
    return replace(model, indexes=Indexes.build(model.embeddings, slices=False), breadth=0)


def widened(model: Predictor, data: Dataset, seed: int, report: Reporter) -> tuple[Predictor, Search]:
    """With the least breadth that lists nearly all of the exact top 20s, or else looking at every item."""
    if model.indexes.is_exhaustive and not model.breadth:
        return model, Search(index=model.indexes.kind)
    report(Progress("Checking the search", 0, 1))
    histories = sessions(_some_users(data, _USERS, seed + 1), model.items)
    exact = top_lists(exhaustive(model), histories)
    for breadth in (*(_BREADTHS if model.breadth else ()), 0):
        pairs = zip(exact, top_lists(model := replace(model, breadth=breadth), histories), strict=True)
        recall = sum(len({*wanted} & {*found}) for wanted, found in pairs) / max(sum(map(len, exact)), 1)
        if recall >= _RECALL:
            return model, Search(index=model.indexes.kind, recall=round(recall, 4))
    model = replace(model, indexes=Indexes.build(model.embeddings))
    return model, Search(index=model.indexes.kind)


def _some_users(data: Dataset, count: int, seed: int) -> csr_array:
    return data.likes[
        np.random.default_rng(seed).permutation(np.flatnonzero(row_lengths(data.likes)))[:count]
    ]
