import time
from pathlib import Path

from imcat.service.cache import LIFETIME
from imcat.service.schemas import answers
from tests.processes import imcat


def test_a_users_interactions_are_paged_latest_first(server):
    rows = [{"user": "pages", "item": f"i{n}", "time": 1772323200 + n // 2} for n in range(7)]
    server.record(
        [*rows, {"user": "pages", "item": 1, "type": "rating", "value": 4, "id": "x", "request": "r"}]
    )
    found, cursor = [], {}
    while cursor is not None:
        page = server.json("/users/pages", n=3, **cursor)
        answers.User.model_validate(page)
        found += page["interactions"]
        cursor = page["next"] and {"cursor": page["next"]}
    assert [row["item"] for row in found] == ["1", *(f"i{n}" for n in reversed(range(7)))]
    assert {"type": "rating", "value": 4, "id": "x", "request": "r"}.items() < found[0].items()
    assert found[-1]["time"] == "2026-03-01T00:00:00+00:00"


def test_an_erased_user_is_gone_from_every_answer_and_every_file(shop):
    user = "someone@example.com"
    shop.record([{"user": user, "item": n, "request": "their request"} for n in range(1, 300)])
    assert shop.items(user) != shop.listed("/popular")
    assert shop.delete(f"/users/{user}").status_code == 204
    assert shop.items(user) == shop.listed("/popular")
    assert shop.json("/explain", user=user)["intents"] == []
    assert shop.json("/rows", user=user)["source"] == "popular"
    assert shop.get(f"/users/{user}").status_code == 404
    assert shop.json("/users/1")["interactions"]

    stored = b"".join(path.read_bytes() for path in shop.home.rglob("*") if path.is_file())
    keys = shop.redis.command("KEYS", "*")
    cached = b"".join(key + shop.redis.command("GET", key) for key in keys)
    assert not any(secret in stored + cached for secret in (user.encode(), b"their request"))
    assert all(0 < shop.redis.command("TTL", key) <= LIFETIME for key in keys)


def test_the_past_does_not_come_back_but_the_user_may(shop):
    now = time.time()
    Path("old.csv").write_text(f"user,item,time\nu,1,\nu,2,{now - 9:.0f}\nu,3,{now + 9999:.0f}\nv,1,\n")
    imcat("import", "interactions", "old.csv")
    retried = {"user": "u", "item": 4, "id": "order 1"}
    shop.record(retried)
    shop.send_json("DELETE", "/users", user="u")

    assert "3 rows were left out" in imcat("import", "interactions", "old.csv").stdout
    assert shop.record([retried, {"user": "u", "item": 5, "time": now}]) == {"accepted": 0, "duplicates": 2}
    assert shop.record([retried, retried | {"request": "another"}]) == {"accepted": 0, "duplicates": 2}
    assert shop.get("/users/u").status_code == 404

    shop.record({"user": "u", "item": 1})
    Path("new.csv").write_text(f"user,item,time\nu,2,{now - 9:.0f}\nu,6,{time.time() + 1:.0f}\n")
    imcat("import", "interactions", "new.csv")
    assert {row["item"] for row in shop.json("/users/u")["interactions"]} == {"1", "6"}
