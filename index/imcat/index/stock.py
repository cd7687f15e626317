"""All the N items that can be scored: a model's I, numbered as it does, and then an overlay's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imcat.index.arrays import Flags, Floats, Ints, entries, home_intents
from imcat.index.model import Predictor
from imcat.index.overlay import Overlay, Shelf
from imcat.index.ranker import Purpose


class Chart(NamedTuple):
    """An order that is the same for everyone."""

    source: str
    order: Ints
    scores: Floats
    """(N,)."""


class Stock:
    """The model's tables are shared between workers, so only those of a number an item are ever copied."""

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

    def for_purpose(self, purpose: Purpose) -> "Stock":
        """The same items, with a fixed ranker."""
        if purpose not in self._variants:
            self._variants[purpose] = Stock(self.model.for_purpose(purpose), self._overlay)
        return self._variants[purpose]

    def places(self, ids: Sequence[str]) -> Ints:
        """Their numbers, or -1."""
        places: Iterable[int] = self.model.items.places(ids)
        return np.fromiter(map(self._numbers.get, ids, places) if self.added else places, np.intp, len(ids))

    @cached_property
    def ids(self) -> list[str]:
        return self.model.items.ids + self.added if self.added else self.model.items.ids

    @cached_property
    def is_new(self) -> Flags:
        """(N,). Whether the model has learnt nothing of an item from likes."""
        return np.concatenate([self.model.embeddings.likes == 0, np.ones(len(self.added), np.bool_)])

    @cached_property
    def history_weights(self) -> Floats:
        return self._extended(self.model.embeddings.history_weights, lambda _: np.ones(len(self.added)))

    @cached_property
    def gains(self) -> Floats:
        return self._extended(self.model.tag_ridge.gains, lambda shelf: shelf.ridge.gains)

    @cached_property
    def homes(self) -> Ints:
        return self._extended(self.model.embeddings.home_intents, lambda shelf: home_intents(shelf.vectors))

    @cached_property
    def popular(self) -> Chart:
        order = self._extended(self.model.by_popularity, lambda _: np.arange(self.learnt, self.size))
        scores = self._extended(self.model.popular_scores, lambda _: np.zeros(len(self.added)))
        return Chart("popular", order, scores)

    def trending(self, heat: Mapping[str, float]) -> Chart:
        """By `heat`, and where that is equal, by popularity."""
        places, scores = self.places(list(heat)), np.zeros(self.size, np.float32)
        scores[places[places >= 0]] = np.fromiter(heat.values(), np.float32)[places >= 0]
        order = self.popular.order
        return Chart("trending", order[np.argsort(-scores[order], kind="stable")], scores)

    def take(self, table: Callable[[Shelf], Floats], items: Ints) -> Floats:
        """Those items' rows of a dense table."""
        rows = table(self.shelves[0]).take(items, axis=0, mode="clip")
        if self.added and (late := items >= self.learnt).any():
            rows[late] = table(self.shelves[1])[items[late] - self.learnt]
        return rows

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

    def _extended(self, column: np.ndarray, of_added: Callable[[Shelf], np.ndarray]) -> np.ndarray:
        if not self.added:
            return column
        return np.concatenate([column, of_added(self.shelves[1])], dtype=column.dtype)
