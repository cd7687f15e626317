"""Tag clusters of bounded size: where end-to-end clustering starts, and its hard allocation."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, row_lengths, scaled_rows, unit_vectors

# Left alone, clustering often puts most tags in one cluster, which then explains nothing.
_MAX_OVER_EVEN_SHARE = 2
# At 0.5 every tag would count alike, and a long tail of rare ones would take over the features.
_EVENING = 0.35
_FEATURES = 32
_POWER_ITERATIONS = 4
_RESTARTS = 8
_ITERATIONS = 12
# Earlier clusters give way to new ones only if those are this much tighter.
_LOYALTY = 1.05


def allocate(affinity: Floats, masses: Floats) -> Ints:
    """(T, K) -> (T,). Each tag's best cluster that has room, which goes to the heaviest tags first.

    With K tags or more, no cluster is empty.
    """
    tags, clusters = affinity.shape
    room = np.full(clusters, math.ceil(_MAX_OVER_EVEN_SHARE * tags / clusters) if tags > clusters else 1)
    membership = np.full(tags, -1)
    founders, founded = linear_sum_assignment(affinity, maximize=True)
    membership[founders] = founded
    room[founded] -= 1
    while len(waiting := np.flatnonzero(membership < 0)):
        wanted = np.where(room > 0, affinity[waiting], -np.inf).argmax(axis=1)
        for cluster in np.unique(wanted):
            suitors = waiting[wanted == cluster]
            admitted = suitors[
                np.argsort(-masses[suitors] * affinity[suitors, cluster], kind="stable")[: room[cluster]]
            ]
            membership[admitted] = cluster
            room[cluster] -= len(admitted)
    return membership


def tag_features(likes: csr_array, item_tags: csr_array, rng: np.random.Generator) -> Floats:
    """(T, 32 or fewer). Unit vectors from the SVD of which items carry each tag and which users like them.

    The users x tags matrix would be nearly dense, so it is applied as its two sparse factors.
    """
    users = scaled_rows(likes, row_lengths(likes).clip(min=1) ** -0.5)
    # A random sketch gives the length of each tag's column over users without forming it.
    sketch = item_tags.T @ (users.T @ rng.standard_normal((users.shape[0], 2 * _FEATURES), np.float32))
    scale = (item_tags.power(2).sum(axis=0) + np.square(sketch).mean(axis=1))[:, None] ** -_EVENING

    def cooccurrence(basis: Floats) -> Floats:
        items = item_tags @ (scale * basis)
        return np.asarray(scale * (item_tags.T @ (items + users.T @ (users @ items))))

    basis = rng.standard_normal((item_tags.shape[1], 2 * _FEATURES), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(cooccurrence(basis))[0]
    values, rotation = np.linalg.eigh(basis.T @ cooccurrence(basis))
    return unit_vectors((basis @ rotation * np.sqrt(values.clip(min=0)))[:, -_FEATURES:])


def spherical_k_means(
    features: Floats, masses: Floats, clusters: int, rng: np.random.Generator, earlier: Ints | None = None
) -> Ints:
    """(T, f) unit vectors with their (T,) masses -> (T,). The tightest of several k-means++ runs.

    A run from the `earlier` clusters (T,), where -1 is none, is preferred. The numbers follow those.
    """
    weighted = features * masses[:, None]

    def seeded() -> Floats:
        centres, gaps = features[:0], np.ones(len(features))
        for _ in range(clusters):
            odds = masses * gaps + 1e-12
            centres = np.vstack([centres, features[rng.choice(len(features), p=odds / odds.sum())]])
            gaps = np.square(1 - (features @ centres.T).max(axis=1), dtype=np.float64)
        return centres

    def run(centres: Floats) -> tuple[float, Ints]:
        for _ in range(_ITERATIONS):
            membership = allocate(features @ centres.T, masses)
            centres = unit_vectors(np.eye(clusters)[membership].T @ weighted)
        return float((weighted * centres[membership]).sum()), membership

    tightness, best = max((run(seeded()) for _ in range(_RESTARTS)), key=lambda result: result[0])
    if earlier is None:
        return best
    was_in = (earlier[:, None] == np.arange(clusters)).astype(np.float64)
    if _LOYALTY * (kept := run(unit_vectors(was_in.T @ weighted)))[0] >= tightness:
        best = kept[1]
    shared = (np.eye(clusters)[best] * masses[:, None]).T @ was_in
    return np.asarray(linear_sum_assignment(shared, maximize=True)[1][best])
