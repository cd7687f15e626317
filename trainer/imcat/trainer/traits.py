"""What the fitted tables show about each item, for the ranker to judge the evidence for it by."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from imcat.index.arrays import Embeddings, Floats, entries, row_lengths, unit_vectors
from imcat.index.ranker import TRAITS
from imcat.trainer.fitting import Tables

_USERS_AT_ONCE = 512
_EXPOSED_USERS = 8000
_MAX_SCORES = 1 << 21
_FEWEST_AT_ONCE = 32


def item_traits(likes: csr_array, tables: Tables, temperature: float) -> Floats:
    """(I, 7), in the order of `TRAITS`. likes (U, I) are those that the tables were fitted on."""
    embeddings, neighbours, tag_ridge, _ = tables
    count, width = neighbours.items.shape
    targets, votes = neighbours.items.ravel(), np.maximum(neighbours.weights, 0)
    strongest = np.zeros(count, np.float32)
    np.maximum.at(strongest, targets, votes.ravel())
    table = csr_array((neighbours.weights.ravel(), targets, width * np.arange(count + 1)), (count, count))
    cohesion, support = _of_likes(likes, embeddings, table)

    def among_likers(values: Floats) -> Floats:
        """As if each item had one more like, an average one."""
        return np.asarray(
            (np.bincount(likes.indices, values, count) + values.mean()) / (embeddings.likes + 1)
        )

    traits = {
        "activity": among_likers(np.log(row_lengths(likes).repeat(row_lengths(likes)))),
        "cohesion": among_likers(cohesion),
        "support": among_likers(np.log(0.01 + support.clip(min=0))),
        "exposure": np.log(0.01 + _exposure(likes, embeddings, temperature)),
        "inflow": np.log(0.001 + np.bincount(targets, (votes * embeddings.likes[:, None]).ravel(), count)),
        "strongest link": np.log(0.001 + strongest),
        "tag rarity": np.log(tag_ridge.gains),
    }
    return np.stack([traits[name] for name in TRAITS], axis=1).astype(np.float32)


def _of_likes(likes: csr_array, embeddings: Embeddings, table: csr_array) -> tuple[Floats, Floats]:
    """For each like, its cosine with the same user's other likes, and their votes for it."""
    vectors = embeddings.vectors.reshape(likes.shape[1], -1)
    weighted = vectors * embeddings.history_weights[:, None]
    cosines, votes = [], []
    for start in range(0, likes.shape[0], _USERS_AT_ONCE):
        batch = likes[start : start + _USERS_AT_ONCE]
        users, _ = entries(batch, np.arange(batch.shape[0]))
        others = (batch @ weighted)[users] - weighted[batch.indices]
        lengths = np.linalg.norm(others, axis=1).clip(min=1e-3)
        cosines.append(np.einsum("hd,hd->h", others, vectors[batch.indices]) / lengths)
        tallies = (batch @ table) * batch
        votes.append(tallies[users, batch.indices] if batch.nnz else np.zeros(0))
    return np.concatenate(cosines), np.concatenate(votes)


def _exposure(likes: csr_array, embeddings: Embeddings, temperature: float) -> Floats:
    """(I,). The likes that the intents alone would bring each item. A hub gets more than it earns."""
    vectors = embeddings.vectors.reshape(likes.shape[1], -1)
    weighted = vectors * embeddings.history_weights[:, None]
    sample = likes[:: -(-likes.shape[0] // _EXPOSED_USERS)]
    exposure, size = np.zeros(len(vectors)), max(_FEWEST_AT_ONCE, _MAX_SCORES // len(vectors))
    for start in range(0, sample.shape[0], size):
        batch = sample[start : start + size]
        users = unit_vectors(batch @ weighted)
        logits = (users @ vectors.T + embeddings.priors) / temperature
        logits[batch.nonzero()] = -1e9
        exposure += row_lengths(batch).astype(np.float32) @ softmax(logits, axis=1)
    return exposure * (likes.nnz / max(sample.nnz, 1))
