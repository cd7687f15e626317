"""All the N items that can be scored: a model's I, numbered as it does, and then an overlay's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Floats, Ints, entries, home_intents
from imcat.index.fingerprints import fingerprint_numbers
from imcat.index.model import Predictor
from imcat.index.overlay import Overlay, Shelf
from imcat.index.ranker import Purpose


@dataclass(frozen=True, slots=True)
class Joined:
    """A table of the model's items and then the overlay's. The model's is shared, so it is never copied."""

    learnt: np.ndarray
    added: np.ndarray

    def take(self, items: Ints) -> np.ndarray:
        rows = self.learnt.take(items, axis=0, mode="clip")
        if len(self.added) and (late := items >= len(self.learnt)).any():
            rows[late] = self.added[items[late] - len(self.learnt)]
        return rows


class Chart(NamedTuple):
    """An order that is the same for everyone."""

    source: str
    parts: list[Ints]
    """Each item comes where it first does in these."""
    scores: Joined


class Stock:
    def __init__(self, model: Predictor, overlay: Overlay | None = None) -> None:
        self.model, embeddings = model, model.embeddings
        self.learnt = len(model.items)
        self.shelves = [Shelf(embeddings.vectors, model.item_features, embeddings.item_tags, model.tag_ridge)]
        self.added: list[str] = overlay.ids if overlay else []
        if overlay and overlay.ids:
            self.shelves.append(overlay.shelf)
        self.size = self.learnt + len(self.added)
        self._numbers = dict(zip(self.added, range(self.learnt, self.size), strict=True))
        self._overlay, self._variants = overlay, dict[Purpose, Stock]()
        self.replaced: Ints = np.array(model.items.numbers(self.added), np.intp)
        """The model's rows that are never listed, since the overlay has those items anew."""

        ones = np.ones(len(self.added), np.float32)
        self.vectors = self._joined(embeddings.vectors, lambda shelf: shelf.vectors)
        self.features = self._joined(model.item_features, lambda shelf: shelf.features)
        self.history_weights = Joined(embeddings.history_weights, ones)
        self.gains = Joined(model.tag_ridge.gains, ones)
        self.is_new = Joined(model.is_new, ones > 0)
        """Whether the model has learnt nothing of an item from likes."""

    def for_purpose(self, purpose: Purpose) -> "Stock":
        """The same items, with a fixed ranker."""
        if purpose not in self._variants:
            self._variants[purpose] = Stock(self.model.for_purpose(purpose), self._overlay)
        return self._variants[purpose]

    def places(self, ids: Sequence[str]) -> Ints:
        """Their numbers, or -1."""
        places = self.model.items.places(ids)
        return np.maximum(places, self.added_places(ids)) if self.added else places

    def added_places(self, ids: Sequence[str]) -> Ints:
        return np.fromiter(map(self._numbers.get, ids, repeat(-1)), np.intp, len(ids))

    def ids(self, items: Ints) -> list[str]:
        if not self.added:
            return self.model.items.at(items)
        ids = self.model.items.at(np.minimum(items, self.learnt - 1))
        for place in np.flatnonzero(items >= self.learnt).tolist():
            ids[place] = self.added[items[place] - self.learnt]
        return ids

    @cached_property
    def homes(self) -> Joined:
        return self._joined(self.model.embeddings.home_intents, lambda shelf: home_intents(shelf.vectors))

    @cached_property
    def fingerprints(self) -> Joined:
        return Joined(self.model.fingerprints, fingerprint_numbers(self.added))

    @cached_property
    def popular(self) -> Chart:
        parts = [self.model.by_popularity, np.arange(self.learnt, self.size)]
        return Chart("popular", parts, Joined(self.model.popular_scores, np.zeros(len(self.added))))

    def trending(self, heat: Mapping[str, float]) -> Chart:
        """By `heat`, and where that is equal, by popularity."""
        places, scores = self.places(list(heat)), np.zeros(self.size, np.float32)
        scores[places[places >= 0]] = np.fromiter(heat.values(), np.float32)[places >= 0]
        hot, popular = np.flatnonzero(scores > 0), self.popular
        hot = hot[np.lexsort([-popular.scores.take(hot), -scores[hot]])]
        return Chart("trending", [hot, *popular.parts], Joined(scores, scores[:0]))

    def entries(self, table: Callable[[Shelf], csr_array], items: Ints) -> tuple[Ints, Ints, Floats]:
        """For each entry in those items' rows of a sparse table: its place in `items`, column and value."""

        def on(shelf: Shelf, rows: Ints) -> tuple[Ints, Ints, Floats]:
            owners, places = entries(table(shelf), rows)
            return owners, table(shelf).indices.take(places), table(shelf).data.take(places)

        if not (self.added and (late := items >= self.learnt).any()):
            return on(self.shelves[0], items)
        parts = []
        for shelf, chosen, start in zip(self.shelves, (~late, late), (0, self.learnt), strict=True):
            owners, columns, values = on(shelf, items[chosen] - start)
            parts.append((np.flatnonzero(chosen)[owners], columns, values))
        owners, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return owners, columns, values

    def _joined(self, table: np.ndarray, of_added: Callable[[Shelf], np.ndarray]) -> Joined:
        return Joined(table, of_added(self.shelves[1]) if self.added else table[:0])
