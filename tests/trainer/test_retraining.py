"""From one model to the next: warm starts, the gate, holds and what falls due."""

import json
import shutil
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from imcat.core.catalogue import Item
from imcat.core.errors import FormatError, ModelError
from imcat.core.interactions import Interaction
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader, writing
from imcat.core.store.trainings import Trainings
from imcat.index.experimenting import start_experiment
from imcat.index.versions import Versions
from imcat.trainer import gate, job
from imcat.trainer.clustering import spherical_k_means
from imcat.trainer.comparing import compared
from imcat.trainer.config import TrainConfig
from imcat.trainer.judging import top_lists
from imcat.trainer.triggers import Triggers
from tests.index.test_versions import copy_of

pytestmark = pytest.mark.usefixtures("fitter", "home")


def add(database, rows):
    with writing(database) as writer:
        writer.add_interactions([Interaction(*row) for row in rows])


def go_on_shopping(database, model, users=200):
    """Each buys two things that suit them."""
    with Reader(database) as reader:
        lists = top_lists(model, [reader.history(str(user)) for user in range(1, users + 1)])
    rng = np.random.default_rng(0)
    add(
        database,
        [(str(n), item) for n, top in enumerate(lists, 1) for item in rng.choice(top, 2, False).tolist()],
    )


def retrain(settings, config=None, **options):
    return job.train(settings, config, "cpu", lambda _: None, **options)


def test_a_retraining_starts_warm_and_is_judged_before_it_learns_from_all(settings, database, reader, model):
    go_on_shopping(database, model)
    # Its tastes would not be the live model's own, which flatter it.
    Versions.of(settings).publish(copy_of(replace(model, trend=model.trend[::-1].copy())))
    live = Versions.of(settings).current()
    state, new, verdict = retrain(settings)
    assert (state, verdict.against, verdict.users) == ("published", live, 200), verdict
    training = new.manifest.training
    assert (training.parent, training.verdict, training.watermark) == (live, verdict, reader.revision())
    assert new.embeddings.likes.sum() == model.embeddings.likes.sum() + 400
    assert [set(intent.tags) for intent in new.intents] == [set(intent.tags) for intent in model.intents]
    assert np.einsum("ikc,ikc->i", new.embeddings.vectors, model.embeddings.vectors).mean() > 0.95


def test_a_worse_candidate_is_refused_visibly_unless_forced(settings, database, model):
    go_on_shopping(database, model)
    bad = TrainConfig.of({"backbone": "bprmf", "imcat": False, "max_rounds": 1})
    assert retrain(settings, bad)[:2] == ("refused", None)
    [run, _] = Trainings(database).recent()
    assert (run.state, run.model) == ("refused", None)
    assert run.reason.startswith(f"worse than {model.name} on the new likes of 200 users")
    assert Versions.of(settings).names() == [model.name]
    triggers = Triggers(load_settings(retrain_every="0.001s"), database)
    assert [triggers.due([run._replace(cause=cause)]) for cause in ("interval", "command")] == [
        None,
        "interval",
    ]
    forced = retrain(settings, bad, force=True).model
    add(database, [("1", "new")])
    assert retrain(settings).model.manifest.training.parent == forced.name


def test_the_exam_is_of_new_likes_that_the_candidate_is_not_taught(database, reader, model):
    old = reader.history("1").liked[0]
    add(database, [("1", old, "view"), *(("1", item, "like", None, 2e9 + n) for n, item in enumerate("abc"))])
    add(database, [("stranger", "a"), ("2", "a", "dislike")])
    exam = gate.set_exam(reader.snapshot(model.manifest.training.watermark), 0)
    [known], [wanted] = exam.cases
    assert (wanted.items, known) == (["b", "c"], reader.history("1").without("bc"))
    assert not {"b", "c"} & {item for history in exam.taught for item in history.items}


def test_likes_that_our_answers_led_to_are_asked_for_only_if_others_are_too_few(database, reader, model):
    def asked():
        cases = gate.set_exam(reader.snapshot(model.manifest.training.watermark), 0).cases
        return {item for history in cases.wanted for item in history.items}

    add(database, [(str(user), "shown", "like", None, 2e9, None, "an answer") for user in range(1, 41)])
    assert asked() == {"shown"}
    add(database, [(str(user), "found") for user in range(1, 41)])
    assert asked() == {"found"}


def test_after_an_erasure_it_starts_afresh_and_intents_keep_their_numbers(settings, database, model):
    manifest = settings.models / model.name / "manifest.json"
    stored = json.loads(manifest.read_text())
    stored["training"]["overrides"] |= {"seed": 5, "max_rounds": 2, "ranker_steps": 20}
    manifest.write_text(json.dumps(stored))
    with writing(database) as writer:
        writer.erase("1")
    _, new, verdict = retrain(settings)
    assert new.manifest.training.parent is None
    assert verdict.passed
    assert verdict.reason.startswith("too few to judge by")
    assert (new.embeddings.tag_intents == model.embeddings.tag_intents).mean() > 0.9


def test_poor_earlier_clusters_give_way_but_lend_their_numbers():
    rng, groups = np.random.default_rng(0), np.arange(40) % 4
    features, earlier = np.eye(4)[groups], np.array([3, 3, 0, -1])[groups]
    found = spherical_k_means(features, 1.0 + (groups == 0), 4, rng, earlier)
    assert (found[0], found[2], len({*found[:4]})) == (3, 0, 4)
    assert (found == found[groups]).all()


def test_a_rollback_holds_through_trainings_and_pruning_until_it_is_lifted(database, model):
    versions = Versions.of(settings := load_settings(keep_models=2, retrain_after=1))
    second = versions.publish(copy_of(model)).name
    versions.activate(model.name)
    go_on_shopping(database, model, 10)
    assert Triggers(settings, database).due([]) is None
    state, third, _ = retrain(settings)
    assert (state, versions.pointer()) == ("held", (model.name, True))
    assert versions.names() == [model.name, second, third.name]
    versions.release()
    assert (versions.pointer(), Triggers(settings, database).due([])) == ((model.name, False), "interactions")
    add(database, [(str(user), "353") for user in range(100, 200)])
    old, new = compared(settings, [third.name]).values()
    assert old["users with newer likes"] == new["users with newer likes"] > 30
    assert old["interactions"] == new["interactions"] + 20
    assert "recall@20 on those" in new


@pytest.mark.slow
def test_pruning_spares_the_models_of_a_running_experiment(database, model):
    versions = Versions.of(settings := load_settings(keep_models=2))
    start_experiment(database, versions, "live", model.name, 0.5)
    second = versions.publish(copy_of(model)).name
    third = retrain(settings).model.name
    assert versions.names() == [model.name, second, third]


def test_what_falls_due(settings, database, model):
    def due(runs=(), **flags):
        return Triggers(load_settings(**flags), database).due(list(runs))

    assert due(retrain_every="0.001s", retrain_after=1) is None
    add(database, [("u", "a"), ("u", "b"), ("u", "b")])
    assert [due(retrain_after=count) for count in (0, 2, 3)] == [None, "interactions", None]
    assert due(retrain_every="0.001s") == "interval"
    waiting = Trainings(database).request()
    assert due([waiting]) == "request"
    failed = waiting._replace(state="failed", finished=time.time() - 10)
    assert [due([failed] * count, retrain_after=1) for count in (1, 2)] == ["interactions", None]
    (settings.models / model.name / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(FormatError, match="format 99, from a newer imcat"):
        due()
    shutil.rmtree(settings.models / model.name)
    assert due() == "no model"


def test_a_command_waits_for_a_scheduled_training_and_the_first_tags_make_one_due():
    with Database(settings := load_settings(home="small")) as database, ExitStack() as scheduled:
        add(database, [("u", "a"), ("u", "b"), ("v", "a")])
        scheduled.enter_context(job.lease(database))
        Trainings(database).start("no model")
        assert job.train(settings, None, "cpu", lambda _: scheduled.close()).state == "published"
        for tags, cause in ((set(), None), ({"x"}, "items")):
            with writing(database) as writer:
                writer.edit_items([("a", lambda _, tags=tags: Item(tags=tags))])
            assert Triggers(settings, database).due([]) == cause


def test_a_model_that_cannot_be_written_is_a_visible_failure(settings, database, model):
    (settings.models / ".draft").write_text("in the way")
    with pytest.raises(ModelError, match="cannot write the model"):
        retrain(settings)
    assert Trainings(database).recent()[0].state == "failed"
    assert Versions.of(settings).current() == model.name
