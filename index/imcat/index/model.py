"""A model in use."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from imcat.core.errors import InputError
from imcat.index.arrays import Embeddings, Flags, Floats, Ints, Neighbours, TagRidge, row_lengths
from imcat.index.backbone import Backbone
from imcat.index.fingerprints import fingerprint_numbers
from imcat.index.labels import Intent
from imcat.index.manifest import Manifest
from imcat.index.ranker import COUNTS, Purpose, Ranker
from imcat.index.search import Indexes
from imcat.index.selection import in_order
from imcat.index.vocabulary import Vocabulary

DERIVED = {
    "item_features": np.ndarray,
    "mean_features": np.ndarray,
    "slice_shares": np.ndarray,
    "fingerprints": np.ndarray,
    "popular_scores": np.ndarray,
    "by_popularity": np.ndarray,
    "is_new": np.ndarray,
    "tag_holders": csr_array,
}
"""Properties that no ranker affects. They are stored, so that workers share them and start at once."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that ranking needs. Training ranks with these too, before anything is saved."""

    items: Vocabulary
    indexes: Indexes
    embeddings: Embeddings
    neighbours: Neighbours
    tag_ridge: TagRidge
    ranker: Ranker
    traits: Floats
    """(I, 7). See `TRAITS`."""
    trend: Floats
    """(I,). Each item's likes, with the recent and the strong counting for more."""
    recency: float
    """A user's like weighs (1 + the number of their later moments) to the power of minus this."""
    dislike_weight: float
    backbone: Backbone | None
    """If there is one, it scores for users, and the ranker only serves the fixed purposes."""
    breadth: int
    """How widely to look for each user's best items in a large catalogue, or 0 to look at them all."""

    @property
    def has_own_intents(self) -> bool:
        return bool(self.backbone and self.backbone.own_intents)

    @cached_property
    def item_features(self) -> Floats:
        """(I, 10). In the order of `ITEM_FEATURES`."""
        likes = self.embeddings.likes
        columns = [
            np.log1p(likes),
            np.log1p(self.trend) - np.log1p(likes),
            np.log1p(row_lengths(self.embeddings.item_tags)),
        ]
        return np.column_stack([*columns, self.traits]).astype(np.float32)

    @cached_property
    def baselines(self) -> Floats:
        """(I,). In the blend, where they are 0 on average."""
        baselines = np.einsum("if,f->i", self.item_features[:, : len(COUNTS)], self.ranker.item_weights)
        return np.asarray(baselines - baselines.mean())

    @cached_property
    def mean_features(self) -> Floats:
        return np.asarray(self.item_features.mean(axis=0, dtype=np.float64), np.float32)

    @cached_property
    def by_baseline(self) -> Ints:
        return in_order(self.baselines, np.arange(len(self.baselines))).astype(np.int32)

    @cached_property
    def fingerprints(self) -> Ints:
        return fingerprint_numbers(self.items.ids)

    @cached_property
    def tag_holders(self) -> csr_array:
        """(M, I). The items that have each of the regression's tags."""
        holders: csr_array = self.tag_ridge.marks.T.tocsr().astype(np.bool_)
        return holders

    @cached_property
    def is_new(self) -> Flags:
        """(I,). Whether nobody had liked each."""
        return np.asarray(self.embeddings.likes == 0)

    @cached_property
    def new_items(self) -> Ints:
        return np.flatnonzero(self.is_new)

    @cached_property
    def new_item_tags(self) -> TagRidge:
        ridge = self.tag_ridge
        return replace(ridge, marks=ridge.marks[self.new_items], gains=ridge.gains[self.new_items])

    @cached_property
    def slice_shares(self) -> Floats:
        """(K, I). How much of each item's vector is in each slice, beside the slice that holds most."""
        vectors = self.embeddings.vectors
        shares = np.einsum("ikc,ikc->ki", vectors, vectors)
        return np.ascontiguousarray(shares / shares.max(axis=0).clip(min=1e-12))

    def baselines_of(self, items: Ints | slice, intent: int | None) -> Floats:
        """Popularity counts in full only in an item's home intent, or hits would lead in all."""
        if intent is None:
            return self.baselines[items]
        lowest = self._lowest_baseline
        return np.asarray(lowest + self.slice_shares[intent][items] * (self.baselines[items] - lowest))

    def for_purpose(self, purpose: Purpose) -> "Predictor":
        """The same tables, with a fixed ranker."""
        if purpose not in self._variants:
            self._variants[purpose] = variant = replace(self, ranker=Ranker.fixed(purpose), backbone=None)
            vars(variant).update({name: value for name, value in vars(self).items() if name in DERIVED})
        return self._variants[purpose]

    @cached_property
    def _lowest_baseline(self) -> np.float32:
        return np.float32(self.baselines.min())

    @cached_property
    def _variants(self) -> dict[Purpose, "Predictor"]:
        return {}

    @cached_property
    def popular_scores(self) -> Floats:
        """(I,). For a user of whom nothing is known."""
        return np.log1p(self.trend)

    @cached_property
    def by_popularity(self) -> Ints:
        return np.argsort(-self.popular_scores, kind="stable")


@dataclass(frozen=True, eq=False)
class Model(Predictor):
    """One that was loaded from its folder."""

    name: str
    manifest: Manifest
    tags: list[str]
    intents: list[Intent]

    @cached_property
    def digest(self) -> str:
        """Unlike the name, this differs between two services that trained in the same second."""
        content = self.manifest.checksums, self.manifest.training.new_after
        return hashlib.blake2b(repr(content).encode(), digest_size=8).hexdigest()

    @cached_property
    def tag_vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tags)

    @property
    def follows_tags(self) -> bool:
        """Whether an intent's tags say what its slice does."""
        return self.manifest.training.agreement.follows_tags

    def check_intent(self, intent: int | None, error: type[InputError] = InputError) -> None:
        if intent is not None and not 0 <= intent < len(self.intents):
            raise error(f"this model's intents run from 0 to {len(self.intents) - 1}", "intent")
