"""Fitting the ranker: a softmax over each user's pool, on their held-out likes.

This runs beside FAISS and so without torch. The forward pass is the one that serves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints, column_lengths
from imcat.index.bulk import scored
from imcat.index.model import Predictor
from imcat.index.ranker import BLENDED, COUNTS, FEATURES, ITEM_FEATURES, SOURCES, Network, Ranker
from imcat.index.scoring import Scorer
from imcat.index.stock import Stock
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import like_matrices
from imcat.trainer.splitting import Cases

_BATCH = 128
_RATE = 0.02
_FIRST_SCALE = 0.3
_LEAST_LIKED = 0.2
_FAIR_SHOWING = 0.5
# The constants are few, and need less holding back than the network's weights.
_CONSTANTS_SHRINKAGE = 0.5
# The finer features pay only on ample data, and mislead on little.
_FINE_SHRINKAGE = 4

_COUNTS, _ITEM_FEATURES = (slice(len(SOURCES), len(SOURCES + names)) for names in (COUNTS, ITEM_FEATURES))
_LEARNT = ("first", "first_bias", "second", "second_bias", "direct")


class Examples(NamedTuple):
    """U users' pools of P items."""

    sources: Floats
    """(U, P, S)."""
    features: Floats
    """(U, P, F)."""
    counted: Flags
    """(U, P)."""
    labels: Floats
    """(U, P). Each item's share of the strength of the user's held-out likes."""

    def take(self, users: Ints | slice) -> "Examples":
        return Examples(*(part[users] for part in self))  # type: ignore[arg-type]


def gather(model: Predictor, cases: Cases) -> Examples:
    wanted, _ = like_matrices(cases.wanted, model.items)
    on_show = _on_show(model.embeddings.likes, column_lengths(wanted))
    totals = wanted.sum(axis=1).clip(min=1e-9)
    batches, start = [], 0
    for orders in scored(Stock(model), cases.known):
        assert isinstance(orders.scorer, Scorer)
        pool, tastes = orders.scorer.pool, orders.tastes
        users = start + np.arange(tastes.count)
        start += tastes.count
        counted = pool.unseen & on_show[pool.items] & tastes.personal[:, None]
        strengths = wanted[users.repeat(pool.items.shape[1]), pool.items.ravel()].reshape(counted.shape)
        batches.append(
            Examples(pool.sources, pool.features, counted, counted * strengths / totals[users, None])
        )
    return Examples(*map(np.concatenate, zip(*batches, strict=True)))


def _on_show(likes: Ints, held_out: Ints) -> Flags:
    """(I,). The items to learn from.

    If those that nobody had liked got far fewer held-out likes than the least liked others, users cannot have
    been shown them. Learning from that would bury every new item.
    """
    liked = likes > 0
    if liked.all():
        return liked
    least_liked = liked & (likes <= np.quantile(likes[liked], _LEAST_LIKED))
    return np.asarray(liked | (held_out[~liked].mean() > _FAIR_SHOWING * held_out[least_liked].mean()))


def fit_blend(start: Ranker, examples: Examples, config: TrainConfig) -> Ranker:
    """The constant weights, which are for items that somebody has liked."""
    liked = examples.features[..., FEATURES.index("popularity")] > 0
    examples = examples._replace(counted=examples.counted & liked, labels=examples.labels * liked)
    blended = examples.sources * np.isin(SOURCES, BLENDED)
    network = _descend(start, examples._replace(sources=blended), _connections(0, _COUNTS), config)
    factors = network(network.centre).factors[: len(BLENDED)]
    slopes = (network.direct / network.spread)[_COUNTS]
    return Ranker(start.weights * factors, start.item_weights + slopes)


def fit_network(blend: Ranker, examples: Examples, config: TrainConfig) -> Network:
    return _descend(blend, examples, _connections(config.ranker_units, _ITEM_FEATURES), config)


def loss_and_gradients(ranker: Ranker, batch: Examples) -> tuple[float, dict[str, Floats]]:
    """The mean cross-entropy of the labels, and its gradient in each of the network's weights."""
    network = ranker.network
    inputs, hidden, factors, offset = network(batch.features)
    terms = ranker.gates(batch.sources)
    scores = np.einsum("ups,ups->up", terms, factors) + offset
    scores += batch.features[..., _COUNTS] @ ranker.item_weights
    scores = np.where(batch.counted, scores, -1e9)
    scores -= scores.max(axis=1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    labels = (batch.labels / batch.labels.sum()).astype(scores.dtype)
    by_score = (np.exp(scores) * labels.sum(axis=1, keepdims=True) - labels)[..., None]
    # A softplus's slope is 1 - exp(-softplus).
    by_output = np.concatenate([by_score * terms * (1 - np.exp(-factors)), by_score], axis=2)
    inputs, hidden, by_output = (part.reshape(scores.size, -1) for part in (inputs, hidden, by_output))
    by_hidden = (by_output @ network.second.T) * (hidden > 0)
    gradients = (
        *(inputs.T @ by_hidden, by_hidden.sum(axis=0)),
        *(hidden.T @ by_output, by_output.sum(axis=0), by_output[:, -1] @ inputs),
    )
    return -float((labels * scores).sum()), dict(zip(_LEARNT, gradients, strict=True))


def _descend(ranker: Ranker, examples: Examples, masks: dict[str, Flags], config: TrainConfig) -> Network:
    """Adam, with a penalty on weights that is the stronger the fewer likes there are to learn from."""
    rng, steps, shrinkage = np.random.default_rng(config.seed), config.ranker_steps, config.ranker_shrinkage
    users = np.flatnonzero(examples.labels.any(axis=1))
    if not len(users):
        return Network.neutral()
    evidence = examples.labels.sum() ** 2 / np.square(examples.labels).sum()
    seen = examples.features[examples.counted]
    low, high = seen.min(axis=0), seen.max(axis=0)
    weights = {name: np.zeros(mask.shape, np.float32) for name, mask in masks.items()}
    weights["first"] += masks["first"] * rng.normal(
        0, _FIRST_SCALE / len(FEATURES) ** 0.5, masks["first"].shape
    )
    spread = seen.std(axis=0, dtype=np.float64).clip(min=0.1).astype(np.float32)
    network = Network(low, high, seen.mean(axis=0, dtype=np.float64).astype(np.float32), spread, **weights)
    ranker = replace(ranker, network=network)
    fine = np.where(np.isin(FEATURES, (*SOURCES, *COUNTS, "history length")), 1, _FINE_SHRINKAGE)
    shares: list[Floats | float] = [fine[:, None], 0, 1, _CONSTANTS_SHRINKAGE, _CONSTANTS_SHRINKAGE * fine**2]
    penalties = dict(zip(_LEARNT, shares, strict=True))
    means, squares = ({name: np.zeros_like(value) for name, value in weights.items()} for _ in range(2))
    for step in range(1, steps + 1):
        # In a small log most users are drawn several times.
        drawn, times = np.unique(rng.choice(users, _BATCH), return_counts=True)
        batch = examples.take(drawn)
        _, gradients = loss_and_gradients(ranker, batch._replace(labels=batch.labels * times[:, None]))
        rate = _RATE * min(1, 2 * (1 - step / steps)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for name, value in weights.items():
            gradient = masks[name] * (gradients[name] + 2 * shrinkage * penalties[name] / evidence * value)
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient**2 - squares[name])
            value -= rate * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return network


def _connections(units: int, linear: slice) -> dict[str, Flags]:
    """Which weights exist. The offset's units, and its direct weights, do not see the sources."""
    for_gates = np.arange(units + units // 2) < units
    is_source = np.arange(len(FEATURES)) < len(SOURCES)
    is_gate = np.arange(len(SOURCES) + 1) < len(SOURCES)
    direct = np.zeros(len(FEATURES), np.bool_)
    direct[linear] = True
    masks = (
        for_gates | ~is_source[:, None],
        for_gates | True,
        for_gates[:, None] == is_gate,
        is_gate,
        direct,
    )
    return dict(zip(_LEARNT, masks, strict=True))
