import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imcat.cli.shop import HOBBIES
from imcat.index.newcomers import Arrivals
from imcat.index.overlay import Overlay
from imcat.index.ranking import Orders
from imcat.index.scoring import Scorer
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from tests.histories import liking
from tests.index.test_ranking import EVERY_ITEM, histories, intents

tag_lists = st.lists(st.sets(st.integers(0, 50), max_size=5).map(sorted), min_size=1, max_size=12)


def stock_with(model, tags):
    empty = Overlay.empty(model)
    return Stock(model, empty.changed(model, [], {f"new {n:02}": one for n, one in enumerate(tags)}))


@given(histories, tag_lists)
def test_they_move_no_other_items_score(model, history, tags):
    scores = (
        Scorer(Tastes(stock, [history])).scores(EVERY_ITEM)
        for stock in (Stock(model), stock_with(model, tags))
    )
    np.testing.assert_array_equal(*scores)


@given(histories, tag_lists, intents)
def test_the_places_that_a_reach_calls_unmoved_are_so(model, history, tags, intent):
    stock, before = stock_with(model, tags), Orders(Tastes(Stock(model), [history]))
    [reach], [old], [new] = (
        before.scorer.reaches(intent),
        before.heads(intent),
        Orders(Tastes(stock, [history])).heads(intent),
    )
    unmoved = Arrivals.of(stock.shelves[1], np.arange(len(tags))).unmoved(reach)
    assert old.items[:unmoved] == new.items[:unmoved]


@given(histories, tag_lists)
def test_their_contributions_split_exactly_by_likes_that_may_be_new_too(model, history, tags):
    stock = stock_with(model, [*tags, [0, 1]])
    scorer = Scorer(Tastes(stock, [history.joined(liking(["new 00"]))]))
    for item in (0, stock.size - 1):
        [[contributions]] = scorer.contributions(np.array([[item]]))
        np.testing.assert_allclose(scorer.terms(item).sum(axis=0), contributions, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("met", [6, 60])
def test_a_typical_new_item_ranks_with_its_hobby_even_for_someone_who_has_all_of_it(model, met):
    stock = stock_with(model, [sorted(model.tag_vocabulary.numbers(hobby.tags[:3])) for hobby in HOBBIES])
    fans = [liking(str(60 * number + n) for n in range(1, met + 1)) for number in range(8)]
    for number, head in enumerate(Orders(Tastes(stock, fans)).heads(depth=70 - met)):
        assert [item for item in head.items if item.startswith("new")][:1] == [f"new {number:02}"]
