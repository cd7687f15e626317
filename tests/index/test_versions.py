import json
from dataclasses import replace

import numpy as np
import pytest

from imcat.core.errors import ImcatError, ModelError
from imcat.index.folder import write_model
from imcat.index.versions import Versions
from imcat.trainer.judging import top_lists
from tests.histories import liking


def copy_of(model, **changes):
    changed = replace(model, embeddings=replace(model.embeddings, **changes))
    return lambda folder: write_model(folder, changed, model.tags, model.manifest.training)


@pytest.fixture
def versions(tmp_path):
    return Versions(tmp_path / "models")


def test_a_folder_holds_only_json_arrays_and_an_index_for_each_intent(model, versions):
    files = list((versions.root / versions.publish(copy_of(model)).name).iterdir())
    assert {file.suffix for file in files} == {".json", ".npy", ".faiss"}
    assert sum(file.suffix == ".faiss" for file in files) == 1 + 8


def test_old_models_are_pruned_but_stay_usable_where_loaded(model, versions):
    published = [versions.publish(copy_of(model)) for _ in range(7)]
    assert sorted(path.name for path in versions.root.iterdir()) == [
        *(m.name for m in published[2:]),
        "CURRENT",
    ]
    assert versions.current() == published[-1].name
    assert top_lists(published[0], [liking(["1"])]) == top_lists(model, [liking(["1"])])


def full_disk(folder):
    (folder / "vectors.npy").write_text("half")
    raise OSError(28, "No space left on device")


def test_a_failed_write_leaves_the_pointer_and_nothing_else(model, versions):
    live = versions.publish(copy_of(model)).name
    with pytest.raises(ModelError, match="No space left"):
        versions.publish(full_disk)
    with pytest.raises(ModelError, match="priors are not all finite"):
        versions.publish(copy_of(model, priors=model.embeddings.priors * np.nan))
    assert versions.current() == live
    assert {path.name for path in versions.root.iterdir()} == {live, "CURRENT"}


@pytest.mark.parametrize("name", ["embeddings.vectors.npy", "intent-3.faiss", "names.json", "manifest.json"])
def test_a_damaged_file_is_named(model, versions, name):
    live = versions.publish(copy_of(model)).name
    file = versions.root / live / name
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    with pytest.raises(ModelError, match=name):
        versions.load(live)


@pytest.mark.parametrize(("number", "age"), [(99, "a newer"), (1, "an older")])
def test_another_format_is_refused_by_name(versions, number, age):
    (versions.root / "20200101-000000").mkdir(parents=True)
    (versions.root / "20200101-000000" / "manifest.json").write_text(json.dumps({"format": number}))
    with pytest.raises(ImcatError, match=f"format {number}, from {age} imcat"):
        versions.load("20200101-000000")
