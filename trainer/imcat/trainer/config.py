"""What to fit, and how to run. A plain dataclass, so that fitting needs no more than torch and scipy."""

import json
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, cast, get_args

from imcat.core.errors import InputError, unknown_name

Device = Literal["auto", "cpu", "cuda"]

Preset = Literal["default", "paper"]
BackboneName = Literal["bprmf", "neumf", "lightgcn", "multi-iaigcn"]
Value = bool | int | float | str

_MAY_BE_ZERO = {
    *("seed", "tag_trust", "tag_weight", "popularity_weight", "own_vector_likes", "warmup_steps"),
    *("tag_loss_start", "tag_loss_floor", "alignment_weight", "similar_positives"),
    *("focus_weight", "clustering_weight", "independence_weight", "neighbour_tag_share"),
    *("ranker_units", "ranker_shrinkage", "trend_decay", "recency", "dislike_weight"),
    *("tag_loss_weight", "pretraining_rounds", "weight_decay", "l2_weight"),
}
_BELOW_ONE = ("target_share", "jaccard_threshold")
_MAX_TREE_LAYERS = 3

# A backbone takes the settings that it has values for here, and those that any model does.
_ANY_MODEL = ("backbone", "seed", "trend_decay", "recency", "dislike_weight")
_TRAINING = {"dimensions": 64, "intents": 4, "batch_size": 1024, "max_rounds": 3000}
_IMCAT: dict[str, Any] = _TRAINING | {
    "imcat": True,
    "learning_rate": 1e-3,
    "weight_decay": 1e-3,
    "pretraining_rounds": 500,
    "patience": 100,
    "tag_loss_weight": 5.0,
    "alignment_weight": 0.01,
    "clustering_weight": 0.1,
    "independence_weight": 1e-4,
    "alignment_temperature": 1.0,
    "alignment_items": 1024,
    "align_items": True,
    "align_tags": True,
    "projection_head": True,
    "similar_positives": 1,
    "jaccard_threshold": 0.7,
}
_MULTI = {"learning_rate": 1e-4, "l2_weight": 1e-4, "patience": 50, "layers": 1, "guidance": True}
_PAPERS: dict[str, dict[str, Any]] = {
    "bprmf": _IMCAT,
    "neumf": _IMCAT | {"candidates": 200},
    "lightgcn": _IMCAT | {"layers": 2},
    "multi-iaigcn": _TRAINING | _MULTI | {"candidates": 200},
}
_ONLY_PAPERS = {
    *("imcat", "tag_loss_weight", "pretraining_rounds", "weight_decay", "l2_weight"),
    *("layers", "guidance", "candidates"),
}


@dataclass(frozen=True)
class TrainConfig:
    """Each setting is described in docs/model.md or papers.md. One that is None is chosen in training."""

    backbone: BackboneName | None = None
    """None for the default model. Start from `of_backbone`, which has each paper's settings."""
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
    alignment_items: int = 256
    align_items: bool = True
    align_tags: bool = True
    projection_head: bool = True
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
    ranker_steps: int = 400
    ranker_shrinkage: float = 10.0
    trend_decay: float | None = None
    recency: float | None = None
    dislike_weight: float | None = None

    imcat: bool = False
    tag_loss_weight: float = 0.0
    pretraining_rounds: int = 0
    weight_decay: float = 0.0
    l2_weight: float = 0.0
    layers: int = 1
    guidance: bool = True
    candidates: int = 200

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None or isinstance(value, bool | str):
                continue
            if not 0 <= value < math.inf or (value == 0 and name not in _MAY_BE_ZERO):
                bound = "zero or more" if name in _MAY_BE_ZERO else "above zero"
                raise InputError(f"the setting {name} must be {bound}, not {value}")
            if name in _BELOW_ONE and value >= 1:
                raise InputError(f"the setting {name} must be below 1, not {value}")
        if self.seed >= 2**63:
            raise InputError("the seed must be below 2**63")
        if self.dimensions % self.intents and (self.imcat or not self.backbone):
            raise InputError(f"dimensions ({self.dimensions}) must be a multiple of intents ({self.intents})")
        if not (self.align_items or self.align_tags):
            raise InputError(
                "align_items and align_tags cannot both be false; set alignment_weight=0 instead"
            )
        if self.backbone == "multi-iaigcn" and self.layers > _MAX_TREE_LAYERS:
            raise InputError(f"multi-iaigcn takes at most {_MAX_TREE_LAYERS} layers, not {self.layers}")

    @classmethod
    def of_backbone(cls, name: str | None) -> Self:
        if name is None:
            return cls()
        if name not in _PAPERS:
            raise unknown_name("backbone", name, _PAPERS)
        return cls(cast("BackboneName", name), **_PAPERS[name])

    @classmethod
    def of(cls, values: Mapping[str, object]) -> Self:
        """`values` may name a preset and a backbone. A backbone implies the preset `paper`."""
        rest = dict(values)
        preset, backbone = rest.pop("preset", None), rest.pop("backbone", None)
        if preset not in (None, *get_args(Preset)):
            raise unknown_name("preset", str(preset), get_args(Preset))
        if backbone is None:
            return cls.of_backbone("lightgcn" if preset == "paper" else None).changed(rest)
        if preset == "default":
            raise InputError(f"the default preset has no backbone; {backbone} needs the preset paper")
        return cls.of_backbone(str(backbone)).changed(rest)

    @property
    def is_pairwise(self) -> bool:
        """Whether a score is more than the product of a user's vector and an item's."""
        return "candidates" in self.settings()

    def settings(self) -> dict[str, Value | None]:
        """Those that this model takes."""
        names = {*_ANY_MODEL, *_PAPERS[self.backbone]} if self.backbone else vars(self).keys() - _ONLY_PAPERS
        return {name: value for name, value in vars(self).items() if name in names}

    def changed(self, values: Mapping[str, object]) -> Self:
        """A copy with `values`, given as they are or as text."""
        kinds = {field.name: type(field.default) for field in fields(self) if field.name != "backbone"}
        for name in values:
            if name not in kinds:
                raise unknown_name("training setting", name, kinds)
            if name not in self.settings():
                model = f"the backbone {self.backbone}" if self.backbone else "the default preset"
                raise InputError(f"{model} does not take the setting {name}")
        return replace(self, **{name: _parse(name, kinds[name], value) for name, value in values.items()})

    def overrides(self) -> dict[str, Value]:
        """What `of` needs to give these settings again."""
        usual = vars(self.of_backbone(self.backbone)) | {"backbone": None}
        return {name: value for name, value in vars(self).items() if value != usual[name]}


def _parse(name: str, kind: type, value: object) -> Any:
    text = str(value).strip().lower()
    try:
        return {"true": True, "false": False}[text] if kind is bool else (int if kind is int else float)(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise InputError(f"the setting {name} takes {wanted}, not {value!r}") from None


def read_config(file: Path | None, assignments: Sequence[str], **options: object) -> TrainConfig:
    """The defaults, then a TOML file, then KEY=VALUE assignments, then the `options` that are not None."""
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        values[name.strip()] = value
    return TrainConfig.of(values | {name: value for name, value in options.items() if value is not None})


def write_config(file: Path, config: TrainConfig) -> None:
    lines = [f"{name} = {json.dumps(value)}" for name, value in config.overrides().items()]
    file.write_text("\n".join(["# Training settings. Any that is not here has its default.", *lines, ""]))
