"""What Multi-IAIGCN (doi:10.1007/s40747-024-01366-7) does with trees, batched as padded tensors.

Users and items are nodes of one table. N roots have S children each, and are convolved for each of G guides.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from imcat.index.arrays import Floats, Ints, entries, row_lengths
from imcat.trainer.embeddings import unit

_ITERATIONS = 5
_GUIDANCE = 0.1
ABSENT = -1e4
"""A logit that a softmax ignores."""


class Children(NamedTuple):
    nodes: Tensor
    """(..., S)."""
    counts: Tensor
    """(..., S). How many neighbours each child stands for, which is 0 for padding."""


def sample_children(graph: csr_array, width: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """(N, nodes) -> the parts of `Children`: all of each row's neighbours, or `width` of them at random."""
    degrees = row_lengths(graph)
    width = int(np.clip(degrees.max(), 1, width))
    rows, places = entries(graph, np.arange(len(degrees)))
    shuffled, slots = graph.indices[np.argsort(rows + rng.random(len(rows)))], places - graph.indptr[rows]
    nodes, kept = np.zeros((len(degrees), width), np.int64), slots < width
    nodes[rows[kept], slots[kept]] = shuffled[kept]
    counts = (np.arange(width) < degrees[:, None]) * np.maximum(degrees / width, 1)[:, None]
    return nodes, counts.astype(np.float32)


def k_means(vectors: Tensor, counts: Tensor, clusters: int) -> Tensor:
    """Eq. 2. N histories of vectors (N, S, d) with `counts` (N, S) -> (N, K, S), 0 or 1, the largest first.

    Nothing is random, so that a history has the same intents whenever it is asked for. The first centre is
    the most typical item, and each next one the item least like those so far.
    """
    points, present = unit(vectors), (counts > 0).float()[:, None]
    slots, numbers = (torch.arange(size, device=vectors.device) for size in (points.shape[1], clusters))

    def best(merits: Tensor) -> Tensor:
        return (slots == (merits + ABSENT * (1 - present)).argmax(2, keepdim=True)).float() @ points

    centres = best(present @ points @ points.mT)
    for _ in range(clusters - 1):
        centres = torch.cat([centres, best(-(centres @ points.mT).amax(1, keepdim=True))], 1)
    for _ in range(_ITERATIONS):
        # The slight preference sends an item to the first of several equal centres, however they round.
        closeness = centres @ points.mT - 1e-5 * numbers[:, None]
        members = (numbers[:, None] == closeness.argmax(1, keepdim=True)) * present
        centres = unit(members @ points)
    order = (members.sum(2) - numbers / clusters).topk(clusters).indices
    return (order[..., None] == numbers).float() @ members


def child_weights(children: Tensor, guides: Tensor | None, present: Tensor, siblings: int) -> Tensor:
    """Eq. 4. children (N, S, d), guides (N, G, d), present (N, G, S) -> (N, G, S).

    Each run of so many `siblings` sums to 1, or to 0 if none is present. With no guides they weigh alike.
    """
    logits = ABSENT * (1 - present)
    if guides is not None:
        logits = logits + (children @ (_GUIDANCE * guides).mT).mT
    return torch.unflatten(logits, 2, (-1, siblings)).softmax(3).flatten(2) * present
