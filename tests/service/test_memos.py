"""An answer that is sent again, and requests that are answered together."""

from concurrent.futures import ThreadPoolExecutor

from imcat.service.cache import LocalCache


def test_an_answer_that_is_sent_again_has_a_new_request(server):
    answers = [server.json("/recommend/1") for _ in range(6)]
    assert len({answer.pop("request") for answer in answers}) == 6
    assert answers == answers[:1] * 6


def test_rows_and_explanations_follow_likes_and_titles(shop):
    shop.record({"user": "again", "item": 1})

    def causes():
        found = [shop.json(path, user="again") for path in ("/rows", "/explain") for _ in range(4)]
        reasons = [answer.get("rows") or answer["intents"] for answer in found]
        return {frozenset(cause["title"] for one in some for cause in one["because"]) for some in reasons}

    assert len(causes()) == 1
    shop.change([{"item": 1, "title": "One"}, {"item": 2, "title": "Two"}])
    assert causes() == {frozenset({"One"})}
    shop.record({"user": "again", "item": 2})
    assert causes() == {frozenset({"One", "Two"})}


def test_writes_that_share_a_commit_are_each_counted_or_refused_alone(server):
    def post(n):
        likes = [
            {"user": f"crowd {n % 10}", "item": 7, "id": f"crowd {n % 10}"},
            {"user": f"crowd {n}", "item": 8},
        ]
        return server.post(
            "/interactions", json=[*likes, {"user": "crowd", "item": 1, "type": "bad"}] if n >= 50 else likes
        )

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(post, range(60)))
    assert [answer.status_code for answer in answers] == [200] * 50 + [422] * 10
    counts = [answer.json()["accepted"] for answer in answers[:50]]
    assert [sorted(counts[n::10]) for n in range(10)] == [[1, 1, 1, 1, 2]] * 10


def test_a_local_cache_keeps_what_is_asked_for_within_its_size():
    cache = LocalCache(100)
    for n in range(50):
        cache.keep(n, f"value {n}", 10)
        assert cache.get(0) == "value 0"
    cache.keep("huge", "value", 60)
    assert cache.get("huge") is None
    assert [n for n in range(1, 40) if cache.get(n)] == []
    assert cache.get(49)
