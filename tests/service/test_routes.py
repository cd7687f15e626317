import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from imcat.service.schemas import answers


def test_a_list_has_titles_and_falling_scores(server):
    answer = server.json("/recommend/1")
    assert answers.Recommendations.model_validate(answer).model_dump(exclude={"arm"}) == answer
    assert (answer["user"], answer["source"], len(answer["items"])) == ("1", "personal", 10)
    assert all(entry["title"] for entry in answer["items"])
    scores = [entry["score"] for entry in answer["items"]]
    assert scores == sorted(scores, reverse=True)
    assert server.json("/recommend/1", n=1000)["items"][:10] == answer["items"]
    assert server.json("/recommend/1")["request"] != answer["request"]


@pytest.mark.parametrize("options", [{}, {"intent": 2}])
def test_explain_gives_the_listed_score_in_parts(server, options):
    for entry in server.json("/recommend/2", n=3, **options)["items"]:
        why = server.json("/explain", user="2", item=entry["item"])
        assert answers.Explanation.model_validate(why).model_dump(exclude_unset=True) == why
        assert why["score"] == entry["score"]
        assert why["baseline"] + sum(i["contribution"] for i in why["intents"]) == pytest.approx(
            entry["score"]
        )
        assert all(cause["title"] for cause in why["intents"][0]["because"])


def test_explain_without_an_item_gives_each_intents_list(server):
    answer = server.json("/explain", user="3")
    assert answers.Profile.model_validate(answer).model_dump(exclude_unset=True) == answer
    assert len(answer["intents"]) == 8
    for intent in answer["intents"]:
        assert intent["items"] == server.json("/recommend/3", n=5, intent=intent["intent"])["items"]


def test_a_session_is_answered_as_a_user_with_its_history(server):
    server.record([{"user": "like a session", "item": item} for item in (5, 70)])
    listed = server.post("/recommend", json={"history": [5, "70"], "n": 4}).json()
    assert listed["items"] == server.json("/recommend/like a session", n=4)["items"]
    why = server.post("/explain", json={"history": [5, 70], "item": 6}).json()
    assert why == server.json("/explain", user="like a session", item="6") | {"user": None}


def test_intents_list_their_tags(server, model):
    intents = server.json("/intents")["intents"]
    assert [intent["label"] for intent in intents] == [intent.label for intent in model.intents]
    assert server.json("/intents/3") == vars(model.intents[3]) | {"learnt_label": model.intents[3].label}


def test_an_interaction_changes_the_very_next_list_on_every_worker(server):
    for _ in range(8):
        top = server.items("10")[0]
        assert server.record({"user": "10", "item": top}) == {"accepted": 1, "duplicates": 0}
        assert top not in server.items("10")


def test_a_new_user_is_popular_until_their_first_interaction(server):
    popular = server.json("/recommend/newcomer")
    assert popular["source"] == "popular"
    server.record({"user": "newcomer", "item": 130})
    answer = server.json("/recommend/newcomer")
    assert answer["source"] == "personal"
    assert all(120 < int(entry["item"]) <= 180 for entry in answer["items"])
    assert server.json("/recommend/stranger")["items"] == popular["items"]


@pytest.mark.parametrize("verdict", [{"type": "dislike"}, {"type": "rating", "value": 1}])
def test_a_disliked_item_is_neither_shown_nor_liked(server, verdict):
    user, top = f"critic {verdict['type']}", server.items("stranger")[0]
    server.record([{"user": user, "item": top, **verdict}, {"user": user, "item": top, "type": "view"}])
    assert server.json("/recommend", user=user)["source"] == "popular"
    assert top not in server.items(user, n=1000)


def test_repeats_count_once_however_the_time_is_spelt(server):
    times = ["2026-03-01T00:00:00Z", "2026-03-01T08:00:00+08:00", "2026-03-01T00:00:00", 1772323200]
    batch = [{"user": 77001, "item": "1", "time": time} for time in times]
    assert server.record(batch) == {"accepted": 1, "duplicates": 3}
    assert server.record(batch) == {"accepted": 0, "duplicates": 4}
    assert server.record(batch[0] | {"user": "77001", "id": "order-1", "request": "r"})["accepted"] == 1


def test_concurrent_posts_each_get_their_own_answer(server):
    def post(n):
        rows = [
            {"user": f"crowd {n}", "item": item, "type": "rating", "value": n % 7} for item in range(n + 1)
        ]
        return server.post("/interactions", json=rows).json().get("accepted")

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(post, range(48))) == [None if n % 7 == 6 else n + 1 for n in range(48)]


def test_any_id_works_in_path_and_query_and_has_its_own_list(server):
    users = ["a/b", "a:b", "50%", "x y", "🐈", "a%2Fb", "?n=1", "a/"]
    server.record([{"user": user, "item": 60 * n + 1} for n, user in enumerate(users)])
    for n, user in enumerate(users):
        answer = server.json(f"/recommend/{quote(user, safe='')}")
        assert (answer["user"], (int(answer["items"][0]["item"]) - 1) // 60) == (user, n)
        assert answer["items"] == server.json("/recommend", user=user)["items"]


@pytest.mark.parametrize(
    ("path", "status", "field"),
    [
        ("/recommend/1?n=0", 422, "n"),
        ("/recommend/1?n=1001", 422, "n"),
        ("/recommend/1?n=many", 422, "n"),
        ("/recommend/1?intent=8", 422, "intent"),
        ("/recommend/1?intnet=1", 422, "intnet"),
        ("/recommend/1?user=2", 422, "user"),
        ("/recommend", 422, "user"),
        ("/recommend/", 422, "user"),
        ("/recommend/a%00", 422, "user"),
        ("/recommend/" + "x" * 513, 422, "user"),
        ("/explain?item=1", 422, "user"),
        ("/explain?user=1&item=unheard", 404, "item"),
        ("/intents/8", 404, "intent"),
        ("/intents/first", 422, "intent"),
        ("/recommend?user=%FF", 422, "query"),
        ("/recommend/1?n=1&n=2", 422, "n"),
        ("/recommend/1?tag=+", 422, "tag[0]"),
        ("/recommend/1?where=price", 422, "where[0]"),
        ("/recommend/1?where=price=>3", 422, "where[0]"),
        ("/recommend/1?where=price>cheap", 422, "where[0]"),
        ("/recommend/1?where=brand=[Alder", 422, "where[0]"),
        ("/recommend/1?max_per=brand", 422, "max_per[0]"),
        ("/recommend/1?max_per=brand:0", 422, "max_per[0]"),
        ("/recommend/1?max_per=brnad:1", 422, "max_per"),
        ("/recommend/1?diversity=nan", 422, "diversity"),
        ("/recommend/1?cursor=é", 422, "cursor"),
        ("/similar/unheard", 404, "item"),
        ("/trending?window=2y", 422, "window"),
        ("/items/unheard", 404, "item"),
        ("/users/unheard", 404, "user"),
    ],
)
def test_a_bad_read_names_its_field(server, path, status, field):
    answer = server.get(path)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json")
    assert [error["field"] for error in answer.json()["errors"]] == [field]
    assert answer.json()["detail"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    ("entry", "field"),
    [
        ('{"user": "u"}', "[1].item"),
        ('{"user": true, "item": 1}', "[1].user"),
        ('{"user": 1.5, "item": 1}', "[1].user"),
        ('{"user": "", "item": 1}', "[1].user"),
        ('{"user": "u", "item": 1, "type": "wish"}', "[1].type"),
        ('{"user": "u", "item": 1, "type": "rating"}', "[1].value"),
        ('{"user": "u", "item": 1, "type": "rating", "value": 9}', "[1].value"),
        ('{"user": "u", "item": 1, "value": NaN}', "[1].value"),
        ('{"user": "u", "item": 1, "time": "yesterday"}', "[1].time"),
        ('{"user": "u", "item": 1, "time": {}}', "[1].time"),
        ('{"user": "u", "item": 1, "rating": 1}', "[1].rating"),
        ('{"user": "\\ud800", "item": 1}', "body"),
        ("{", "body"),
        pytest.param("[" * 5000 + "]" * 5000, "body", id="deep"),
        pytest.param(",".join(['{"user": "u", "item": 1}'] * 10_000), "body", id="long"),
    ],
)
def test_a_bad_entry_is_named_and_its_batch_refused_whole(server, entry, field):
    answer = server.post("/interactions", content=f'[{{"user": "refused", "item": 1}}, {entry}]')
    assert answer.status_code == 422
    assert [error["field"] for error in answer.json()["errors"]] == [field]
    assert server.json("/recommend/refused")["source"] == "popular"


def test_a_body_that_is_cut_off_stores_nothing(server):
    with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
        head = b"POST /interactions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
        connection.sendall(head + b'{"user": "cut off", "item": 1}')
    assert server.json("/recommend/cut off")["source"] == "popular"
    assert "Traceback" not in server.log()


def test_unknown_routes_and_methods_are_problems_too(server):
    assert server.get("/nowhere").json()["status"] == 404
    assert "control characters" in server.delete("/users/1%0A").json()["detail"]
    assert server.delete("/intents").json()["status"] == 405
