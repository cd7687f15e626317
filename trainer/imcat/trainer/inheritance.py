"""What one model hands on to the next, numbered as the next one's data is."""

from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Floats, Ints
from imcat.index.manifest import Training
from imcat.index.model import Predictor
from imcat.index.vocabulary import Vocabulary
from imcat.trainer.dataset import Dataset
from imcat.trainer.fitting import Start


class Parent(NamedTuple):
    model: Predictor
    tags: list[str]
    training: Training

    def clusters(self, data: Dataset, intents: int) -> Ints | None:
        """(T,), with -1 for a new tag. None if its clusters say nothing of so many intents."""
        embeddings, backbone = self.model.embeddings, self.model.backbone
        if embeddings.intents != intents or (backbone and not backbone.clusters_tags):
            return None
        return np.append(embeddings.tag_intents, -1)[Vocabulary(self.tags).places(data.tags.ids)]

    def start(self, data: Dataset) -> Start:
        rounds = self.training.rounds, self.training.pretraining_rounds
        if self.model.backbone:
            return Start(*rounds)
        old = self.model.embeddings
        in_slices = (
            old.tag_vectors[:, None, :] * np.eye(old.intents, dtype=np.float32)[old.tag_intents, :, None]
        )
        of_tags = old.item_tags @ in_slices.reshape(len(in_slices), old.average.size)
        own = old.vectors * old.lengths[:, None, None] - of_tags.reshape(old.vectors.shape)
        return Start(
            *rounds,
            _renumbered(own, self.model.items, data.items),
            _renumbered(old.tag_vectors, Vocabulary(self.tags), data.tags),
        )


def _renumbered(rows: Floats, old: Vocabulary, new: Vocabulary) -> Floats:
    """With zeros for what is new."""
    return np.concatenate([rows, np.zeros((1, *rows.shape[1:]), rows.dtype)])[old.places(new.ids)]
