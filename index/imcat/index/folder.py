"""Writing and reading a model folder: JSON, .npy arrays and FAISS files. No pickle, and nothing of users."""

import json
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from imcat.core.errors import ModelError
from imcat.core.ids import Vocabulary
from imcat.index import manifest
from imcat.index.arrays import ModelArrays
from imcat.index.labels import Intent, describe_intents
from imcat.index.manifest import Manifest, Training
from imcat.index.model import Model
from imcat.index.search import Indexes, write_indexes

_NAMES = "names.json"
_ARRAYS = [field.name for field in fields(ModelArrays)]


def write_model(
    folder: Path, arrays: ModelArrays, items: Vocabulary, tags: Vocabulary, training: Training
) -> None:
    """Fill the empty `folder`."""
    for name in _ARRAYS:
        array = getattr(arrays, name)
        if not np.isfinite(array).all():
            raise ModelError(f"the model's {name} are not all finite")
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    write_indexes(folder, arrays)
    intents = [asdict(intent) for intent in describe_intents(arrays, tags.ids)]
    (folder / _NAMES).write_text(json.dumps({"items": items.ids, "tags": tags.ids, "intents": intents}))
    checksums = {file.name: manifest.checksum(file) for file in sorted(folder.iterdir())}
    written = Manifest(created=datetime.now(UTC), training=training, checksums=checksums)
    (folder / manifest.FILE).write_bytes(written.model_dump_json(indent=2).encode())


def load_model(folder: Path) -> Model:
    """Check every file, then map it. The model stays usable even if its folder is then deleted."""
    found = Manifest.read(folder)
    found.verify(folder)
    # As plain arrays, since indexing a memmap costs several times as much.
    arrays = ModelArrays(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS))
    names = json.loads((folder / _NAMES).read_bytes())
    return Model(
        name=folder.name,
        manifest=found,
        items=Vocabulary(names["items"]),
        tags=names["tags"],
        intents=[Intent(**intent) for intent in names["intents"]],
        arrays=arrays,
        indexes=Indexes(folder, arrays.intents),
    )
