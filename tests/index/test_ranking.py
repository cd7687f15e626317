import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imcat.cli.shop import HOBBIES, SHOP_TAGS
from imcat.core.errors import NotFoundError
from imcat.core.interactions import History
from imcat.index.explanation import explain, profile
from imcat.index.model import MAX_HISTORY
from imcat.index.ranking import Query, rank
from imcat.index.versions import Versions
from tests.index.test_versions import copy_of

products = st.integers(1, 480).map(str)
liked = st.lists(products, min_size=1, max_size=30, unique=True)
histories = st.builds(
    lambda likes, others: History(likes, likes + others), liked, st.lists(products, max_size=60)
)
queries = st.builds(Query, histories, st.integers(1, 500), st.none() | st.integers(0, 7))


def user_vector(model, history):
    arrays = model.arrays
    total = sum(
        arrays.history_weights[n] * arrays.vectors[n].astype(float)
        for n in model.items.numbers(history.liked)
    )
    return total / np.linalg.norm(total)


@given(queries)
def test_faiss_gives_what_scoring_every_item_would(model, query):
    parts = (model.arrays.vectors * user_vector(model, query.history)).sum(axis=2)
    scores = parts.sum(axis=1) + model.arrays.priors
    merit = scores if query.intent is None else parts[:, query.intent] + model.arrays.priors
    unseen = np.setdiff1d(np.arange(480), model.items.numbers(query.history.seen))
    [ranking] = rank(model, [query])
    listed = model.items.numbers(ranking.items)
    assert len(set(listed) & set(unseen)) == len(listed) == min(query.n, len(unseen))
    np.testing.assert_allclose(merit[listed], np.sort(merit[unseen])[::-1][: query.n], atol=1e-6)
    np.testing.assert_allclose(ranking.scores, scores[listed], atol=1e-6)


@given(st.lists(queries, min_size=2, max_size=6))
def test_a_batch_ranks_as_its_members_would_alone(model, batch):
    assert rank(model, batch) == [rank(model, [query])[0] for query in batch]


@given(histories)
def test_an_explanation_adds_up_to_the_listed_score(model, history):
    [ranking] = rank(model, [Query(history, 3)])
    for item, score, intent in zip(*ranking[1:], strict=True):
        why = explain(model, history, item)
        assert why.score == score
        assert why.baseline + sum(reason.contribution for reason in why.reasons) == pytest.approx(
            score, abs=1e-12
        )
        assert why.reasons[0].intent == intent


def test_tied_items_too_are_listed_alike_in_any_batch(model, tmp_path):
    twins = copy_of(model, vectors=model.arrays.vectors[np.arange(480) % 7], priors=np.zeros(480))
    tied = Versions(tmp_path).publish(twins)
    batch = [Query(History(["1"], ["1"]), n) for n in range(1, 150)]
    assert rank(tied, batch) == [rank(tied, [query])[0] for query in batch]


def tags_of(model, item):
    return {model.tags[tag] for tag in model.arrays.item_tags[[model.items.number(item)]].indices}


@given(liked, products)
def test_reasons_are_the_models_own_terms(model, likes, item):
    arrays, numbers = model.arrays, model.items.numbers(likes)
    terms = arrays.history_weights[numbers, None, None] * arrays.vectors[numbers]
    target = arrays.vectors[model.items.number(item)] - arrays.vectors.mean(axis=0)
    parts = (terms * target).sum(axis=2) / np.linalg.norm(terms.sum(axis=0))
    shared = tags_of(model, item) & set().union(*(tags_of(model, other) for other in likes))
    for reason in explain(model, History(likes, likes), item).reasons:
        column = parts[:, reason.intent]
        assert reason.contribution == pytest.approx(column.sum(), abs=1e-5)
        assert sum(cause.contribution for cause in reason.because) == pytest.approx(
            np.sort(column.clip(min=0))[-5:].sum(), abs=1e-5
        )
        for cause in reason.because:
            assert cause.contribution == pytest.approx(column[likes.index(cause.item)], abs=1e-5)
        assert set(reason.tags) == shared & set(model.intents[reason.intent].tags)


def test_without_known_likes_the_list_is_popular_and_unexplained(model):
    [everyone] = rank(model, [Query(History([], []), 6)])
    assert (
        model.arrays.likes[model.items.numbers(everyone.items)].tolist() == sorted(model.arrays.likes)[:-7:-1]
    )
    history = History(["unheard of"], ["unheard of", everyone.items[0]])
    [ranking] = rank(model, [Query(history, 5)])
    assert ranking == ("popular", everyone.items[1:], everyone.scores[1:], [None] * 5)
    assert explain(model, history, ranking.items[0]) == (ranking.scores[0], ranking.scores[0], [])
    assert profile(model, history) == []


def test_only_the_latest_likes_count(model):
    assert set(model.taste(["1"] + ["2"] * MAX_HISTORY).items) == {model.items.number("2")}


def test_an_unknown_item_has_no_explanation(model):
    with pytest.raises(NotFoundError):
        explain(model, History(["1"], ["1"]), "unheard of")


def test_the_shops_hobbies_are_recovered_as_intents(model):
    found = {frozenset(intent.tags) - set(SHOP_TAGS) for intent in model.intents}
    assert found == {frozenset(hobby.tags) for hobby in HOBBIES}
    assert {intent.label.split(", ")[0] for intent in model.intents} == {hobby.tags[0] for hobby in HOBBIES}
    assert not any(tag in intent.label for intent in model.intents for tag in SHOP_TAGS)


@pytest.mark.parametrize("number", range(8))
def test_a_hobby_leads_its_customers_profile_and_fills_its_intents_list(model, number):
    likes = [str(60 * number + n) for n in (1, 2, 3)]
    intents = profile(model, History(likes, likes))
    assert sum(reason.contribution for reason in intents) == pytest.approx(1)
    assert HOBBIES[number].tags[0] in intents[0].tags
    for history in (History(likes, likes), History([], [])):
        [ranking] = rank(model, [Query(history, 10, intents[0].intent)])
        assert {(int(item) - 1) // 60 for item in ranking.items} == {number}
