"""From a trained backbone to what is served: item vectors for FAISS, and a way to fold users in."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imcat.index.arrays import Embeddings, Floats, Ints, row_lengths, unit_vectors
from imcat.index.backbone import Backbone
from imcat.trainer.backbones.bprmf import BPRMF
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset, tf_idf
from imcat.trainer.exporting import to_onnx
from imcat.trainer.paper_objective import PaperObjective

_DISTILLED_USERS = 512
_RIDGE = 0.01


@torch.no_grad()
def serve(
    objective: PaperObjective, data: Dataset, config: TrainConfig
) -> tuple[Embeddings, Backbone, Floats]:
    """Also the trained users, (U, d)."""
    backbone, scorer = objective.backbone, objective.backbone.served()
    users, items = backbone.vectors()
    priors = items.new_zeros(len(items))
    if scorer:
        items, priors = nearest_product(backbone, users, items, np.flatnonzero(row_lengths(data.likes)))
    padding = (0, -config.dimensions % config.intents)
    trained, vectors = (functional.pad(part, padding).cpu().numpy() for part in (users, items))
    average, mapping = fold(trained, vectors, data)

    likes = data.likes.sum(axis=0).astype(np.int64)
    clusters = (
        objective.imcat.membership.cpu().numpy() if objective.imcat else np.zeros(len(data.tags), np.int64)
    )
    embeddings = Embeddings(
        vectors=vectors.reshape(len(vectors), config.intents, -1),
        history_weights=data.history_weights.astype(np.float32),
        priors=priors.cpu().numpy() + vectors @ average,
        likes=likes,
        tag_vectors=np.empty(0),
        tag_intents=clusters,
        item_tags=tf_idf(data.item_tags),
        lengths=np.ones(len(vectors), np.float32),
    )
    # Not every backbone has vectors for tags, and none has them within a slice.
    centres = embeddings.tag_centres.reshape(len(clusters), *embeddings.vectors.shape[1:])
    served = Backbone(
        average=average,
        mapping=mapping,
        typical_length=float(np.linalg.norm(vectors[likes > 0], axis=1).mean()),
        clusters_tags=config.imcat,
        own_intents=config.backbone == "multi-iaigcn",
        onnx=to_onnx(scorer, len(average)) if scorer else b"",
        candidates=config.candidates,
    )
    tag_vectors = centres[np.arange(len(clusters)), clusters].astype(np.float32)
    return replace(embeddings, tag_vectors=tag_vectors), served, trained


def nearest_product(backbone: BPRMF, users: Tensor, items: Tensor, rows: Ints) -> tuple[Tensor, Tensor]:
    """Vectors (I, d) and priors (I,), by regressing a pairwise scorer's scores on some users of `rows`."""
    chosen = torch.from_numpy(rows[:: -(-len(rows) // _DISTILLED_USERS)]).to(users.device)
    solver = torch.from_numpy(_regression(users[chosen].cpu().numpy())).to(users.device)
    solved = sum(
        part @ backbone.sweep(users, items, some)
        for part, some in zip(torch.split(solver, 64, 1), torch.split(chosen, 64), strict=True)
    )
    assert isinstance(solved, Tensor)
    return solved[:-1].T, solved[-1]


def fold(users: Floats, items: Floats, data: Dataset) -> tuple[Floats, Floats]:
    """`average` and `mapping`, by regressing the trained users (U, d) on the directions of their likes."""
    active = np.flatnonzero(row_lengths(data.likes))
    directions = unit_vectors(data.strengths[active] @ (items * data.history_weights[:, None]))
    solved = _regression(directions) @ users[active]
    return solved[-1], solved[:-1]


def _regression(inputs: Floats) -> Floats:
    """(N, d) -> (d + 1, N), which takes any targets to their ridge coefficients, and last their intercept."""
    mean = inputs.mean(axis=0, dtype=np.float64)
    centred = inputs - mean
    gram = centred.T @ centred
    ridge = _RIDGE * gram.diagonal().mean() + 1e-9
    slopes = np.linalg.solve(gram + ridge * np.eye(len(gram)), centred.T)
    return np.vstack([slopes, 1 / len(inputs) - mean @ slopes]).astype(np.float32)
