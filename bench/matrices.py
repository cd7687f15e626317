"""A split as plain matrices, and the protocol on them, for other libraries. None of this is imcat's code."""

import csv
import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

CUTOFF = 20
_USERS_AT_ONCE = 1000

Scorer = Callable[[np.ndarray], np.ndarray]
"""Users' rows to their scores for every item."""


def read_pairs(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


@dataclass(frozen=True)
class Matrices:
    users: list[str]
    items: list[str]
    train: csr_matrix
    valid: csr_matrix
    test: csr_matrix
    tags: csr_matrix

    @classmethod
    def read(cls, folder: Path) -> "Matrices":
        parts = [read_pairs(folder / f"{name}.csv.gz") for name in ("train", "valid", "test")]
        tagged = read_pairs(folder / "tags.csv.gz") if (folder / "tags.csv.gz").exists() else []
        users = sorted({user for part in parts for user, _ in part})
        items = sorted({item for part in parts for _, item in part} | {item for item, _ in tagged})
        tags = _matrix(tagged, items, sorted({tag for _, tag in tagged}))
        return cls(users, items, *(_matrix(part, users, items) for part in parts), tags)


def _matrix(pairs: list[list[str]], rows: list[str], columns: list[str]) -> csr_matrix:
    numbers = [{id_: number for number, id_ in enumerate(ids)} for ids in (rows, columns)]
    places = tuple(np.array([numbers[side][pair[side]] for pair in pairs], np.int32) for side in (0, 1))
    return csr_matrix((np.ones(len(pairs), np.float32), places), shape=(len(rows), len(columns))).sign()


def recall(score: Scorer, seen: csr_matrix, targets: csr_matrix, among: np.ndarray | None = None) -> float:
    """Mean Recall@20 over the users who have targets. `among` marks the only items to rank."""
    users, recalls = np.flatnonzero(targets.getnnz(axis=1)), []
    for start in range(0, len(users), _USERS_AT_ONCE):
        batch = users[start : start + _USERS_AT_ONCE]
        scores = np.array(score(batch), np.float32)
        scores[seen[batch].nonzero()] = -np.inf
        if among is not None:
            scores[:, ~among] = -np.inf
        top = np.argpartition(-scores, CUTOFF, axis=1)[:, :CUTOFF]
        wanted = targets[batch].toarray()
        recalls.append(np.take_along_axis(wanted, top, axis=1).sum(axis=1) / wanted.sum(axis=1))
    return float(np.concatenate(recalls).mean())
