"""What holds of any model's orders and explanations, for any history."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imcat.core.history import History
from imcat.index.newcomers import Arrivals
from imcat.index.pages import Listing, from_whole
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from tests.histories import liking
from tests.index.test_newcomers import stock_with, tag_lists
from tests.index.test_ranking import EVERY_ITEM, explained, histories, listed, lists, tastes_of

few = settings(max_examples=20)
intents = st.none() | st.integers(0, 7)


def within(model, intent):
    return intent and intent % len(model.intents)


@few
@given(histories, st.integers(1, 500), st.booleans())
def test_a_list_is_what_scoring_every_item_would_give(catalogue, model, history, n, allow_seen):
    [scores] = Orders(tastes_of(catalogue, history)).scorer.scores(EVERY_ITEM).tolist()
    barred = {item for item, strength in zip(*history[:2], strict=True) if strength < 0 or not allow_seen}
    best = sorted(zip(model.items.ids, scores, strict=True), key=lambda pair: -pair[1])
    ranking = listed(catalogue, history, n, allow_seen=allow_seen)
    assert list(zip(*ranking[1:3], strict=True)) == [pair for pair in best if pair[0] not in barred][:n]


@few
@given(histories | st.just(History()), intents, st.booleans())
def test_a_head_is_the_start_of_the_whole_order(catalogue, model, history, intent, allow_seen):
    orders, intent = Orders(tastes_of(catalogue, history)), within(model, intent)
    [head] = orders.heads(intent, allow_seen)
    # A stranger gets only the items that are at home in the intent, which may be few.
    assert len(head.items) > (40 if head.source == "personal" else 0)
    assert from_whole(catalogue, Listing(len(head.items), intent, allow_seen), orders)[
        0
    ].ranking == head.named(catalogue.stock)


@few
@given(
    st.lists(histories | st.just(History()), min_size=2, max_size=6),
    st.sampled_from([20, 300]),
    intents,
    st.booleans(),
)
def test_a_batch_ranks_as_its_members_would_alone(catalogue, model, batch, n, intent, allow_seen):
    listing = n, within(model, intent), allow_seen
    assert lists(catalogue, batch, *listing) == [listed(catalogue, history, *listing) for history in batch]


@pytest.mark.parametrize("left", [0, 1, 70])
@pytest.mark.parametrize("intent", [None, 0])
def test_a_user_who_has_seen_nearly_everything_gets_the_rest(catalogue, model, left, intent):
    history = liking(model.items.ids[left:])
    for n in (100, 1000):
        assert sorted(listed(catalogue, history, n, intent).items) == model.items.ids[:left]
    assert np.isfinite(explained(catalogue, history, "1").score)


@few
@given(histories)
def test_an_explanation_adds_up_to_the_listed_score_in_the_pool_and_beyond(catalogue, history):
    ranking = listed(catalogue, history, 300)
    for item, score, intent in list(zip(*ranking[1:], strict=True))[::75]:
        why = explained(catalogue, history, item)
        assert why.score == score
        assert why.baseline + sum(reason.contribution for reason in why.reasons) == pytest.approx(score)
        assert intent == (why.reasons[0].intent if why.reasons[0].contribution > 0 else None)
        assert {cause.item for reason in why.reasons for cause in reason.because} <= set(history.liked)


@few
@given(histories, tag_lists)
def test_contributions_split_by_likes_and_either_may_be_new(model, history, tags):
    stock = stock_with(model, [*tags, [0, 1]])
    scorer = Orders(Tastes(stock, [history.joined(liking(["new 00"]))])).scorer
    # Multi-IAIGCN's score of a learnt item has a part that no one like accounts for.
    for item in (0, stock.size - 1)[model.has_own_intents :]:
        [[contributions]] = scorer.contributions(np.array([[item]]))
        np.testing.assert_allclose(scorer.terms(item).sum(axis=0), contributions, rtol=1e-3, atol=1e-3)


def test_the_leading_cause_matters_more_than_another_like(catalogue):
    rng, wins = np.random.default_rng(0), []
    for _ in range(100):
        likes = [str(n) for n in 1 + rng.choice(180, 10, replace=False)]
        item = rng.choice(listed(catalogue, liking(likes)).items)
        cause = explained(catalogue, liking(likes), item).reasons[0].because[0].item
        other = rng.choice([like for like in likes if like != cause])
        without = [explained(catalogue, liking(likes).without([gone]), item).score for gone in (cause, other)]
        wins.append(without[0] < without[1])
    # The shop's likes within a hobby are nearly interchangeable, so near ties are common. Chance is 0.5.
    assert np.mean(wins) >= (0.7 if catalogue.model.backbone else 0.8)


@few
@given(histories, tag_lists)
def test_new_items_move_no_other_items_score(model, history, tags):
    stocks = Stock(model), stock_with(model, tags)
    np.testing.assert_array_equal(
        *(Orders(Tastes(one, [history])).scorer.scores(EVERY_ITEM) for one in stocks)
    )


@few
@given(histories, tag_lists, intents)
def test_the_places_that_a_reach_calls_unmoved_are_so(model, history, tags, intent):
    stock, before = stock_with(model, tags), Orders(Tastes(Stock(model), [history]))
    [reach] = before.scorer.reaches(intent := within(model, intent))
    [old], [new] = before.heads(intent), Orders(Tastes(stock, [history])).heads(intent)
    unmoved = Arrivals.of(stock.shelves[1], np.arange(len(tags))).unmoved(reach)
    assert old.items[:unmoved].tolist() == new.items[:unmoved].tolist()
