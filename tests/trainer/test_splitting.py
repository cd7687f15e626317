import numpy as np
import pytest

from imcat.core.history import History
from imcat.trainer.splitting import at_random, hold_out
from tests.histories import four_groups, liking


def timed(time_of, users=400):
    """`time_of(user, item, a random number)` dates each like."""
    rng, histories = np.random.default_rng(0), []
    for user, history in enumerate(four_groups(users)[0]):
        dated = sorted((time_of(user, int(item), rng.random()), item) for item in history.items)
        histories.append(History([item for _, item in dated], history.strengths, [time for time, _ in dated]))
    return histories


def share_held_out(division):
    kept, held_out = (sum(len(history.liked) for history in part) for part in division[:2])
    return held_out / (kept + held_out)


def test_a_random_division_takes_only_likes_and_empties_no_history():
    long = liking(map(str, range(100)), seen=["low"])
    kept, held_out, _ = at_random([long, History(), *[liking(["a"])] * 50], 1 / 5, 0)
    assert (len(held_out[0].liked), sorted([*kept[0].items, *held_out[0].items])) == (20, sorted(long.items))
    assert "low" in kept[0].items
    assert all(history.liked == ["a"] for history in kept[2:])


def test_with_times_nothing_held_out_is_older_than_anything_kept():
    division, cases = hold_out(timed(lambda _user, _item, chance: chance), 0)
    assert (division.kind, share_held_out(division)) == ("time", pytest.approx(1 / 8, abs=0.001))
    assert max(max(h.times) for h in division.kept) < min(min(h.times) for h in cases.wanted)


def test_users_who_come_after_the_moment_are_asked_for_partway():
    division, cases = hold_out(timed(lambda user, _item, chance: user + chance), 0)
    assert division.kind == "time"
    assert len(cases.known) in (50, 51)
    for known, wanted in zip(*cases, strict=True):
        assert len(known.liked) + len(wanted.liked) == 10
        assert max(known.times) < min(wanted.times)


def test_where_items_are_short_lived_a_shorter_stretch_is_held_out():
    division, _ = hold_out(timed(lambda _user, item, chance: item + 20 * chance, users=2000), 0)
    assert division.kind == "time"
    assert share_held_out(division) < 0.07


@pytest.mark.parametrize(
    "time_of",
    [
        pytest.param(lambda _user, _item, _chance: 7, id="one import"),
        pytest.param(lambda _user, _item, chance: chance > 0.9, id="two imports"),
        pytest.param(lambda _user, _item, chance: max(chance, 0.97), id="a few posts after an import"),
        pytest.param(lambda _user, item, _chance: item, id="posted item by item"),
    ],
)
def test_times_that_only_say_when_data_was_loaded_are_not_validated_by(time_of):
    division, _ = hold_out(timed(time_of), 0)
    assert (division.kind, share_held_out(division)) == ("random", pytest.approx(1 / 8, abs=0.01))
