"""Test Recall@20 of other libraries, each with the settings that do best on valid."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from lightfm import LightFM
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from bench.harness import arguments, print_header, print_row
from bench.matrices import Matrices, Scorer, recall

_LIGHTFM_EPOCHS = 60
_LIGHTFM_STRIDE = 5
_LIGHTFM_PATIENCE = 2
_MAX_DENSE_ITEMS = 20_000

Likes = sparse.csr_matrix


def _unit_tf_idf(tags: sparse.csr_matrix) -> sparse.csr_matrix:
    weighted = tags @ sparse.diags(np.log(tags.shape[0] / (1 + tags.getnnz(axis=0))).astype(np.float32))
    return sparse.diags(1 / sparse.linalg.norm(weighted, axis=1).clip(min=1e-9)) @ weighted


def popularity(likes: Likes, _tags: sparse.csr_matrix) -> Iterator[Scorer]:
    counts = likes.getnnz(axis=0)
    yield lambda users: np.tile(counts, (len(users), 1))


def als(likes: Likes, _tags: sparse.csr_matrix, factors: int, ridge: float, alpha: float) -> Iterator[Scorer]:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, ridge, alpha, random_state=0)
        model.fit(likes, show_progress=False)
    yield lambda users: model.user_factors[users] @ model.item_factors.T


def bm25(likes: Likes, _tags: sparse.csr_matrix, neighbours: int, k1: float, b: float) -> Iterator[Scorer]:
    model = BM25Recommender(neighbours, k1, b)
    model.fit(likes, show_progress=False)
    yield lambda users: (likes[users] @ model.similarity).toarray()


def lightfm(
    likes: Likes,
    tags: sparse.csr_matrix,
    components: int,
    own_vectors: bool,
    tag_weight: float,
    rate: float,
    stride: int = _LIGHTFM_STRIDE,
    threads: int = 1,
) -> Iterator[Scorer]:
    """WARP, after every `stride` epochs."""
    features = [sparse.eye(likes.shape[1])] * own_vectors + [tag_weight * _unit_tf_idf(tags)]
    items = sparse.hstack(features, "csr", np.float32)
    model = LightFM(components, loss="warp", learning_rate=rate, random_state=0)
    for _ in range(_LIGHTFM_EPOCHS // stride):
        model.fit_partial(likes, item_features=items, epochs=stride, num_threads=threads)
        biases, vectors = model.get_item_representations(items)
        tastes = model.user_embeddings.copy()
        yield lambda users, u=tastes, v=vectors, b=biases: u[users] @ v.T + b


def ease(
    likes: Likes, tags: sparse.csr_matrix, ridge: float, tag_share: float, idf: bool
) -> Iterator[Scorer]:
    """Steck's dense model, with the tags as further users. Their weight is `tag_share` of the ridge."""
    features = _unit_tf_idf(tags) if idf else tags / np.sqrt(tags.nnz / tags.shape[0])
    rows = sparse.vstack([likes, np.sqrt(tag_share * ridge) * features.T], "csr", np.float32)
    gram = (rows.T @ rows).toarray()
    gram[np.diag_indices_from(gram)] += ridge
    weights = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    weights = np.ascontiguousarray(weights)
    yield lambda users: likes[users] @ weights


class Peer(NamedTuple):
    fit: Callable[..., Iterator[Scorer]]
    grid: dict[str, list]
    """Each setting's values in order. The search starts in the middle."""


PEERS = {
    "Popularity": Peer(popularity, {}),
    "implicit ALS": Peer(
        als, {"ridge": [0.1, 1, 10, 30, 100], "alpha": [1, 3, 10, 30, 100], "factors": [32, 64, 128, 256]}
    ),
    "implicit BM25": Peer(
        bm25, {"neighbours": [20, 50, 200, 500, 2000], "k1": [0.3, 1.2, 5, 100], "b": [0, 0.25, 0.5, 0.75, 1]}
    ),
    "LightFM": Peer(
        lightfm,
        {"own_vectors": [True], "tag_weight": [0.1, 0.3, 1], "rate": [0.02, 0.05], "components": [64, 128]},
    ),
    "EASE with tags": Peer(
        ease,
        {
            "ridge": [10, 30, 100, 300, 1000],
            "tag_share": [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3],
            "idf": [False, True],
        },
    ),
}


def tuned(peer: Peer, likes: Likes, tags: sparse.csr_matrix, judge: Callable[[Scorer], float]) -> Scorer:
    """Step each setting along its grid for as long as `judge` improves, until no step does."""
    best, best_score, tried = None, -1.0, set()

    def improves(places: dict[str, int]) -> bool:
        nonlocal best, best_score
        if tuple(places.values()) in tried or any(not 0 <= n < len(peer.grid[k]) for k, n in places.items()):
            return False
        tried.add(tuple(places.values()))
        before, scores = best_score, []
        for scorer in peer.fit(likes, tags, **{key: peer.grid[key][n] for key, n in places.items()}):
            scores.append(judge(scorer))
            if scores[-1] > best_score:
                best, best_score = scorer, scores[-1]
            if len(scores) - np.argmax(scores) > _LIGHTFM_PATIENCE:
                break
        return best_score > before

    places = {key: len(values) // 2 for key, values in peer.grid.items()}
    moved = improves(places)
    while moved:
        moved = False
        for key in places:
            for step in (1, -1):
                while improves(places | {key: places[key] + step}):
                    places[key] += step
                    moved = True
    return best


def main() -> None:
    parser = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    print_header("Split", *options.peers)
    for name in options.splits:
        data = Matrices.read(options.data / "splits" / name)
        cells = []
        for peer in map(PEERS.get, options.peers):
            if peer.fit is ease and len(data.items) > _MAX_DENSE_ITEMS:
                cells.append("too large")
                continue
            best = tuned(peer, data.train, data.tags, lambda score, d=data: recall(score, d.train, d.valid))
            cells.append(f"{100 * recall(best, data.train + data.valid, data.test):.2f}")
        print_row(name, *cells)


if __name__ == "__main__":
    main()
