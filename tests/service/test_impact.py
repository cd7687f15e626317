"""Crediting, experiments and the names of intents, on two workers."""

import json
from collections import Counter
from dataclasses import replace

from bench.harness import eventually
from imcat.core.store import IntentName
from imcat.index.naming import placed
from imcat.index.versions import Versions
from imcat.service.schemas import impact
from tests.index.test_versions import copy_of
from tests.processes import imcat, serving


def test_an_interaction_is_credited_to_its_answer_cached_or_not(shop):
    answers = [shop.json("/recommend/1") for _ in range(8)]
    others = [shop.json(path, n=150) for path in ("/popular", "/similar/1", "/trending")]
    others += [shop.send_json("POST", "/recommend", {"history": [1]}), shop.json("/rows/2")]
    for _ in range(3):
        unseen = shop.json("/recommend/1", preview=True)["request"]
    top, like = answers[0]["items"][0], {"user": "1", "item": answers[0]["items"][0]["item"]}
    shop.record([like | {"request": answer["request"]} for answer in (answers[0], answers[7], answers[7])])
    shop.record(like | {"type": "dislike", "request": answers[3]["request"]})
    forged = answers[1]["request"].replace(".0.0.", ".2.0.")
    shop.record([like | {"request": request} for request in (unseen, forged, "mine")])
    shop.record([{"user": "2", "item": "not listed", "request": answer["request"]} for answer in others])

    eventually(lambda: shop.json("/traffic")["total"]["answers"] == 13, 5)
    found = impact.Traffic(**shop.json("/traffic"))
    assert {row.placement: (row.answers, row.clicked) for row in found.placements} == {
        "recommend": (8, 2),
        **dict.fromkeys(["popular", "similar", "trending", "session", "rows"], (1, 1)),
    }
    assert [(row.model, row.clicked) for row in found.models] == [(answers[0]["model"], 7)]
    own = shop.json("/traffic", placement="recommend")
    assert own["total"]["interactions"] == {"like": 2, "dislike": 1}
    assert {row["intent"]: (row["shown"], row["clicks"]) for row in own["intents"]} == {
        intent: (8 * count, 2 * (intent == top["intent"]))
        for intent, count in Counter(entry["intent"] for entry in answers[0]["items"]).items()
    }
    assert json.loads(imcat("traffic", "--json").stdout) == shop.json("/traffic")
    assert "25.00%" in imcat("traffic").stdout


def test_a_worker_stores_its_counts_as_it_stops(home):
    with serving("serve", "--no-retrain") as server:
        server.json("/popular")
    assert imcat("traffic").stdout.startswith("1 answers")


def test_an_experiment_against_popularity(shop):
    users = [str(user) for user in range(1, 141)]
    before = {user: shop.json("/recommend", user=user, preview=True) for user in users}
    assert shop.post("/experiments", json={"treatment": "popular"}).status_code == 201
    assert shop.post("/experiments", json={"treatment": "live"}).status_code == 409
    answers = {user: shop.json("/recommend", user=user, preview=True) for user in users}
    for user, answer in answers.items():
        counted = shop.json("/recommend", user=user)
        assert (counted["arm"], counted["items"]) == (answer["arm"], answer["items"])
        if answer["arm"] == "control":
            assert answer["items"] == before[user]["items"]
            shop.record({"user": user, "item": answer["items"][0]["item"], "request": counted["request"]})

    user = next(user for user in users if answers[user]["arm"] == "treatment")
    seen, top = (
        [row["item"] for row in shop.json(f"/users/{user}")["interactions"]],
        answers[user]["items"][0],
    )
    assert [entry["item"] for entry in answers[user]["items"]] == shop.listed("/popular", exclude=seen)
    assert shop.json("/explain", user=user, item=top["item"])["score"] == top["score"]
    assert shop.json("/rows", user=user, preview=True)["source"] == "popular"

    shop.send_json("DELETE", "/users", user=user)
    assert shop.send_json("POST", "/experiments/1/stop")["ended"]
    assert all("arm" not in shop.json("/recommend", user=user) for user in users[:10])
    eventually(lambda: sum(arm["users"] for arm in shop.json("/experiments/1")["arms"]) == len(users) - 1, 5)
    found = impact.Results(**shop.json("/experiments/1"))
    assert ([arm.click_through for arm in found.arms], found.verdict) == ([1, 0], "control")
    assert "The control has the higher" in imcat("experiments", "show").stdout
    assert "popular" in imcat("experiments", "list").stdout
    assert shop.json("/traffic", model="popular")["total"]["answers"] == found.arms[1].users + 1


def test_an_experiment_keeps_its_models_when_another_goes_live(shop, model):
    versions = Versions(shop.home / "models")
    other = versions.publish(copy_of(replace(model, trend=model.trend[::-1]))).name
    assert "is one of live, popular" in imcat("experiments", "start", "lost", succeeds=False).stderr
    imcat("experiments", "start", other, "--control", model.name)
    versions.publish(copy_of(model))
    eventually(lambda: shop.log().count(f"Serving the model {versions.current()}") == 2)
    answers = [shop.json("/recommend", user=user) for user in [*range(1, 20), *"strangers"] * 2]
    served = {(answer["user"], answer["arm"], answer["model"]) for answer in answers}
    assert len(served) == len({answer["user"] for answer in answers})
    assert {one[1:] for one in served} == {("control", model.name), ("treatment", other)}
    for answer in answers[:6]:
        top = answer["items"][0]
        assert shop.json("/explain", user=answer["user"], item=top["item"])["score"] == top["score"]
    imcat("experiments", "stop")
    eventually(lambda: {shop.json("/recommend/1")["model"] for _ in range(9)} == {versions.current()}, 5)


def test_a_name_shows_at_once_and_can_be_taken_away(shop):
    def labels():
        return {shop.json("/rows/1")["rows"][0]["label"] for _ in range(6)}

    [learnt], path = labels(), f"/intents/{shop.json('/rows/1')['rows'][0]['intent']}"
    for name in ("First", "Second"):
        assert shop.send_json("PATCH", path, {"label": f" {name}\n"})["learnt_label"] == learnt
        assert labels() == {name}
    assert shop.patch(path, json={"label": "\0"}).status_code == 422
    shop.send_json("PATCH", path, {"label": None})
    assert labels() == {learnt}


def test_a_name_follows_its_tags_until_they_scatter(model):
    names, embeddings = [IntentName(1, "Named", 2, model.intents[2].tags)], model.embeddings

    def after(tag_intents):
        return placed(replace(model, embeddings=replace(embeddings, tag_intents=tag_intents)), names)

    assert after((embeddings.tag_intents + 3) % 8) == {5: "Named"}
    assert after(model.tag_vocabulary.places(model.tags)) == {}


def test_the_map_keeps_an_intents_tags_together(server):
    spots = server.json("/tag-map")["tags"]
    nearest = [
        min(
            (other for other in spots if other is not spot),
            key=lambda o, s=spot: abs(o["x"] - s["x"] + 1j * (o["y"] - s["y"])),
        )
        for spot in spots
    ]
    assert (
        sum(a["intent"] == b["intent"] for a, b in zip(spots, nearest, strict=True)) > 0.8 * len(spots) > 40
    )
