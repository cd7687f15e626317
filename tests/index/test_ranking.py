from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imcat.cli.shop import HOBBIES, SHOP_TAGS
from imcat.core.history import History
from imcat.index.explanation import explain, profile
from imcat.index.ranking import Query, rank, rank_by_intent
from imcat.index.scoring import POOL, Scorer
from imcat.index.search import Indexes
from imcat.index.tastes import MAX_HISTORY, Tastes
from tests.histories import liking

EVERY_ITEM = np.arange(480)[None]
products = st.integers(1, 480).map(str)
liked = st.lists(products, min_size=1, max_size=30)
histories = st.builds(liking, liked, st.lists(products, max_size=60), st.lists(products, max_size=3))
queries = st.builds(Query, histories, st.integers(1, 500), st.none() | st.integers(0, 7))


def listed(model, history, n=10, intent=None):
    return rank(model, [Query(history, n, intent)])[0]


def hobbies(items):
    return [(int(item) - 1) // 60 for item in items]


@given(queries)
def test_a_list_is_what_scoring_every_item_would_give(model, query):
    scorer = Scorer(model, Tastes(model, [query.history]))
    [scores] = scorer.scores(EVERY_ITEM)
    merits = scores if query.intent is None else scorer.blend.merits(EVERY_ITEM, query.intent)[0]
    unseen = np.setdiff1d(EVERY_ITEM, model.items.numbers(query.history.items))
    [ranking] = rank(model, [query])
    found = model.items.numbers(ranking.items)
    assert len(set(found) & set(unseen)) == len(found) == min(query.n, len(unseen))
    np.testing.assert_allclose(merits[found], np.sort(merits[unseen])[::-1][: query.n], atol=1e-5)
    assert ranking.scores == scores[found].tolist()


@given(histories, st.integers(1, 480))
def test_a_shorter_list_is_the_start_of_a_longer(model, history, n):
    assert list(listed(model, history, n)[1:]) == [column[:n] for column in listed(model, history, 1000)[1:]]


@given(st.lists(histories | st.just(History()), min_size=2, max_size=6), st.sampled_from([20, 300]))
def test_a_batch_ranks_as_its_members_would_alone(model, batch, n):
    asked = [Query(history, n, intent) for history in batch for intent in (None, 3)]
    assert rank(model, asked) == [rank(model, [query])[0] for query in asked]


def test_tied_items_too_are_listed_alike_in_any_batch(model):
    twins = replace(
        model.embeddings, vectors=model.embeddings.vectors[np.arange(480) % 7], priors=np.zeros(480)
    )
    tied = replace(model, embeddings=twins, indexes=Indexes.build(twins))
    batch = [Query(liking(["1"], map(str, range(2, seen))), POOL) for seen in range(2, 150)]
    assert rank(tied, batch) == [rank(tied, [query])[0] for query in batch]


@pytest.mark.parametrize("left", [0, 1, 70])
@pytest.mark.parametrize("intent", [None, 2])
def test_a_user_who_has_seen_nearly_everything_gets_the_rest(model, left, intent):
    history = liking(model.items.ids[left:])
    for n in (POOL, 1000):
        assert sorted(listed(model, history, n, intent).items) == model.items.ids[:left]
    assert np.isfinite(explain(model, history, "1").score)


def test_each_intents_list_is_the_same_however_it_is_asked_for(model):
    history = liking(["1", "100"])
    assert rank_by_intent(model, history, 5, range(8)) == [listed(model, history, 5, k) for k in range(8)]


def test_without_known_likes_the_list_is_popular_and_unexplained(model):
    everyone = listed(model, History(), 6)
    likes = model.embeddings.likes
    assert likes[model.items.numbers(everyone.items)].tolist() == sorted(likes)[:-7:-1]
    history = liking(["unheard of"], disliked=everyone.items[:1])
    ranking = listed(model, history, 5)
    assert ranking == ("popular", everyone.items[1:], everyone.scores[1:], [None] * 5)
    assert explain(model, history, ranking.items[0]) == (ranking.scores[0], ranking.scores[0], [])
    assert profile(model, history) == []


def test_only_the_latest_likes_count(model):
    long = History(["1"] + ["2"] * MAX_HISTORY, [1] * (MAX_HISTORY + 1), range(MAX_HISTORY + 1))
    tastes = Tastes(model, [liking(["3"]), long, liking(["4"])])
    assert [model.items.ids[item] for item in tastes.items] == ["3", *long.items[1:], "4"]


def test_a_strong_like_outweighs_a_weak_one(model):
    for strengths, hobby in [([2, 0.3], 0), ([0.3, 2], 3)]:
        assert set(hobbies(listed(model, History(["1", "181"], strengths, [0, 0])).items)) == {hobby}


def test_recent_likes_weigh_more_only_if_the_model_says_so(model):
    old, new = ["1", "2", "3"], ["181", "182", "183"]
    sessions = History.of_session(old + new), History.of_session(new + old)
    assert listed(model, sessions[0]).items == listed(model, sessions[1]).items
    fickle = replace(model, recency=1.0)
    assert [set(hobbies(listed(fickle, session, 5).items)) for session in sessions] == [{3}, {0}]
    assert listed(fickle, liking(old + new)) == listed(model, liking(old + new))


def test_a_dislike_lowers_what_is_like_it_but_likes_still_lead(model):
    likes = ["1", "2", "181", "182"]
    plain, put_off = (listed(model, liking(likes, **{kind: "345"}), 20) for kind in ("seen", "disliked"))
    assert hobbies(put_off.items).count(0) < hobbies(plain.items).count(0)
    grumpy = liking(["181"], disliked=map(str, range(1, 180)))
    assert set(hobbies(listed(model, grumpy).items)) == {3}


def test_the_shops_hobbies_are_recovered_as_intents(model):
    found = {frozenset(intent.tags) - set(SHOP_TAGS) for intent in model.intents}
    assert found == {frozenset(hobby.tags) for hobby in HOBBIES}
    assert {intent.label.split(", ")[0] for intent in model.intents} == {hobby.tags[0] for hobby in HOBBIES}
    assert not any(tag in intent.label for intent in model.intents for tag in SHOP_TAGS)


@pytest.mark.parametrize("number", range(8))
def test_a_hobby_leads_its_customers_profile_and_fills_its_intents_list(model, number):
    likes = liking([str(60 * number + n) for n in (1, 2, 3)])
    intents = profile(model, likes)
    assert sum(reason.contribution for reason in intents) == pytest.approx(1)
    assert HOBBIES[number].tags[0] in intents[0].tags
    for history in (likes, History()):
        assert set(hobbies(listed(model, history, 10, intents[0].intent).items)) == {number}
