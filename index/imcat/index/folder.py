"""Writing and reading a model folder: JSON, .npy, FAISS and ONNX files. No pickle, and no user's id."""

import json
from dataclasses import asdict, fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from imcat.core.errors import ModelError
from imcat.index import manifest
from imcat.index.backbone import Backbone
from imcat.index.labels import Intent, bare_intents, describe_intents
from imcat.index.manifest import Manifest, Training
from imcat.index.model import DERIVED, Model, Predictor
from imcat.index.search import Indexes
from imcat.index.vocabulary import Vocabulary

_NAMES = "names.json"
_PARTS = [field for field in fields(Predictor) if field.name not in ("items", "indexes", "backbone")]
_SPARSE = ("data", "indices", "indptr", "shape")


def write_model(folder: Path, model: Predictor, tags: list[str], training: Training) -> None:
    """Fill the empty `folder`."""
    for part in _PARTS:
        _write(folder, part.name, getattr(model, part.name))
    for name in DERIVED:
        _write(folder, name, getattr(model, name))
    for name in model.embeddings.DERIVED:
        _write(folder, f"embeddings.{name}", getattr(model.embeddings, name))
    if model.backbone:
        _write(folder, "backbone", model.backbone)
    model.indexes.write(folder)
    if model.backbone and not model.backbone.clusters_tags:
        described = bare_intents(model.embeddings.intents, own=model.has_own_intents)
    else:
        described = describe_intents(model.embeddings, tags, by_use=not training.agreement.follows_tags)
    intents = [asdict(intent) for intent in described]
    (folder / _NAMES).write_text(json.dumps({"items": model.items.ids, "tags": tags, "intents": intents}))
    checksums = {file.name: manifest.checksum(file) for file in sorted(folder.iterdir())}
    written = Manifest(created=datetime.now(UTC), training=training, checksums=checksums)
    (folder / manifest.FILE).write_bytes(written.model_dump_json(indent=2).encode())


def load_model(folder: Path) -> Model:
    """Check every file, then map it. The model stays usable even if its folder is then deleted."""
    found = Manifest.read(folder)
    found.verify(folder)
    parts = {part.name: _read(folder, part.name, part.type) for part in _PARTS}
    backbone = _read(folder, "backbone", Backbone) if "backbone" in found.training.settings else None
    if backbone:
        # Now, so that a scorer that cannot run never replaces one that can.
        _ = backbone.pairwise
    names = json.loads((folder / _NAMES).read_bytes())
    model = Model(
        name=folder.name,
        manifest=found,
        items=Vocabulary(names["items"]),
        tags=names["tags"],
        intents=[Intent(**intent) for intent in names["intents"]],
        indexes=Indexes.read(folder, parts["embeddings"].intents),
        backbone=backbone,
        **parts,
    )
    vars(model).update({name: _read(folder, name, kind) for name, kind in DERIVED.items()})
    for name in model.embeddings.DERIVED:
        vars(model.embeddings)[name] = _read(folder, f"embeddings.{name}", np.ndarray)
    return model


def _write(folder: Path, name: str, part: Any) -> None:
    """A file for each array, under a name such as `ranker.network.first.npy`."""
    if is_dataclass(part) or isinstance(part, csr_array):
        for inner in [field.name for field in fields(part)] if is_dataclass(part) else _SPARSE:
            _write(folder, f"{name}.{inner}", getattr(part, inner))
    elif isinstance(part, bytes):
        (folder / name).write_bytes(part)
    elif np.isfinite(part).all():
        np.save(folder / f"{name}.npy", np.asarray(part, order="C"), allow_pickle=False)
    else:
        raise ModelError(f"the model's {name} are not all finite")


def _read(folder: Path, name: str, kind: Any) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_read(folder, f"{name}.{field.name}", field.type) for field in fields(kind)))
    if kind is bytes:
        return (folder / name).read_bytes()
    if kind is csr_array:
        data, indices, offsets, shape = (_read(folder, f"{name}.{inner}", np.ndarray) for inner in _SPARSE)
        return csr_array((data, indices, offsets), shape=tuple(shape))
    # As a plain array, since indexing a memmap costs several times as much.
    array = np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    return kind(array) if kind in (float, int, bool) else array
