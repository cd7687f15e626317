import math

import pytest

from imcat.core.history import DISLIKED, History, judge
from imcat.core.interactions import FIVE_STARS, TYPE_WEIGHTS, RatingRule


def strength(*events, rule=FIVE_STARS, weights=TYPE_WEIGHTS):
    [found] = judge([("a", *event, 0) for event in events], rule, weights).strengths
    return found


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([("rating", 4)], 1),
        ([("rating", 3.5)], 0),
        ([("rating", 2)], DISLIKED),
        ([("purchase", 2), ("rating", 1)], DISLIKED),
        ([("dislike", None), ("view", None)], DISLIKED),
        ([("rating", 5), ("dislike", None)], DISLIKED),
        ([("dislike", None), ("rating", 5)], 1),
        ([("rating", 4), ("rating", 5)], 1),
    ],
)
def test_the_latest_rating_or_dislike_wins(events, expected):
    assert strength(*events) == expected


def test_a_liked_rating_is_never_a_dislike():
    assert strength(("rating", 1), rule=RatingRule(5, 1)) == 1


def test_types_and_counts_add_up_and_are_damped():
    view, click, like, purchase = (strength((type_, None)) for type_ in ("view", "click", "like", "purchase"))
    assert 0 < view < click < like == 1 < purchase
    assert strength(("view", None), ("view", 3)) == like
    assert strength(("like", 1023)) == 10
    assert math.isfinite(strength(("purchase", 1e308), ("purchase", 1e308)))


def test_what_weighs_nothing_is_only_seen():
    assert strength(("like", 0)) == strength(("purchase", 1), ("purchase", -2)) == 0
    assert strength(("shown", None), weights={"shown": 0}) == 0


def test_a_history_is_ordered_by_each_items_latest_event():
    history = judge(
        [(item, "like", None, time) for time, item in enumerate("abca")], FIVE_STARS, TYPE_WEIGHTS
    )
    assert (history.items, history.times) == (["b", "c", "a"], [1, 2, 3])
    assert History.of_session("abca").items == history.items
