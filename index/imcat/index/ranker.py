"""How far to trust each source of evidence, for one user and item.

score = baseline + the sum over sources of gate x source. No gate is negative, so more evidence for an
item is never credited against it, and the baseline sees nothing of the user's taste.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from imcat.index.arrays import Floats

BLENDED = ("intents", "neighbours", "tags")
SOURCES = (*BLENDED, "strongest neighbours", "strongest tags")
PARENTS = np.array([0, 1, 2, 1, 2])
"""For each source, the blended one that it is or that it refines."""
COUNTS = ("popularity", "momentum", "tag count")
TRAITS = ("activity", "cohesion", "support", "exposure", "inflow", "strongest link", "tag rarity")
ITEM_FEATURES = COUNTS + TRAITS
AVERAGED = ("popularity", "activity", "cohesion")
"""The item features whose means over a user's likes describe the user."""
USER_FEATURES = ("history length", "focus", "own votes", *AVERAGED)
FEATURES = SOURCES + ITEM_FEATURES + USER_FEATURES

# The number whose softplus is 1, so that an output of 0 leaves a weight as it is.
_NEUTRAL = float(np.log(np.e - 1))
_LARGEST_POWER = 30
_SILENT = -30
# Held-out likes say little of new items, so their blend is fixed, in shares of the others' total weight.
_NEW_ITEM_SHARES = np.array([0.15, 0, 0.3, 0, 0.55], np.float32)

Purpose = Literal["untrained", "similar", "stated tags"]
# The first serves until there are held-out likes to learn from. The others are for lists that must follow
# what was asked: where fashion rules, learnt weights give the same best-sellers whatever that is.
_FIXED = {
    "untrained": ([2, 2, 0.5], [0.3, 0.3, 0]),
    "similar": ([2, 2, 1], [0.2, 0, 0]),
    "stated tags": ([1, 1, 2], [0.5, 0.25, 0]),
}


class Activations(NamedTuple):
    """Shapes follow those of the features, (..., F)."""

    inputs: Floats
    hidden: Floats
    factors: Floats
    """(..., S). What to multiply each source's constant weight by."""
    offset: Floats
    """(...). What to add to the baseline."""


@dataclass(frozen=True)
class Network:
    """One hidden layer of H units, from F features to a factor for each of S sources and an offset."""

    low: Floats
    high: Floats
    centre: Floats
    spread: Floats
    """Each (F,): features are clipped to the range seen in training, and standardised."""
    first: Floats
    """(F, H)."""
    first_bias: Floats
    second: Floats
    """(H, S + 1)."""
    second_bias: Floats
    direct: Floats
    """(F,). Straight from the features to the offset."""

    @classmethod
    def neutral(cls) -> Self:
        """The one that leaves the blend as it is, with only its own sources."""
        zeros, outputs = np.zeros(len(FEATURES), np.float32), len(SOURCES) + 1
        shapes = ((len(FEATURES), 0), (0,), (0, outputs), (outputs,))
        first, first_bias, second, second_bias = (np.zeros(shape, np.float32) for shape in shapes)
        second_bias[len(BLENDED) : len(SOURCES)] = _SILENT
        return cls(zeros, zeros, zeros, zeros + 1, first, first_bias, second, second_bias, zeros)

    def __call__(self, features: Floats) -> Activations:
        inputs = (np.minimum(np.maximum(features, self.low), self.high) - self.centre) / self.spread
        hidden = np.maximum(inputs @ self.first + self.first_bias, 0)
        outputs = hidden @ self.second + self.second_bias
        # Without AVX-512, NumPy's log1p is several times slower than its log.
        factors = np.log(1 + np.exp(np.minimum(outputs[..., :-1] + _NEUTRAL, _LARGEST_POWER)))
        return Activations(inputs, hidden, factors, outputs[..., -1] + inputs @ self.direct)


_NO_NETWORK = Network.neutral()


@dataclass(frozen=True)
class Ranker:
    """A *blend* with constant weights picks each user's pool of items, and the network reweighs those."""

    weights: Floats
    """(3,). The blend's, for its sources."""
    item_weights: Floats
    """(3,). The blend's baseline, from an item's `COUNTS`."""
    network: Network = _NO_NETWORK
    brief_network: Network = _NO_NETWORK
    brief_history: float = 0
    """Users with at most so many likes get `brief_network`. The log had few such, but a service has many."""

    @classmethod
    def fixed(cls, purpose: Purpose) -> Self:
        weights, item_weights = np.array(_FIXED[purpose], np.float32)
        return cls(weights, item_weights)

    @cached_property
    def blends(self) -> Floats:
        """(S, 2). Each source's weight in the blend: for most items, and for those that nobody has liked."""
        usual = np.pad(self.weights, (0, len(SOURCES) - len(BLENDED)))
        return np.stack([usual, self.weights.sum() * _NEW_ITEM_SHARES], axis=1)

    def reweigh(self, features: Floats, likes: Floats) -> tuple[Floats, Floats]:
        """features (B, P, F) of users with (B,) likes -> the gates (B, P, S), and the baselines' offsets."""
        _, _, factors, offset = self.network(features)
        if (brief := likes <= self.brief_history).any():
            _, _, factors[brief], offset[brief] = self.brief_network(features[brief])
        return self.gates(factors), offset

    def gates(self, factors: Floats) -> Floats:
        """(..., S). From the network's factors."""
        return factors * self.weights.take(PARENTS)


def features(sources: Floats, items: Floats, users: Floats) -> Floats:
    """Of (B, N) items: the sources, the items' own features, and the (B,) users' -> (B, N, F)."""
    described = np.empty((*sources.shape[:2], len(FEATURES)), np.float32)
    described[..., : len(SOURCES)] = np.arcsinh(2 * sources)
    described[..., len(SOURCES) : -len(USER_FEATURES)] = items
    described[..., -len(USER_FEATURES) :] = users[:, None]
    return described
