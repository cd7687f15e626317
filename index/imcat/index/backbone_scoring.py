"""Every item's one score for each of B users, by a published model. It answers as `Scorer` does.

A user is folded in from their history, and FAISS finds their pool by the *product* with the item vectors. A
pairwise scorer then scores the pool, and `Tiers` places the other items below it by their products.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Flags, Floats, Ints, unit_vectors
from imcat.index.blend import SEEN
from imcat.index.newcomers import encode_reaches
from imcat.index.pairwise import Verdict
from imcat.index.scoring import POOL
from imcat.index.tastes import Tastes
from imcat.index.tiers import Tiers

_ROUNDING = 1e-3


class Pool(NamedTuple):
    items: Ints
    contributions: Floats
    tiers: Tiers


class BackboneScorer:
    def __init__(self, tastes: Tastes, trained: Floats | None = None) -> None:
        """To measure what folding in loses, the users' (B, d) `trained` vectors may be given."""
        self._tastes, self._stock, model = tastes, tastes.stock, tastes.stock.model
        assert model.backbone
        self._backbone, self._shape = model.backbone, tastes.vectors.shape
        self._rows = np.arange(tastes.count)[:, None]
        self._histories = [slice(*ends) for ends in pairwise(tastes.offsets.tolist())]
        self._seen = tastes.seen

        learnt = tastes.items < self._stock.learnt
        self._likes = np.where(learnt & (tastes.weights > 0), tastes.items, -1)
        self._liked = self._vectors(tastes.items) * tastes.shares[:, None].astype(np.float32)
        # User by user, since a matrix product rounds a row differently in another batch.
        self._parts = [self._liked[own] @ self._backbone.mapping for own in self._histories]
        folded = np.array([parts.sum(axis=0) for parts in self._parts])
        self._users = folded if trained is None else trained - self._backbone.average
        self._tiers: dict[int, Tiers] = {}

    @property
    def vectors(self) -> Floats:
        """(B, K, c). The users' whole vectors."""
        return np.asarray((self._users + self._backbone.average).reshape(self._shape))

    @cached_property
    def pool(self) -> Pool:
        items, products = self._best(self._backbone.candidates if self._backbone.pairwise else POOL, None)
        if self._backbone.pairwise:
            verdicts = [self._verdict(user, row) for user, row in enumerate(items)]
            scores, contributions = (np.array([verdict[n] for verdict in verdicts]) for n in (0, 1))
        else:
            scores, contributions = products, self.contributions(items)
        return Pool(items, contributions, Tiers(items, products, scores, self._seen))

    def tiers(self, intent: int | None = None) -> Tiers:
        """Merits are scores or, with an intent, products as if only that intent counted."""
        if intent is None:
            return self.pool.tiers
        if intent not in self._tiers:
            items, products = self._best(POOL, intent)
            self._tiers[intent] = Tiers(items, products, products, self._seen)
        return self._tiers[intent]

    def scores(self, items: Ints, intent: int | None = None) -> Floats:
        """(B, P) -> (B, P). With an intent, their merits in its order."""
        products, learnt = self._products(items, intent), items < self._stock.learnt
        return np.where(learnt, self.tiers(intent).of(items * learnt, products), products)

    def added_merits(self, intent: int | None) -> Floats:
        """(B, V). Of the overlay's items."""
        return self._products(np.arange(self._stock.learnt, self._stock.size)[None], intent)

    def named(self, user: int, listed: Flags, count: int, intent: int | None) -> Ints:
        """In a large catalogue: some of the (I,) `listed` items, among which the user's best `count` are."""
        queries, sliced = self._search(intent)
        share = min(
            listed.take(self.tiers(intent).items[user]).mean(), np.count_nonzero(listed) / len(listed)
        )
        return self._stock.model.indexes.best_among(queries[user], listed, share, 4 * count, sliced)

    def reaches(self, intent: int | None) -> list[bytes]:
        tiers, margin = self.tiers(intent), self._new_prior + _ROUNDING
        vectors = self._backbone.typical_length * self._queries(intent)
        no_votes = np.zeros((len(vectors), len(self._stock.model.tag_ridge.intents)), np.float32)
        ladder = tiers.ladder(self._stock.replaced) - margin
        return encode_reaches(tiers.floor - margin, vectors, no_votes, ladder)

    def contributions(self, items: Ints) -> Floats:
        """(B, P) -> (B, P, K). With the baseline, these add up to `scores`."""
        vectors = self._vectors(items, lengthened=True)
        if self._backbone.own_intents:
            own = [members.T @ parts for members, parts in zip(self._members, self._parts, strict=True)]
            found = np.einsum("bpd,bkd->bpk", vectors, np.array(own))
        else:
            slices = vectors.reshape(*items.shape, *self._shape[1:])
            found = np.einsum("bpkc,bkc->bpk", slices, self._users.reshape(self._shape))
        for user, row in enumerate(items if self._backbone.pairwise else []):
            if (learnt := row < self._stock.learnt).any():
                found[user, learnt] = self._verdict(user, row[learnt]).contributions
        return np.asarray(found)

    def terms(self, item: int) -> Floats:
        """(H, K), for a batch of one: the item's `contributions`, split by the items of the history."""
        if self._backbone.pairwise and item < self._stock.learnt:
            return self._verdict(0, np.array([item])).terms
        return self._along(self._vectors(np.array([item]), lengthened=True)[0])

    def attention(self, item: int) -> Floats | None:
        """(K,), for a batch of one, if the scorer weighs the user's own intents for this item."""
        if not self._backbone.own_intents or item >= self._stock.learnt:
            return None
        attention = self._verdict(0, np.array([item])).attention
        return None if attention is None else attention[0]

    def profile(self) -> Floats:
        """(H, K), for a batch of one: how each intent's weight for the user comes from the history."""
        return self._members[0] if self._backbone.own_intents else self._along(self._users[0])

    def own_shares(self) -> Floats:
        """(B, K). How the users' likes divide among their own intents."""
        counts = np.array([members.sum(axis=0) for members in self._members])
        return np.asarray(counts / counts.sum(axis=1, keepdims=True).clip(min=1))

    def _along(self, target: Floats) -> Floats:
        terms = self._parts[0] * target
        if self._backbone.own_intents:
            return np.asarray(terms.sum(axis=1, keepdims=True) * self._members[0])
        return np.asarray(terms.reshape(-1, *self._shape[1:]).sum(axis=2))

    @cached_property
    def _members(self) -> list[Floats]:
        """Each user's (H, K). A like of an item that came after training joins the largest intent."""
        found = []
        for user, own in enumerate(self._histories):
            members = self._verdict(user, np.zeros(1, np.intp)).members
            assert members is not None
            members[:, 0] += (self._likes[own] < 0) & (self._tastes.weights[own] > 0)
            found.append(members)
        return found

    def _verdict(self, user: int, items: Ints) -> Verdict:
        parts, likes, count = self._parts[user], self._likes[self._histories[user]], len(self._parts[user])
        if not count:
            parts, likes = np.zeros_like(self._users[:1]), np.array([-1])
        assert self._backbone.pairwise
        verdict = self._backbone.pairwise(self._users[user] + self._backbone.average, parts, likes, items)
        return verdict._replace(members=None if verdict.members is None else verdict.members[:count])

    def _queries(self, intent: int | None) -> Floats:
        """(B, d). An intent of the user's own is folded in as if it were their whole history."""
        if intent is None:
            return self._users
        if not self._backbone.own_intents:
            return np.asarray(self._users * (np.arange(self._shape[1]) == intent).repeat(self._shape[2]))
        sums = [
            members[:, intent] @ self._liked[own]
            for members, own in zip(self._members, self._histories, strict=True)
        ]
        return np.asarray(np.einsum("bd,de->be", unit_vectors(np.array(sums)), self._backbone.mapping))

    def _best(self, count: int, intent: int | None) -> tuple[Ints, Floats]:
        """(B, count or I) items and their products, which are `SEEN` if too few are unseen."""
        queries, sliced = self._search(intent)
        items = self._tastes.nearest(queries, count, sliced)
        return items, np.where(self._seen.has(items), SEEN, self._products(items, intent))

    def _search(self, intent: int | None) -> tuple[Floats, int | None]:
        """The (B, K, c) queries, and the slice to search."""
        return self._queries(intent).reshape(self._shape), None if self._backbone.own_intents else intent

    def _products(self, items: Ints, intent: int | None) -> Floats:
        """(B or 1, P) -> (B, P)."""
        priors = self._stock.model.embeddings.priors.take(items, mode="clip")
        # Unlike a matrix product, this rounds an item's score alike however many are scored.
        products = np.einsum(
            "...d,...d->...", self._vectors(items, lengthened=True), self._queries(intent)[:, None]
        )
        return np.asarray(products + np.where(items < self._stock.learnt, priors, self._new_prior))

    def _vectors(self, items: Ints, *, lengthened: bool = False) -> Floats:
        """(...) -> (..., d). Those of an overlay's items have the length 1, unless `lengthened`."""
        vectors = self._stock.vectors.take(items).reshape(*items.shape, len(self._backbone.average))
        if lengthened and self._stock.added:
            vectors[items >= self._stock.learnt] *= self._backbone.typical_length
        return vectors

    @property
    def _new_prior(self) -> np.float32:
        return self._stock.model.embeddings.average_prior
