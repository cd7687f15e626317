"""What to fit, and how to run. A plain dataclass, so that fitting needs no more than torch and scipy."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, Self

from imcat.core.errors import InputError, unknown_name

Device = Literal["auto", "cpu", "cuda"]

_MAY_BE_ZERO = {
    *("seed", "tag_trust", "tag_weight", "popularity_weight", "own_vector_likes", "warmup_steps"),
    *("tag_loss_start", "tag_loss_floor", "alignment_weight", "similar_positives"),
    *("focus_weight", "clustering_weight", "independence_weight", "neighbour_tag_share"),
    *("ranker_units", "ranker_shrinkage", "trend_decay", "recency", "dislike_weight"),
}
_BELOW_ONE = ("target_share", "jaccard_threshold")


@dataclass(frozen=True)
class TrainConfig:
    """Each setting is described in docs/model.md. One that is None is chosen on held-out likes."""

    seed: int = 0

    intents: int = 8
    dimensions: int = 128
    tag_trust: float | None = None
    tag_weight: float = 5.0
    own_vector_likes: float = 3.0
    popularity_weight: float = 0.6

    temperature: float = 0.1
    tag_loss_start: float = 6.0
    tag_loss_floor: float = 0.15
    focus_weight: float = 1.5
    alignment_weight: float = 0.1
    alignment_temperature: float = 0.2
    similar_positives: int = 1
    jaccard_threshold: float = 0.7
    clustering_weight: float = 0.2
    independence_weight: float = 1e-4

    learning_rate: float = 0.015
    batch_size: int = 1024
    target_share: float = 0.4
    negatives: int = 4096
    warmup_steps: int = 30
    max_rounds: int = 60
    patience: int = 5

    neighbours: int = 100
    neighbour_ridge: float | None = None
    neighbour_tag_share: float | None = None
    tag_ridge: float | None = None

    ranker_units: int = 16
    ranker_shrinkage: float = 10.0
    trend_decay: float | None = None
    recency: float | None = None
    dislike_weight: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            if not 0 <= value < math.inf or (value == 0 and name not in _MAY_BE_ZERO):
                bound = "zero or more" if name in _MAY_BE_ZERO else "above zero"
                raise InputError(f"the setting {name} must be {bound}, not {value}")
            if name in _BELOW_ONE and value >= 1:
                raise InputError(f"the setting {name} must be below 1, not {value}")
        if self.seed >= 2**63:
            raise InputError("the seed must be below 2**63")
        if self.dimensions % self.intents:
            raise InputError(f"dimensions ({self.dimensions}) must be a multiple of intents ({self.intents})")

    def changed(self, values: Mapping[str, object]) -> Self:
        """A copy with `values`, given as numbers or as text."""
        kinds = {field.name: type(field.default) for field in fields(self)}
        parsed = {}
        for name, value in values.items():
            if name not in kinds:
                raise unknown_name("training setting", name, kinds)
            try:
                parsed[name] = int(str(value)) if kinds[name] is int else float(str(value))
            except ValueError:
                kind = "a whole number" if kinds[name] is int else "a number"
                raise InputError(f"the setting {name} takes {kind}, not {value!r}") from None
        return replace(self, **parsed)  # type: ignore[arg-type]

    def overrides(self) -> dict[str, float]:
        """The settings that differ from the defaults."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}


def read_config(file: Path | None, assignments: Sequence[str], seed: int | None) -> TrainConfig:
    """The defaults, then a TOML file, then KEY=VALUE assignments, then the seed."""
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        values[name.strip()] = value
    return TrainConfig().changed(values if seed is None else values | {"seed": seed})


def write_config(file: Path, config: TrainConfig) -> None:
    lines = [f"{name} = {value!r}" for name, value in config.overrides().items()]
    file.write_text("\n".join(["# Training settings. Any that is not here has its default.", *lines, ""]))
