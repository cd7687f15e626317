"""What a fit takes and gives. No torch here, so the process that builds the index can import it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scipy.sparse import csr_array

from imcat.index.arrays import ModelArrays
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.metrics import Accuracy


@dataclass(frozen=True)
class FitRequest:
    data: Dataset
    held_out: csr_array
    """(U, I). Likes outside `data`, which decide when to stop."""
    final: Dataset | None
    """If given, the model learns afresh from this, for the number of rounds that proved best."""
    config: TrainConfig
    device: Device = "auto"


@dataclass(frozen=True)
class Fitted:
    arrays: ModelArrays
    device: str
    rounds: int
    validation: Accuracy | None
    """Before the final fit. None if too few likes were held out to judge by."""


class Progress(NamedTuple):
    stage: str
    done: int
    expected: int
    """Rounds in all stages, if no later round is better than the best so far."""
    recall: float | None


Reporter = Callable[[Progress], None]
