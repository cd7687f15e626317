"""What any model does for someone who calls the service."""

import json
from collections import Counter

import pytest
from pyarrow import parquet

from imcat.cli.shop import HOBBIES
from imcat.service.schemas import answers
from imcat.trainer.config import TrainConfig
from tests.index.test_ranking import hobbies
from tests.processes import imcat

PAIRWISE = {"n-imcat", "neumf", "multi-iaigcn"}
TAGS = [tag for hobby in HOBBIES for tag in hobby.tags]


def main_hobby(items):
    return Counter(hobbies(items)).most_common(1)[0][0]


def test_it_beats_popularity_on_held_out_likes(model):
    metrics = model.manifest.training.metrics
    assert metrics["recall@20"] > 3 * metrics["popular_recall@20"]


def test_a_new_user_is_personal_at_once_and_follows_their_next_likes(server):
    assert server.json("/recommend/new")["source"] == "popular"
    server.record([{"user": "new", "item": item} for item in (61, 62, 63)])
    assert server.json("/recommend/new")["source"] == "personal"
    assert main_hobby(server.items("new")) == 1
    server.record([{"user": "new", "item": item} for item in range(181, 201)])
    assert main_hobby(after := server.items("new", n=20)) == 3
    assert not set(after) & {*map(str, (61, 62, 63, *range(181, 201)))}


def test_a_new_item_is_listed_explained_and_can_be_liked(server):
    server.change({"item": "fresh", "tags": HOBBIES[6].tags[:3]})
    server.record([{"user": "player", "item": item} for item in range(361, 411)])
    assert "fresh" in server.items("player", n=20)
    assert server.json("/explain", user="player", item="fresh")["intents"][0]["because"]
    server.record({"user": "early", "item": "fresh"})
    assert main_hobby(server.items("early")) == 6
    server.send_json("DELETE", "/items/fresh")


def test_every_placement_answers(server):
    assert main_hobby(server.listed("/similar/61")) == 1
    for body in ({"history": [61, 62]}, {"liked_tags": HOBBIES[1].tags[:2]}):
        assert main_hobby(e["item"] for e in server.send_json("POST", "/recommend", body)["items"]) == 1
    assert set(hobbies(server.items("1", tag="jazz"))) == {6}
    assert len(set(server.items("1", diversity=1, n=30))) == 30
    first = server.json("/recommend/1", n=250)
    paged = [entry["item"] for entry in first["items"]] + server.items("1", n=50, cursor=first["next"])
    assert paged == server.items("1", n=300)
    for user in ("1", "nobody"):
        rows = answers.Rows.model_validate(server.json(f"/rows/{user}")).rows
        shown = [entry.item for row in rows for entry in row.items]
        assert len(shown) == len(set(shown)) > 0


def test_an_explanation_says_what_kind_it_is(server, name):
    [listed] = server.json("/recommend/1", n=1)["items"]
    why = answers.Explanation.model_validate(server.json("/explain", user=1, item=listed["item"]))
    assert why.score == listed["score"]
    assert why.baseline + sum(reason.contribution for reason in why.intents) == pytest.approx(why.score)
    assert (why.attribution == "approximate") == (name in PAIRWISE)
    assert (why.intent_kind == "own") == (name == "multi-iaigcn")
    attention = [reason.attention for reason in why.intents if reason.attention is not None]
    assert sum(attention) == pytest.approx(1 if name == "multi-iaigcn" else 0)
    profile = answers.Profile.model_validate(server.json("/explain", user=1))
    assert sum(intent.contribution for intent in profile.intents) == pytest.approx(1)


def test_tags_are_reasons_only_where_slices_follow_them(server, model, name):
    intents, measured = server.json("/intents"), model.manifest.training.agreement
    assert (intents["agreement"], intents["chance"]) == (measured.rate, measured.chance)
    assert (measured.rate is not None) == (name == "default" or name.endswith("-imcat"))
    assert (intents["intent_kind"] == "tags") == measured.follows_tags == (name == "default")
    reasons = [
        *server.json("/explain", user=1, item=server.items("1")[0])["intents"],
        *server.json("/explain", user=1)["intents"],
        *server.json("/rows/1")["rows"],
        *server.json("/rows/nobody")["rows"],
        *server.send_json("POST", "/explain", {"liked_tags": ["jazz"], "item": 361})["intents"],
    ]
    said = json.dumps([[reason["label"], reason["tags"]] for reason in reasons])
    assert any(tag in said for tag in TAGS) == measured.follows_tags


def test_the_export_has_the_served_lists(server):
    imcat("export", "out", "--format=parquet", "-n", 5, "--home", server.home)
    table = parquet.read_table("out/recommendations.parquet", filters=[("user", "=", "7")])
    assert table.select(["item", "score"]).to_pylist() == [
        {name: entry[name] for name in ("item", "score")}
        for entry in server.json("/recommend/7", n=5)["items"]
    ]
    assert parquet.read_table("out/user-embeddings.parquet").num_rows >= 1500


def test_retraining_keeps_the_model(model):
    training = model.manifest.training
    assert TrainConfig.of(training.overrides).backbone == training.settings.get("backbone")
