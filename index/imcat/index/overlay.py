"""Items that a model has not learnt, placed by their tags."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from imcat.index.arrays import Floats, TagRidge, tag_marks, unit_rows
from imcat.index.model import Predictor


class Shelf(NamedTuple):
    """The large tables of N items: a model's, or an overlay's."""

    vectors: Floats
    """(N, K, c)."""
    features: Floats
    """(N, 10)."""
    item_tags: csr_array
    """(N, T)."""
    ridge: TagRidge

    @classmethod
    def of_tags(cls, model: Predictor, tags: Sequence[Sequence[int]]) -> Self:
        """Items of which only their distinct tags, in rising order, are known."""
        embeddings, ridge = model.embeddings, model.tag_ridge
        columns = np.fromiter(chain.from_iterable(tags), np.int32)
        offsets = np.cumsum([0, *map(len, tags)], dtype=np.int32)
        shape = len(tags), len(embeddings.tag_intents)
        item_tags = unit_rows(csr_array((embeddings.tag_rarities[columns], columns, offsets), shape))
        marks = tag_marks(item_tags, embeddings.tags_by_use[: len(ridge.intents)])
        # They had no part in the regression, so there is nothing for a gain to leave out.
        ridge = replace(ridge, marks=marks, gains=np.ones(len(tags), np.float32))
        return cls(embeddings.of_tags(item_tags), _usual_features(model, len(tags)), item_tags, ridge)


class Overlay(NamedTuple):
    ids: list[str]
    """Sorted, so that every worker numbers them alike."""
    shelf: Shelf

    @classmethod
    def empty(cls, model: Predictor) -> Self:
        return cls([], Shelf.of_tags(model, []))

    def changed(
        self, model: Predictor, gone: Collection[str], tags: Mapping[str, Sequence[int]]
    ) -> "Overlay":
        """Without the items that are `gone`, and with those of `tags`."""
        rows = {id_: row for row, id_ in enumerate(self.ids) if id_ not in gone}
        rows |= {id_: row for row, id_ in enumerate(tags, len(self.ids))}
        ids = sorted(rows)
        order = np.fromiter(map(rows.__getitem__, ids), np.intp)
        old, new = self.shelf, Shelf.of_tags(model, list(tags.values()))
        marks, item_tags = (
            csr_array(vstack(parts, format="csr"))[order]
            for parts in ([old.ridge.marks, new.ridge.marks], [old.item_tags, new.item_tags])
        )
        ridge = replace(old.ridge, marks=marks, gains=np.ones(len(ids), np.float32))
        vectors = np.concatenate([old.vectors, new.vectors])[order]
        return Overlay(ids, Shelf(vectors, _usual_features(model, len(ids)), item_tags, ridge))


def _usual_features(model: Predictor, count: int) -> Floats:
    return np.broadcast_to(model.mean_features, (count, len(model.mean_features)))
