import csv
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import pytest
from pyarrow import parquet

from imcat.trainer.judging import top_lists
from tests.histories import liking
from tests.processes import imcat, serving

FORMULAS = ["=1+1", "+1+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def rows(name):
    with Path("out", f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("n", [3, 150])
def test_every_users_list_is_the_one_that_is_served(home, n):
    with serving("serve") as server:
        server.change(
            [{"item": server.items("1")[0], "hidden": True}, {"item": "new", "tags": ["jazz", "guitar"]}]
        )
        server.record([{"user": "007", "item": "new"}, {"user": "critic", "item": 1, "type": "dislike"}])
        server.send_json("DELETE", "/users/2")
        imcat("export", "out", "--format=parquet", "-n", n)
        table = parquet.read_table("out/recommendations.parquet")
        assert (table.num_rows, len(set(table["user"].to_pylist()) - {"2"})) == (1501 * n, 1501)
        for user in ("1", "999", "007", "critic"):
            answer = server.json("/recommend", user=user, n=n)
            expected = [
                {"user": user, "rank": rank, "source": answer["source"], **entry}
                for rank, entry in enumerate(answer["items"], 1)
            ]
            assert table.filter(np.array(table["user"]) == user).to_pylist() == expected


def test_embeddings_and_clusters_are_the_models_and_no_cell_is_a_formula(home, model):
    with serving("serve") as server:
        server.change([{"item": n, "title": title} for n, title in enumerate([*FORMULAS, 'a,"b"\nc'], 1)])
        server.record([{"user": user, "item": 1} for user in ("=A1", "-5")])
    imcat("export", "out")
    items = {row.pop("item"): row for row in rows("item-embeddings")}
    assert [items[str(n)]["title"] for n in range(1, 8)] == [*(f"'{text}" for text in FORMULAS), 'a,"b"\nc']
    vectors = np.float32([list(items[id_].values())[2:] for id_ in model.items.ids])
    np.testing.assert_array_equal(vectors, model.embeddings.vectors.reshape(480, -1))
    users = {row.pop("user"): np.float32(list(row.values())) for row in rows("user-embeddings")}
    np.testing.assert_allclose([users["'=A1"], users["-5"]], [vectors[0]] * 2, atol=1e-6)
    clusters = {(row["tag"], int(row["intent"]), row["label"]) for row in rows("tag-clusters")}
    assert clusters == {(tag, intent.intent, intent.label) for intent in model.intents for tag in intent.tags}
    assert not any(
        cell.startswith(tuple(FORMULAS)) for row in rows("recommendations") for cell in row.values()
    )
    assert len(list(Path("out").iterdir())) == 4


@pytest.mark.parametrize(("arguments", "message"), [([], "no model yet"), (["top.csv"], "name a folder")])
def test_errors_are_messages(arguments, message):
    assert message in imcat("export", *arguments, succeeds=False).stderr


@pytest.mark.skipif(not faiss.get_num_gpus(), reason="no GPU that FAISS can use")
def test_a_gpu_finds_nearly_the_same_lists(model):
    histories = [liking([str(n), str(n + 1)]) for n in range(1, 480, 5)]
    both = (
        top_lists(one, histories)
        for one in (model, replace(model, indexes=model.indexes.on_any_gpu(model.embeddings)))
    )
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in zip(*both, strict=True)]) > 19.5
