"""A flat map of each intent's leading tags. Tags lie together if the items that have them do."""

from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Floats, Ints, column_lengths, unit_vectors
from imcat.index.model import Model

_MOST_TAGS = 200
_NEIGHBOURS = 10
_STEPS = 300
# How much of a tag's pull is to its whole cluster, which keeps that in one piece.
_COHESION = 0.4
# A cluster's radius, as a share of the way to the nearest other.
_RADIUS = 0.4


class Spot(NamedTuple):
    tag: str
    intent: int
    items: int
    x: float
    y: float


def tag_map(model: Model) -> list[Spot]:
    """Each coordinate runs from 0 to 1."""
    each = max(_MOST_TAGS // len(model.intents), 1)
    tags = [tag for intent in model.intents for tag in intent.tags[:each]]
    if not tags:
        return []
    embeddings, numbers = model.embeddings, model.tag_vocabulary.places(tags)
    centres, intents = unit_vectors(embeddings.tag_centres[numbers]), embeddings.tag_intents[numbers]
    likeness, alike = centres @ centres.T - 2 * np.eye(len(tags)), intents[:, None] == intents
    near = likeness >= np.sort(likeness)[:, -_NEIGHBOURS:][:, :1]
    pulls = sum(
        share * links / links.sum(axis=1, keepdims=True)
        for share, links in ((1 - _COHESION, near), (_COHESION, alike))
    )
    points = _roomier(_laid_out(np.asarray(pulls)), intents)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9)
    counts = column_lengths(embeddings.item_tags)[numbers]
    return list(map(Spot, tags, intents.tolist(), counts.tolist(), *points.round(4).T.tolist()))


def _roomier(points: Floats, intents: Ints) -> Floats:
    """t-SNE packs a cluster too tightly to write names in. Each tag keeps its bearing from the middle."""
    clusters, roomier = [np.flatnonzero(intents == intent) for intent in np.unique(intents)], points.copy()
    middles = np.array([points[members].mean(axis=0) for members in clusters])
    for members, middle in zip(clusters, middles, strict=True) if len(clusters) > 1 else ():
        offsets, gap = points[members] - middle, np.sort(np.linalg.norm(middles - middle, axis=1))[1]
        ranks = np.linalg.norm(offsets, axis=1).argsort().argsort()
        roomier[members] = middle + unit_vectors(offsets) * _RADIUS * gap * np.sqrt(
            (ranks[:, None] + 0.5) / len(ranks)
        )
    return roomier


def _laid_out(pulls: Floats) -> Floats:
    """(N, N) -> (N, 2), by t-SNE's gradient (van der Maaten and Hinton, 2008)."""
    count = len(pulls)
    wanted = (pulls + pulls.T) / (2 * count)
    points, pace = np.random.default_rng(0).normal(0, 0.01, (count, 2)), np.zeros((count, 2))
    for step in range(_STEPS):
        squares = np.square(points).sum(axis=1)
        closeness = 1 / (1 + squares[:, None] + squares - 2 * points @ points.T)
        forces = ((4 if step < _STEPS // 3 else 1) * wanted - closeness / closeness.sum()) * closeness
        pace = 0.8 * pace - count / 4 * (forces.sum(axis=1, keepdims=True) * points - forces @ points)
        points = points + pace
    return points
