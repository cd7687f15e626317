from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imcat.cli.shop import HOBBIES, SHOP_TAGS
from imcat.core.history import History
from imcat.index.catalogue import Catalogue
from imcat.index.explanation import explain, profile
from imcat.index.pages import Listing, pages
from imcat.index.ranking import Orders
from imcat.index.scoring import POOL, Scorer
from imcat.index.search import Indexes
from imcat.index.tastes import MAX_HISTORY, Tastes
from tests.histories import liking

EVERY_ITEM = np.arange(480)[None]
products = st.integers(1, 480).map(str)
liked = st.lists(products, min_size=1, max_size=30)
histories = st.builds(liking, liked, st.lists(products, max_size=60), st.lists(products, max_size=3))
intents = st.none() | st.integers(0, 7)


def tastes_of(catalogue, *histories):
    return Tastes(catalogue.stock, histories)


def lists(catalogue, histories, *listing, **options):
    orders = Orders(tastes_of(catalogue, *histories))
    return [page.ranking for page in pages(catalogue, Listing(*listing, **options), orders)]


def listed(catalogue, history, n=10, *listing, **options):
    return lists(catalogue, [history], n, *listing, **options)[0]


def explained(catalogue, history, item):
    return explain(catalogue, tastes_of(catalogue, history), item)


def changed(catalogue, **changes):
    return Catalogue(replace(catalogue.model, **changes), catalogue.facts.reader)


def hobbies(items):
    return [(int(item) - 1) // 60 for item in items]


@given(histories, st.integers(0, 7))
def test_an_intents_list_is_by_that_intents_part_of_the_blend(catalogue, model, history, intent):
    blend = Scorer(tastes_of(catalogue, history)).blend
    parts = (blend.gates(EVERY_ITEM) * blend.by_intent(EVERY_ITEM)[..., intent]).sum(axis=0)[0]
    merits = parts + model.baselines_of(slice(None), intent)
    found = model.items.numbers(listed(catalogue, history, 20, intent).items)
    unseen = np.delete(merits, model.items.numbers(history.items))
    np.testing.assert_allclose(merits[found], np.sort(unseen)[::-1][:20], atol=1e-4)


@given(histories, st.integers(1, 480))
def test_a_shorter_list_is_the_start_of_a_longer(catalogue, history, n):
    assert list(listed(catalogue, history, n)[1:]) == [
        column[:n] for column in listed(catalogue, history, 1000)[1:]
    ]


def test_tied_items_too_are_listed_alike_in_any_batch(catalogue, model):
    twins = replace(
        model.embeddings, vectors=model.embeddings.vectors[np.arange(480) % 7], priors=np.zeros(480)
    )
    tied = changed(catalogue, embeddings=twins, indexes=Indexes.build(twins))
    batch = [liking(["1"], map(str, range(2, seen))) for seen in range(2, 150)]
    assert lists(tied, batch, POOL - 1) == [listed(tied, history, POOL - 1) for history in batch]


def test_without_known_likes_the_list_is_popular_and_unexplained(catalogue, model):
    everyone = listed(catalogue, History(), 6)
    likes = model.embeddings.likes
    assert likes[model.items.numbers(everyone.items)].tolist() == sorted(likes)[:-7:-1]
    history = liking(["unheard of"], disliked=everyone.items[:1])
    ranking = listed(catalogue, history, 5)
    assert ranking == ("popular", everyone.items[1:], everyone.scores[1:], [None] * 5)
    assert explained(catalogue, history, ranking.items[0]) == (ranking.scores[0], ranking.scores[0], [])
    assert not list(profile(catalogue, tastes_of(catalogue, history)))


def test_only_the_latest_likes_count(catalogue, model):
    long = History(["1"] + ["2"] * MAX_HISTORY, [1] * (MAX_HISTORY + 1), range(MAX_HISTORY + 1))
    tastes = tastes_of(catalogue, liking(["3"]), long, liking(["4"]))
    assert [model.items.ids[item] for item in tastes.items] == ["3", *long.items[1:], "4"]


def test_a_strong_like_outweighs_a_weak_one(catalogue):
    for strengths, hobby in [([2, 0.3], 0), ([0.3, 2], 3)]:
        assert set(hobbies(listed(catalogue, History(["1", "181"], strengths, [0, 0])).items)) == {hobby}


def test_recent_likes_weigh_more_only_if_the_model_says_so(catalogue):
    old, new = ["1", "2", "3"], ["181", "182", "183"]
    sessions = History.of_session(old + new), History.of_session(new + old)
    assert listed(catalogue, sessions[0]).items == listed(catalogue, sessions[1]).items
    fickle = changed(catalogue, recency=1.0)
    assert [set(hobbies(listed(fickle, session, 5).items)) for session in sessions] == [{3}, {0}]
    assert listed(fickle, liking(old + new)) == listed(catalogue, liking(old + new))


def test_a_dislike_lowers_what_is_like_it_but_likes_still_lead(catalogue):
    likes = ["1", "2", "181", "182"]
    plain, put_off = (listed(catalogue, liking(likes, **{kind: "345"}), 20) for kind in ("seen", "disliked"))
    assert hobbies(put_off.items).count(0) < hobbies(plain.items).count(0)
    grumpy = liking(["181"], disliked=map(str, range(1, 180)))
    assert set(hobbies(listed(catalogue, grumpy).items)) == {3}


def test_the_shops_hobbies_are_recovered_as_intents(model):
    found = {frozenset(intent.tags) - set(SHOP_TAGS) for intent in model.intents}
    assert found == {frozenset(hobby.tags) for hobby in HOBBIES}
    assert {intent.label.split(", ")[0] for intent in model.intents} == {hobby.tags[0] for hobby in HOBBIES}
    assert not any(tag in intent.label for intent in model.intents for tag in SHOP_TAGS)


@pytest.mark.parametrize("number", range(8))
def test_a_hobby_leads_its_customers_profile_and_fills_its_intents_list(catalogue, number):
    likes = liking([str(60 * number + n) for n in (1, 2, 3)])
    intents = list(profile(catalogue, tastes_of(catalogue, likes)))
    assert sum(reason.contribution for reason in intents) == pytest.approx(1)
    assert HOBBIES[number].tags[0] in intents[0].tags
    for history in (likes, History()):
        assert set(hobbies(listed(catalogue, history, 10, intents[0].intent).items)) == {number}
