import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.harness import eventually
from imcat.index.versions import Versions
from tests.index.test_versions import copy_of
from tests.processes import imcat, serving


def test_models_swap_without_a_failed_or_mixed_answer(home, model):
    versions, done = Versions(home / "models"), threading.Event()
    answers = []

    def offset(shift):
        return np.float32([0, 0, 0, 0, 0, shift])

    def ask():
        while not done.is_set():
            answer = server.json("/recommend/1")
            answers.append((answer["model"], answer["items"][0]["score"]))

    with serving("serve", "--workers=2") as server, ThreadPoolExecutor(3) as pool:
        first = server.json("/recommend/1")["items"][0]["score"]
        shifts = {model.name: 0}
        readers = [pool.submit(ask) for _ in range(3)]
        try:
            for shift in (1, 2, 3):
                network = replace(
                    model.ranker.network, second_bias=model.ranker.network.second_bias + offset(shift)
                )
                name = versions.publish(
                    copy_of(replace(model, ranker=replace(model.ranker, network=network)))
                ).name
                shifts[name] = shift
                eventually(lambda name=name: {served for served, _ in answers[-30:]} == {name}, 30)
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert all(abs(score - first - shifts[name]) < 1e-5 for name, score in answers)


def test_a_damaged_model_is_never_served(home, model):
    versions = Versions(home / "models")
    second, third = (versions.publish(copy_of(model)).name for _ in range(2))
    (versions.root / third / "trend.npy").write_text("damaged")
    with serving("serve", "--no-retrain") as server:
        assert server.json("/recommend/1")["model"] == second
        assert "trend.npy is missing or has changed" in server.log()
        with (versions.root / second / "trend.npy").open("r+b") as mapped:
            mapped.seek(200)
            mapped.write(b"damaged")
        eventually(lambda: server.get("/recommend/1").json().get("model") == model.name, 10)

        assert server.post("/models").status_code == 202
        eventually(lambda: server.json("/models")["trainings"][0]["progress"])
        eventually(lambda: server.json("/recommend/1")["model"] > third)


def test_an_import_shows_in_the_next_answer(home):
    with serving("serve") as server:
        top = server.items("1")
        Path("titles.csv").write_text(f"item,title\n{top[1]},Renamed\n")
        Path("more.csv").write_text(f"user,item\n1,{top[0]}\n")
        imcat("import", "items", "titles.csv")
        assert server.json("/recommend/1")["items"][1]["title"] == "Renamed"
        imcat("import", "interactions", "more.csv")
        assert top[0] not in server.items("1")


def test_an_empty_service_trains_itself_and_again_only_on_new_data():
    with serving("serve", env={"IMCAT_RETRAIN_EVERY": "0.2s"}) as server:
        assert server.get("/health/ready").status_code == 503
        assert "imcat train" in server.get("/recommend/u").json()["detail"]
        server.record([{"user": "u", "item": "a"}, {"user": "u", "item": "b"}, {"user": "v", "item": "a"}])
        eventually(lambda: server.get("/health/ready").is_success)
        assert server.items("v") == ["b"]
        imcat("ratings")
        assert server.log().count("Retraining (") == 1
        server.record({"user": "u", "item": "new"})
        eventually(lambda: "new" in server.items("v"))
        assert server.log().count("Retraining (") == 2


def test_a_failed_retraining_is_visible_and_the_old_model_serves_on(home, model):
    manifest = home / "models" / model.name / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"overrides": {', '"overrides": {"temperature": 1e-45,'))
    with serving("serve", env={"IMCAT_RETRAIN_EVERY": "0.2s"}) as server:
        server.record({"user": "u", "item": "1"})
        eventually(lambda: "Retraining failed: the loss is no longer finite" in server.log())
        assert server.json("/recommend/u")["model"] == model.name
        assert "no longer finite" in server.json("/models")["trainings"][0]["reason"]
        assert 'imcat_training_last_outcome{outcome="failed"} 1' in server.get("/metrics").text
