import time

import pytest

from imcat.cli.shop import HOBBIES
from imcat.service.schemas import answers
from tests.index.test_ranking import hobbies
from tests.processes import site


def ids(answer):
    return [entry["item"] for entry in answer["items"]]


def test_groups_with_disjoint_tastes_get_different_lists_after_three_interactions(server):
    server.record([{"user": f"group {g}", "item": 60 * g + n} for g in (1, 5) for n in (1, 2, 3)])
    assert [set(hobbies(server.items(f"group {g}"))) for g in (1, 5)] == [{1}, {5}]


@pytest.mark.parametrize("number", [0, 6])
def test_stated_tags_alone_give_a_list_and_its_reasons(server, number):
    tag = HOBBIES[number].tags[2]
    session = {"liked_tags": [tag.upper(), "unheard of"]}
    answer = server.send_json("POST", "/recommend", session)
    assert answer["source"] == "personal"
    assert all(tag in server.json(f"/items/{item}")["tags"] for item in ids(answer))
    why = server.send_json("POST", "/explain", session | {"item": ids(answer)[0]})
    assert (why["score"], why["intents"][0]["tags"]) == (answer["items"][0]["score"], [tag])
    mixed = server.send_json("POST", "/recommend", session | {"history": [190], "n": 25})
    assert set(hobbies(ids(mixed))) == {number, 3}


def test_a_session_takes_its_options_in_the_body_or_the_query(server):
    in_body = server.send_json("POST", "/recommend", {"history": [1], "tag": "jazz", "n": 3})
    assert (
        server.send_json("POST", "/recommend", {"history": [1]}, tag="jazz", n=3)["items"] == in_body["items"]
    )
    assert server.post("/recommend?n=2", json={"n": 3}).json()["errors"][0]["field"] == "n"
    assert server.send_json("POST", "/recommend", {"liked_tags": ["unheard of"]})["source"] == "popular"


def test_similar_items_share_the_items_hobby_and_never_include_it(server):
    answer = server.json("/similar/130", n=30, allow_seen=True)
    assert answers.Recommendations.model_validate(answer).source == "similar"
    assert set(hobbies(ids(answer))) == {2}
    assert "130" not in server.listed("/similar/130", n=1000)
    [other] = [i["intent"] for i in server.json("/intents")["intents"] if "guitar" in i["tags"]]
    within = server.json("/similar/130", intent=other)["items"]
    assert {entry["intent"] for entry in within} == {other}
    assert hobbies(entry["item"] for entry in within).count(2) < 5


def test_popular_is_what_a_stranger_gets(server):
    assert server.json("/popular", n=30)["items"] == server.json("/recommend/nobody at all", n=30)["items"]


def test_trending_counts_the_likes_in_its_window_and_forgets_an_erased_user_at_once(shop):
    def likes(item, users, hours_ago, **more):
        return [
            {"user": f"{item} {n}", "item": item, "time": time.time() - 3600 * hours_ago, **more}
            for n in range(users)
        ]

    # The shop's own purchases arrived just now; these outweigh them.
    shop.record(
        likes(7, 900, 0.5) + likes(8, 1200, 30) + likes(9, 1500, 0.5, type="dislike") + likes(10, 1500, -24)
    )
    assert shop.listed("/trending", n=1) == ["7"]
    assert shop.listed("/trending", n=2, window="7d") == ["8", "7"]
    first = shop.json("/trending", n=1)
    assert first["source"] == "trending"
    shop.send_json("DELETE", "/users/7 0")
    assert shop.json("/trending", n=1)["items"][0]["score"] == first["items"][0]["score"] - 1


def test_rows_are_the_users_own_intents_and_each_can_be_paged(server):
    server.record([{"user": "two hobbies", "item": item} for item in (1, 2, 3, 4, 361, 362)])
    answer = server.json("/rows/two hobbies", n=6, where="price<100")
    assert answers.Rows.model_validate(answer).model_dump(exclude_unset=True) == answer
    camping, guitar = answer["rows"]
    assert (camping["label"].split(",")[0], guitar["label"].split(",")[0]) == ("camping", "guitar")
    assert (hobbies(ids(camping)), hobbies(ids(guitar))) == ([0] * 6, [6] * 6)
    assert {cause["item"] for cause in guitar["because"][:2]} == {"361", "362"}
    options = {"intent": guitar["intent"], "where": "price<100"}
    more = server.items("two hobbies", n=4, cursor=guitar["next"], **options)
    assert ids(guitar) + more == server.items("two hobbies", n=10, **options)
    session = server.send_json(
        "POST", "/rows", {"history": [1, 2, 3, 4, 361, 362], "n": 6, "where": "price<100"}
    )
    assert [row["items"] for row in session["rows"]] == [camping["items"], guitar["items"]]


def test_rows_never_repeat_an_item_and_a_stranger_gets_popular_ones(server):
    answer = server.json("/rows/nobody at all", n=100, rows=8)
    shown = [item for row in answer["rows"] for item in ids(row)]
    assert (answer["source"], len(shown), len(set(shown))) == ("popular", 480, 480)


def test_diversity_spreads_a_list_over_the_users_intents_and_changes_no_score(server):
    server.record([{"user": "mostly camping", "item": item} for item in [*range(1, 13), 121, 122, 301]])
    scores = {
        entry["item"]: entry["score"] for entry in server.json("/recommend/mostly camping", n=1000)["items"]
    }
    counts = []
    for diversity in (0, 0.5, 1):
        entries = server.json("/recommend/mostly camping", diversity=diversity)["items"]
        assert all(entry["score"] == scores[entry["item"]] for entry in entries)
        found = hobbies(entry["item"] for entry in entries)
        counts.append(found.count(0))
    assert counts[0] > counts[1] > counts[2] >= 5
    assert set(found) == {0, 2, 5}


def test_a_setting_allows_seen_items_but_never_disliked_ones(home):
    with site(home, {"IMCAT_ALLOW_SEEN": "true"}) as server:
        server.record([{"user": "u", "item": item, "type": "purchase"} for item in (1, 2, 3)])
        server.record({"user": "u", "item": 3, "type": "dislike"})
        assert {"1", "2"} < set(server.items("u", n=60))
        assert "3" not in server.items("u", n=1000)
        assert not {"1", "2"} & set(server.items("u", n=1000, allow_seen=False))
        top = server.json("/recommend/u")["items"][0]
        assert server.json("/explain", user="u", item=top["item"])["score"] == top["score"]
