import time
from pathlib import Path

import numpy as np
import pytest

from imcat.core import tickets
from imcat.core.catalogue import Item
from imcat.core.errors import ConflictError
from imcat.core.ids import fingerprint
from imcat.core.interactions import Interaction
from imcat.core.store import writing
from imcat.core.store.counting import Counts, add_counts
from imcat.core.store.experiments import Experiments
from imcat.core.store.finding import items_titled, users_from
from imcat.core.store.traffic import report
from imcat.index.backup import back_up, restore


def request(reader, user, experiment=0, day=None):
    """Of an answer that held the item a, for intent 3."""
    origin = tickets.Origin("m", "recommend", experiment)
    seal = tickets.seal(reader.secret(), origin, user, fingerprint("a")[:2], bytes([3]))
    return tickets.serial(day or tickets.today()).decode() + seal


def expose(database, experiment, answers, since=None):
    exposures = {
        (experiment.arm(user), user): (count, since or time.time()) for user, count in answers.items()
    }
    add_counts(database, Counts(exposures=exposures))


def post(database, rows):
    with writing(database) as writer:
        writer.add_interactions(rows)


def test_counts_add_up_and_clicks_go_to_their_answers_day(database, reader):
    counts, day = Counts(), tickets.today() - 1
    counts.answers[day, "m", "recommend", tickets.NO_INTENT], counts.shown[day, "m", "recommend", 3] = 2, 5
    for _ in range(2):
        add_counts(database, counts)
    assert reader.revision() == 0
    first, second = (request(reader, "u", day=day) for _ in range(2))
    clicks = [Interaction("u", "a", type_, request=first) for type_ in ("click", "click", "purchase")]
    post(database, [*clicks, Interaction("u", "a", "rating", 1, request=second)])
    found = report(database, 2, "m", "recommend")
    figures = {"shown": 10, "clicks": 1, "item_click_through": 0.1}
    figures["interactions"] = {"click": 1, "purchase": 1, "rating": 1}
    assert found["intents"] == [{"intent": 3, **figures}]
    assert found["total"] == {"answers": 4, "clicked": 1, "click_through": 0.25, **figures}
    assert [one["clicked"] for one in found["days"]] == [1, 0]
    assert report(database, 1, None, None)["models"] == report(database, 2, "other", None)["models"] == []


def test_results_are_means_over_users(database, reader):
    record, rng = Experiments(database), np.random.default_rng(0)
    experiment = record.start("live", "popular", 0.5)
    assert record.start("live", "popular", 0.5) == experiment
    with pytest.raises(ConflictError, match="still running"):
        record.start("live", "live", 0.5)
    assert record.results(experiment)["verdict"] == "too early"
    answers = {str(user): int(rng.integers(1, 9)) for user in range(300)}
    clicks = {
        user: rng.binomial(2 * count, (0.5, 0.1)[experiment.arm(user).number])
        for user, count in answers.items()
    }
    for _ in range(2):
        expose(database, experiment, answers)
    rows = [
        Interaction(user, "a", request=request(reader, user, 1))
        for user in clicks
        for _ in range(clicks[user])
    ]
    post(database, [*rows, Interaction("0", "a", request=request(reader, "someone else", 1))])

    found = record.results(record.stop(None))
    rates = [
        [clicks[u] / answers[u] / 2 for u in answers if experiment.arm(u).number == arm] for arm in (0, 1)
    ]
    assert [arm["users"] for arm in found["arms"]] == list(map(len, rates))
    assert [arm["click_through"] for arm in found["arms"]] == pytest.approx(list(map(np.mean, rates)))
    assert found["click_through"]["low"] < -0.4 < found["click_through"]["high"]
    assert (found["verdict"], record.running()) == ("control", None)


def test_an_erasure_covers_counts_that_are_stored_on_their_way_or_in_a_backup(settings, database, reader):
    record = Experiments(database)
    experiment, before = record.start("live", "popular", 0.5), time.time()

    def left():
        arms = record.results(experiment)["arms"]
        return sum(arm["users"] for arm in arms), report(database, 1, None, None)["total"]["clicks"]

    expose(database, experiment, {"u": 1, "v": 1})
    post(database, [Interaction(user, "a", request=request(reader, user, 1)) for user in "uv"])
    back_up(settings, Path("backup.zip"))
    assert left() == (2, 2)
    with writing(database) as writer:
        writer.erase("u")
    expose(database, experiment, {"u": 1}, before)
    assert left() == (1, 1)
    restore(settings, Path("backup.zip"), overwrite=True)
    assert (left(), record.running()) == ((1, 1), None)


def test_searching(database, reader):
    titles = {"1": "Les MISÉRABLES", "2": "100% wool_socks", "3": "Misery", "Mis": None}
    with writing(database) as writer:
        writer.edit_items([(id_, lambda _, title=title: Item(title)) for id_, title in titles.items()])
        writer.add_interactions([Interaction(user, "1") for user in ("a", "ab", "a😀", "a%", "B", "b")])
    for text, ids in {
        "miser": ["1", "3"],
        "ables les": ["1"],
        "%": ["2"],
        "3": ["3"],
        "mis": ["1", "3"],
    }.items():
        assert list(items_titled(database, 2, "", text)) == ids
    assert list(items_titled(database, 2, "3", "mis")) == ["Mis"]
    assert users_from(reader, 9, "a", "a") == ["a%", "ab", "a😀"]
