"""What training makes of time, dislikes and new items, on logs generated to need each."""

from dataclasses import replace

import numpy as np
import pytest

from imcat.core.history import History
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from imcat.trainer.calibration import trend
from imcat.trainer.dataset import Dataset
from imcat.trainer.judging import top_lists
from imcat.trainer.learning import Lesson, learn
from tests.histories import QUICK, four_groups, liking

TAGS = four_groups()[1]

pytestmark = pytest.mark.usefixtures("fitter")


def learnt(histories, tags=TAGS, **changes):
    return learn(Lesson.of(histories, tags, 0), replace(QUICK, **changes), "cpu", lambda _: None)


def log(pick, users=500, likes=24):
    """`pick(user, time, rng)` gives the item that a user likes at a time between 0 and 1."""
    rng, histories = np.random.default_rng(0), []
    for user in range(users):
        times = {str(pick(user, time, rng)): time for time in np.sort(rng.random(likes))}
        items = sorted(times, key=times.get)
        histories.append(History(items, [1.0] * len(items), [times[item] for item in items]))
    return histories


def groups_of(items):
    return {int(item) % 4 for item in items}


@pytest.mark.slow
def test_where_tastes_drift_recent_likes_lead():
    result = learnt(
        log(lambda user, time, rng: 4 * rng.integers(60) + (user + int(time > 0.6) * (user % 3 + 1)) % 4)
    )
    assert (result.training.validation, result.model.recency > 0) == ("time", True)
    session = History.of_session([str(4 * n) for n in range(6)] + [str(4 * n + 1) for n in range(5)])
    assert groups_of(top_lists(result.model, [session])[0][:10]) == {1}


@pytest.mark.slow
def test_where_fashions_change_a_stranger_gets_what_is_popular_now():
    def pick(_user, time, rng):
        return rng.integers(240) if rng.random() < 0.5 else rng.integers(20) + 100 * (time > 0.7)

    result = learnt(log(pick, likes=12))
    assert {int(item) // 20 for item in top_lists(result.model, [History()])[0]} == {5}
    assert result.training.metrics["recall@20"] > 0.95 * result.training.metrics["popular_recall@20"]


def test_without_times_time_plays_no_part_and_given_settings_are_kept():
    training = learnt(four_groups()[0], neighbour_ridge=17, dislike_weight=0.7).training
    assert training.validation == "random"
    expected = {"recency": 0, "trend_decay": 0, "neighbour_ridge": 17, "dislike_weight": 0.7}
    assert expected.items() < training.settings.items()
    assert "tag_ridge" in training.settings.keys() - training.overrides.keys()
    assert training.metrics["recall@20"] > 2 * training.metrics["popular_recall@20"]


@pytest.mark.slow
def test_dislikes_are_not_held_against_similar_items_where_people_like_those():
    """Each user here likes two groups alike, but dwells in one and so dislikes some of that."""
    rng, histories = np.random.default_rng(0), []
    for user in range(600):
        home, away = ([str(4 * n + group % 4) for n in rng.permutation(60)] for group in (user, user + 1))
        histories.append(liking(home[:5] + away[:3], disliked=home[5:25]))
    assert learnt(histories).model.dislike_weight == 0


def test_items_that_nobody_has_liked_reach_those_who_like_their_tags():
    histories, tags = four_groups(users=400, likes=30)
    model = learnt(histories, tags | {f"new {n}": tags[str(n)] for n in range(8)}).model
    for user, ranking in enumerate(Orders(Tastes(Stock(model), histories[:8])).heads(depth=30 + 2)):
        assert groups_of(item[4:] for item in model.items.at(ranking.items) if item.startswith("new")) == {
            user % 4
        }


@pytest.mark.slow
def test_one_like_is_trusted_less_than_many_though_the_log_has_no_such_user():
    """Half of what anyone likes is outside their group, so a single like is as likely to mislead as not."""
    rng, histories = np.random.default_rng(0), []
    for user in range(1500):
        own, stray = 4 * rng.choice(60, 12) + user % 4, rng.choice(240, 12)
        histories.append(liking(map(str, [*own, *stray, *rng.choice(40, 8)])))
    model = learnt(histories).model
    one, many = top_lists(model, [liking(["200"]), liking(str(4 * n) for n in range(40, 60))])
    assert sum(int(item) < 40 for item in one) >= 18
    assert groups_of(many[:10]) == {0}


def test_a_trend_follows_the_order_of_the_log_and_not_the_clock():
    def trend_of(times):
        return trend(Dataset.build([History(["a", "b", "c"], [1, 1, 1], times)], {}), 3)

    assert trend_of([1, 2, 3]).tolist() == trend_of([1, 2, 9e9]).tolist()
    oldest, middle, latest = trend_of([1, 2, 3])
    assert 0 < oldest < middle < latest == pytest.approx(3 - oldest - middle)
    assert trend_of([5, 5, 5]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("liked", "tags"),
    [
        ([["a"]], {}),
        ([["a", "b"], ["b", "c"]], {"a": ["x", "y"], "d": ["y"]}),
        ([["a", "b", "c"]] * 200, {}),
        ([[f"{user}-{n}" for n in range(4)] for user in range(100)], {}),
    ],
    ids=["one like", "two users", "three items", "nothing shared"],
)
def test_odd_data_gives_full_lists(liked, tags):
    model = learnt(list(map(liking, liked)), tags).model
    [ranking] = Orders(Tastes(Stock(model), [liking(liked[0][:1])])).heads(depth=10)
    assert len(model.items.at(ranking.items)) == min(10, len(model.items) - 1)
    assert np.isfinite(ranking.scores).all()
