"""What a fit takes and gives. No torch here, so the process that builds the index can import it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scipy.sparse import csr_array

from imcat.index.arrays import Embeddings, Floats, Neighbours, TagRidge
from imcat.index.backbone import Backbone
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset

MIN_JUDGED_USERS = 30


class HeldOut(NamedTuple):
    """Users in random order, each (N, I): the likes that a model is told, and those that it should find."""

    known: csr_array
    wanted: csr_array


class Start(NamedTuple):
    """Where an earlier model ended. A published model repeats its rounds from the seed."""

    rounds: int
    pretraining_rounds: int
    own: Floats | None = None
    """(I, K, c). What each item added to its tags' vectors; 0 for a new one."""
    tags: Floats | None = None
    """(T, c). As `Embeddings.tag_vectors`; 0 for a new one."""


@dataclass(frozen=True)
class FitRequest:
    data: Dataset
    held_out: HeldOut | None
    """Likes outside `data`, which decide when to stop and what the settings leave open."""
    final: Dataset | None
    """If given, everything is learnt afresh from this, in the way that proved best."""
    config: TrainConfig
    device: Device = "auto"
    start: Start | None = None
    """If given, nothing is left to choose, and `data` is all there is to learn from."""


class Tables(NamedTuple):
    embeddings: Embeddings
    neighbours: Neighbours
    tag_ridge: TagRidge
    backbone: Backbone | None = None


@dataclass(frozen=True)
class Fitted:
    first: Tables
    final: Tables | None
    config: TrainConfig
    """With what was chosen."""
    device: str
    rounds: int
    users: Floats | None = None
    """(U, d). A backbone's trained users, from the last fit. They are never saved."""
    pretraining_rounds: int = 0


class Progress(NamedTuple):
    stage: str
    done: int
    expected: int
    """Steps in this stage, if nothing prolongs it."""
    recall: float | None = None


Reporter = Callable[[Progress], None]
