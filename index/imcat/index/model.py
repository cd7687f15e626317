"""A loaded model, and its arithmetic. Ranking and explanation both get every number from here.

user  = the sum of the liked items' vectors x their weights, scaled to length 1
score = user . item + prior
      = (user . average item + prior) + the sum over intents of user_k . (item_k - average item_k)
      = baseline + contributions
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from imcat.core.errors import InputError
from imcat.core.ids import Vocabulary
from imcat.index.arrays import Floats, Ints, ModelArrays
from imcat.index.labels import Intent
from imcat.index.manifest import Manifest
from imcat.index.search import Indexes

MAX_HISTORY = 2000


class Taste(NamedTuple):
    """A user as the model sees them."""

    items: Ints
    """(H,). The liked items that count."""
    weights: Floats
    """(H,). Each one's weight in `vector`."""
    vector: Floats
    """(K, c), of length 1; or 0 if nothing is known of the user's likes."""
    personal: bool


class Scores(NamedTuple):
    total: Floats
    """(N,)."""
    baseline: Floats
    """(N,). What the item would score if it were as popular as it is, and otherwise average."""
    contributions: Floats
    """(N, K)."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    manifest: Manifest
    items: Vocabulary
    tags: list[str]
    intents: list[Intent]
    arrays: ModelArrays
    indexes: Indexes

    @cached_property
    def digest(self) -> str:
        """Unlike the name, this differs between two services that trained in the same second."""
        return hashlib.blake2b(repr(self.manifest.checksums).encode(), digest_size=8).hexdigest()

    @cached_property
    def average_item(self) -> Floats:
        """(K, c)."""
        return np.asarray(self.arrays.vectors.mean(axis=0, dtype=np.float64))

    @cached_property
    def by_popularity(self) -> Ints:
        return np.argsort(-self.arrays.likes, kind="stable")

    def check_intent(self, intent: int | None, error: type[InputError] = InputError) -> None:
        if intent is not None and not 0 <= intent < len(self.intents):
            raise error(f"this model's intents run from 0 to {len(self.intents) - 1}", "intent")

    def taste(self, liked: Sequence[str]) -> Taste:
        """From the latest likes that the model knows; `liked` is oldest first."""
        items = np.array(self.items.numbers(liked)[-MAX_HISTORY:], dtype=np.intp)
        weights = self.arrays.history_weights.take(items).astype(np.float64)
        vector = np.einsum("h,hkc->kc", weights, self.arrays.vectors.take(items, axis=0).astype(np.float64))
        length = float(np.vdot(vector, vector)) ** 0.5
        return Taste(items, weights / (length or 1), vector / (length or 1), length > 0)

    def distinction(self, items: Ints) -> Floats:
        """(N, K, c). How the items differ from the average one."""
        return self.arrays.vectors.take(items, axis=0) - self.average_item

    def scores(self, taste: Taste, items: Ints) -> Scores:
        """An item's numbers do not depend on which others are scored with it."""
        contributions = np.einsum("nkc,kc->nk", self.distinction(items), taste.vector)
        baseline = self.arrays.priors.take(items) + np.vdot(taste.vector, self.average_item)
        return Scores(baseline + contributions.sum(axis=1), baseline, contributions)
