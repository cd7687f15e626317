"""What a published model adds to its item vectors, so that it needs no table of users to answer."""

from dataclasses import dataclass
from functools import cached_property

from imcat.index.arrays import Floats
from imcat.index.pairwise import Pairwise


@dataclass(frozen=True)
class Backbone:
    """A user is *folded in*: they are `average`, plus the direction of their likes times `mapping`.

    The item vectors' priors hold their products with `average`. Where the scorer is pairwise, the vectors and
    priors are the product that comes nearest to it, and serve to find candidates.
    """

    average: Floats
    """(d,)."""
    mapping: Floats
    """(d, d)."""
    typical_length: float
    """Of a liked item's vector. Items that came after training are given this."""
    clusters_tags: bool
    own_intents: bool
    """Whether intents are groups of each user's likes, and not slices that all users share."""
    onnx: bytes
    """The pairwise scorer, or nothing if a score is a product."""
    candidates: int
    """How many items that scorer ranks."""

    @cached_property
    def pairwise(self) -> Pairwise | None:
        return Pairwise(self.onnx) if self.onnx else None
