from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import pytest

from bench.harness import eventually
from imcat.cli.shop import HOBBIES
from imcat.core.catalogue import MAX_OVERLAY, Item
from imcat.core.settings import load_settings
from imcat.core.store import writing
from imcat.index.folder import write_model
from imcat.index.versions import Versions
from imcat.trainer import job
from imcat.trainer.triggers import Triggers
from tests.histories import QUICK
from tests.processes import imcat


def mentions(server, item):
    """The routes that show the item, to someone who has liked the items 1 and 2."""
    answers = {
        path: server.get(path).text
        for path in (
            *(f"/{route}?n=1000" for route in ("recommend/fan", "similar/1", "popular", "trending")),
            "/recommend/fan?n=60",
            "/recommend/fan?tag=camping&diversity=1&n=100",
            "/rows/fan?n=100",
            "/explain?user=fan&n=100",
        )
    }
    answers["session"] = server.post("/recommend", json={"history": [1, 2], "n": 70}).text
    return {path: f'"item":"{item}"' in text for path, text in answers.items()}


def test_an_item_is_created_patched_replaced_and_deleted(shop):
    fields = {
        "title": "Tent",
        "tags": ["Camping ", "camping", 2027],
        "attributes": {"price": 9.5, "sizes": [1, "XL"]},
    }
    stored = {"item": "a/b", "hidden": False} | fields | {"tags": ["2027", "camping"]}
    assert shop.send_json("PUT", "/items/a/b", fields) == shop.json("/items", item="a/b") == stored
    patch = {"hidden": True, "attributes": {"price": None, "sale": True}}
    patched = stored | {"hidden": True, "attributes": {"sizes": [1, "XL"], "sale": True}}
    assert shop.send_json("PATCH", "/items", patch, item="a/b") == shop.json("/items/a%2Fb") == patched
    assert shop.send_json("PUT", "/items/a/b", patched) == patched
    assert shop.put("/items/other", json=patched).json()["errors"][0]["field"] == "item"
    blank = {"item": "a/b", "title": None, "tags": [], "attributes": {}, "hidden": False}
    assert shop.send_json("PUT", "/items/a/b", {}) == blank
    assert [shop.delete("/items/a/b").status_code for _ in range(2)] == [204, 204]
    assert shop.get("/items/a/b").status_code == shop.patch("/items/a/b", json={}).status_code == 404

    shop.change([{"item": 1, "hidden": True}, {"item": 2, "deleted": True}])
    ids, cursor = [], {}
    while cursor is not None:
        page = shop.json("/items", n=200, **cursor)
        ids += [item["item"] for item in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert ids == sorted(str(n) for n in range(1, 481) if n != 2)


def test_a_batch_is_applied_in_order_and_whole_or_not_at_all(shop):
    batch = [{"item": "x", "title": "X"}, {"item": "x", "tags": ["jazz"]}, {"item": 1, "hidden": False}]
    assert shop.change(batch) == {"accepted": 2, "duplicates": 1}
    assert shop.change(batch) == {"accepted": 0, "duplicates": 3}
    assert (shop.json("/items/x")["title"], shop.json("/items/x")["tags"]) == ("X", ["jazz"])
    for bad, field in [
        ({"tags": "jazz"}, "[1].tags"),
        ({"attributes": {"size": {"eu": 40}}}, "[1].attributes.size"),
        ({"attributes": {"ean": 10**30}}, "[1].attributes.ean"),
        ({"attributes": {str(n): n for n in range(500)}}, "[1].attributes"),
        ({"hidden": "yes"}, "[1].hidden"),
    ]:
        refused = shop.post("/items", json=[{"item": "x", "title": "Y"}, {"item": 1, **bad}])
        assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)
    assert shop.json("/items/x")["title"] == "X"


def test_a_hidden_or_deleted_item_is_gone_from_every_route_and_back_at_once(shop):
    shop.record([{"user": "fan", "item": item} for item in (1, 2)])
    before = shop.items("fan")
    item, stored = before[0], shop.json(f"/items/{before[0]}")
    for method, body in [("PATCH", {"hidden": True}), ("DELETE", None)]:
        assert all(mentions(shop, item).values())
        shop.send_json(method, f"/items/{item}", body)
        shop.record({"user": "another", "item": item, "id": method})
        assert not any(mentions(shop, item).values())
        assert shop.items("fan", n=9) == before[1:]
        assert shop.get(f"/similar/{item}").status_code == 404
        assert shop.get("/explain", params={"user": "fan", "item": item}).status_code == 404
        shop.send_json("PUT", f"/items/{item}", stored)
        assert shop.items("fan") == before
    shop.change({"item": 2, "hidden": True})
    reasons = shop.json("/explain", user="fan", item=item)["intents"]
    assert {cause["item"] for reason in reasons for cause in reason["because"]} == {"1"}


def test_changes_during_training_and_imports_outlast_them(shop):
    shop.record([{"user": f"u{n}", "item": item} for n in range(3) for item in (1, 2, "uncatalogued")])
    shop.record([{"user": "fan", "item": item} for item in (1, 2)])
    assert "uncatalogued" not in shop.items("fan", n=1000)
    shop.change({"item": "early", "tags": HOBBIES[0].tags})

    def meanwhile(_progress):
        shop.change(
            [{"item": 3, "hidden": True}, {"item": 4, "deleted": True}, {"item": "late", "tags": ["camping"]}]
        )

    _, model, _ = job.train(load_settings(home=shop.home), QUICK.changed({"max_rounds": 1}), "cpu", meanwhile)
    eventually(lambda: shop.log().count(f"Serving the model {model.name}") == 2)
    Path("items.csv").write_text("item,title\n3,Three\n4,Four\n")
    assert "1 deleted items, such as '4', stay deleted" in imcat("import", "items", "items.csv").stdout
    assert {"3", "4", "late", "uncatalogued"} & set(shop.items("fan", n=1000)) == {"late", "uncatalogued"}
    assert "early" in model.items.ids
    assert "early" in shop.items("fan", n=20)
    shop.send_json("PATCH", "/items/uncatalogued", {"hidden": True})
    assert "uncatalogued" not in shop.items("fan", n=1000)


def test_an_item_with_only_tags_reaches_those_who_like_them(shop):
    fans = [f"fan {n}" for n in range(8)]
    shop.record([{"user": fan, "item": 60 * n + k} for n, fan in enumerate(fans) for k in range(1, 7)])
    before = [shop.json("/recommend", user=fan, n=20)["items"] for fan in fans]
    shop.record({"user": "early", "item": "new 2"})
    assert shop.json("/recommend/early")["source"] == "popular"
    shop.change([{"item": f"new {n}", "tags": hobby.tags} for n, hobby in enumerate(HOBBIES)])
    for n, fan in enumerate(fans):
        assert [item for item in shop.items(fan, n=20) if item.startswith("new")] == [f"new {n}"]
        after = shop.json("/recommend", user=fan, n=20)["items"]
        assert [entry for entry in after if entry["item"] != f"new {n}"] == before[n][:19]
    [entry] = [entry for entry in after if entry["item"] == "new 7"]
    why = shop.json("/explain", user=fans[7], item="new 7")
    assert (why["score"], why["intents"][0]["intent"]) == (entry["score"], entry["intent"])
    assert "painting" in why["intents"][0]["tags"]
    for listed in (shop.items("early"), shop.listed("/similar/new 2")):
        assert {(int(item) - 1) // 60 for item in listed} == {2}
    shop.send_json("PATCH", "/items/new 7", {"tags": ["brand new tag"]})
    assert "new 7" not in shop.items(fans[7], n=20)
    assert shop.items(fans[7], tag="Brand new tag") == ["new 7"]


def test_one_items_change_leaves_other_lists_cached(shop):
    shop.record([{"user": f"fan {n}", "item": 60 * n + k} for n in range(8) for k in (1, 2)])

    def lists_ranked():
        """Each is written to Redis."""
        shop.redis.command("CONFIG RESETSTAT")
        for n in range(8):
            shop.items(f"fan {n}")
            shop.items(f"fan {n}", tag="jazz")
        return shop.redis.command("INFO", "commandstats").get("cmdstat_set", {"calls": 0})["calls"]

    assert lists_ranked() >= 8
    eventually(lambda: shop.redis.command("DBSIZE") == 16)
    eventually(lambda: lists_ranked() == 0)
    for change in [{"hidden": True}, {"title": "New"}, {"attributes": {"price": 1}}, {"tags": ["roses"]}]:
        shop.change({"item": 30, **change})
        assert lists_ranked() == 0
    shop.change({"item": "new", "tags": HOBBIES[3].tags})
    # The gardener's, by one worker or both.
    assert 1 <= lists_ranked() <= 2


@pytest.mark.parametrize("id_", ["a/b", "a:b", "50%", "x y", "🐈", "..", "a,b", "-1"])
def test_any_id_works_for_an_item_and_a_user_on_every_route(server, id_):
    item, user = id_, f"{id_} "
    path = "%2E%2E" if id_ == ".." else quote(item, safe="")
    assert server.send_json("PUT", f"/items/{path}", {"tags": ["jazz", f"tag {id_}"]})["item"] == item
    try:
        server.record({"user": user, "item": item})
        assert server.json(f"/users/{quote(user, safe='')}")["interactions"][0]["item"] == item
        assert server.listed(f"/similar/{path}") == server.listed("/similar", item=item)
        assert server.listed("/popular", tag=f"tag {id_}") == [item]
        assert server.listed("/popular", tag=f"tag {id_}", exclude=item) == []
        assert server.json("/rows", user=user)["rows"][0]["because"][0]["item"] == item
    finally:
        server.send_json("DELETE", "/items", item=item)


def test_many_new_items_bring_the_next_training_forward(shop, settings, database):
    shop.change([{"item": f"new {n}"} for n in range(MAX_OVERLAY)])
    shop.change([{"item": n, "title": "Changed"} for n in range(1, 481)])
    assert Triggers(settings, database).due([]) is None
    shop.change({"item": "one more"})
    assert Triggers(settings, database).due([]) == "items"


def test_items_stay_new_for_a_week_unless_there_are_too_many(home, settings, model, database, reader):
    now, watermark = datetime.now(UTC), model.manifest.training.watermark
    earlier = [(now - timedelta(days=days), watermark - days) for days in (8, 6)]
    training = model.manifest.training.model_copy(update={"predecessors": earlier})
    live = Versions(settings.models).publish(lambda folder: write_model(folder, model, model.tags, training))
    assert [revision for _, revision in job.predecessors(live, reader)] == [watermark - 6, watermark]
    with writing(database) as writer:
        writer.edit_items([(f"new {n}", lambda _: Item()) for n in range(MAX_OVERLAY)])
    assert job.predecessors(live, reader) == []
