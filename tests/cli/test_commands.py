import multiprocessing
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from bench.harness import eventually
from imcat.cli.data import import_files
from imcat.core.catalogue import Item
from imcat.core.errors import TrainingError
from imcat.core.store import writing
from imcat.index.versions import Versions
from imcat.trainer import job
from imcat.trainer.config import TrainConfig
from tests.processes import IMCAT, imcat, serving


def imported_by(module):
    script = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_each_process_imports_only_what_it_needs():
    assert not imported_by("imcat.cli.main") & {"torch", "faiss", "numpy", "pydantic", "sqlalchemy"}
    assert not imported_by("imcat.client") & {"torch", "faiss", "numpy", "fastapi", "sqlalchemy"}
    assert "torch" not in imported_by("imcat.service.app, imcat.trainer.schedule, imcat.trainer.evaluation")


def test_up_imports_trains_and_serves_and_does_not_train_twice():
    Path("r.csv").write_text("userId,movieId,rating\n1,10,5\n1,20,2\n2,10,4\n2,30,5\n")
    Path("m.csv").write_text("movieId,title,genres\n10,Ten,Drama\n20,Twenty,War\n30,Thirty,Drama|War\n")
    for trained in (False, True):
        with serving("up", "r.csv", "m.csv") as server:
            assert [entry["title"] for entry in server.json("/recommend/1")["items"]] == ["Thirty"]
            assert "4 or more out of 5 count as liked" in server.log()
            assert ("already learnt" in server.log()) == trained


def test_starting_again_on_the_same_files_keeps_live_changes(settings, database, reader):
    files = [Path("r.csv")], [Path("m.csv")]
    Path("r.csv").write_text("user,item\n1,10\n")
    for content, title in [("Ten", "Ten"), ("Ten", "Edited"), ("Newer", "Newer")]:
        Path("m.csv").write_text(f"item,title\n10,{content}\n")
        import_files(settings, *files)
        assert reader.item("10").title == title
        with writing(database) as writer:
            writer.edit_items([("10", lambda _: Item("Edited"))])
    import_files(settings, items=files[1])
    assert reader.item("10").title == "Newer"


def test_the_demo_keeps_to_its_own_folder_and_prints_a_request(shop_home):
    # It would train one on the same data.
    shutil.copytree(shop_home / "models", "imcat-demo/models")
    with serving("demo", env={"IMCAT_HOME": "real", "IMCAT_DATABASE_URL": "sqlite:///real.db"}) as server:
        assert server.json("/recommend/1")["source"] == "personal"
        assert "generated" in server.log()
        assert f"curl '{server.base_url}/recommend/1'" in server.log()
    assert [path.name for path in Path().iterdir()] == ["imcat-demo"]


def test_the_scheduler_retrains_with_the_settings_last_chosen(settings):
    versions = Versions(settings.models)
    Path("r.csv").write_text("user,item,rating\n1,10,5\n1,20,3\n2,10,4\n2,30,5\n")
    imcat("import", "interactions", "r.csv")
    imcat("train", "--set", "intents=4", "--set", "max_rounds=1", "--seed", "3")
    first = versions.current()
    assert "3 or more out of 5" in imcat("ratings", "--liked-from", "3").stdout
    Path("imcat.toml").write_text("retrain_every = '0.2s'")
    with subprocess.Popen([IMCAT, "scheduler"]) as scheduler:
        try:
            eventually(lambda: versions.current() != first)
        finally:
            scheduler.terminate()
    assert versions.manifest().training.overrides == {"intents": 4, "max_rounds": 1, "seed": 3}


def test_one_training_runs_at_a_time(home, database):
    with job.lease(database):
        assert "already running" in imcat("train", succeeds=False).stderr


def test_a_killed_trainer_is_reported_and_costs_nothing(home, settings, model):
    def kill(_progress):
        for child in multiprocessing.active_children():
            child.kill()

    with pytest.raises(TrainingError, match="died with status -9"):
        job.train(settings, TrainConfig(), "cpu", kill)
    assert Versions(settings.models).current() == model.name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "has no interactions; add some with `imcat import interactions FILE`"),
        (["train", "--config", "gone.toml"], "cannot read gone.toml"),
        (["evaluate", "--split", "."], "has no train.csv"),
        (["serve", "--workers", "0"], "workers"),
    ],
)
def test_errors_are_messages(arguments, message):
    assert message in imcat(*arguments, succeeds=False).stderr


def test_a_taken_port_is_found_before_any_work():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = imcat("up", "unread.csv", "--port", taken.getsockname()[1], succeeds=False)
    assert "choose another --host or --port" in failed.stderr
