"""Metrics, overload, shutdown, versions and restores, through a running service."""

import json
import re
import select
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock
from prometheus_client.parser import text_string_to_metric_families

from bench.harness import eventually, free_port
from imcat.index.versions import Versions
from tests.index.test_versions import copy_of
from tests.processes import imcat, serving


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def connected(server, stack):
    return stack.enter_context(socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30))


def posting(server, stack, user, size=0, withheld=0):
    body = json.dumps({"user": user, "item": "1"}).encode().ljust(size)
    head = f"POST /interactions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + withheld}\r\n\r\n"
    (connection := connected(server, stack)).sendall(head.encode() + body)
    return connection


def test_metrics_add_up_over_workers_and_hold_no_id(server, model):
    before = metrics(server)
    server.record({"user": "measured", "item": "1"})
    for _ in range(20):
        server.json("/recommend/measured")
    after = metrics(server)
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["imcat_request_duration_seconds_count", "GET /recommend/{user}", "200"] == 20
    assert grown["imcat_cache_lookups_total", "local_hit"] >= 18
    assert sum(value for key, value in grown.items() if key[0] == "imcat_cache_lookups_total") == 20
    assert grown["imcat_interactions_total", "accepted"] == 1
    assert after["imcat_model_info", model.name] == after["imcat_training_last_outcome", "published"] == 1
    assert after["imcat_model_age_seconds",] > 0
    assert "measured" not in str(after)


@pytest.mark.parametrize(
    "headers",
    [b"A: " + b"x" * 70_000 + b"\r\n\r\n", b"A: b\r\n" * 101 + b"\r\n", b"A: " + b"x" * 140_000],
    ids=["long", "many", "endless"],
)
def test_headers_have_a_limit(server, headers):
    with ExitStack() as stack:
        (connection := connected(server, stack)).sendall(b"GET /popular HTTP/1.1\r\n" + headers)
        assert connection.recv(1000).startswith(b"HTTP/1.1 431")


def test_overload_is_shed_and_a_shutdown_finishes_what_was_taken(home, reader):
    with serving("serve", "--no-retrain", env={"IMCAT_MAX_REQUESTS": "8"}) as server, ExitStack() as stack:
        with ExitStack() as slow:
            large = [posting(server, slow, "slow", 6 << 20, withheld=1) for _ in range(3)]
            [refused], _, _ = select.select(large, [], [], 10)
            assert refused.recv(12) == b"HTTP/1.1 503"
            server.record({"user": "small", "item": "1"})

        # They all arrive while it is busy.
        server.process.send_signal(signal.SIGSTOP)
        burst = [connected(server, stack) for _ in range(60)]
        for connection in burst:
            connection.sendall(b"GET /popular HTTP/1.1\r\nHost: localhost\r\n\r\n")
        time.sleep(0.2)
        server.process.send_signal(signal.SIGCONT)
        assert {connection.recv(12)[-3:] for connection in burst} == {b"200", b"503"}

        with FileLock(home / "imcat.db.lock"):
            taken = [posting(server, stack, f"taken {n}") for n in range(4)]
            server.json("/popular")
            shed = server.post("/interactions", json={"user": "shed", "item": "1"})
            assert (shed.status_code, shed.headers["Retry-After"]) == (503, "1")
            assert "overloaded" in shed.json()["detail"]
            server.process.terminate()
            eventually(lambda: "Shutting down" in server.log())
        assert {connection.recv(12) for connection in taken} == {b"HTTP/1.1 200"}
        assert server.process.wait(30) == 0
    assert [bool(reader.history(user).items) for user in ("taken 0", "taken 3", "shed")] == [
        True,
        True,
        False,
    ]


def test_versions_rollbacks_and_a_restore_while_live(shop, model):
    versions = Versions(shop.home / "models")
    second = versions.publish(copy_of(model)).name
    imcat("backup", "shop.zip")
    assert f"{model.name} is live, and is held" in imcat("models", "rollback").stdout
    assert re.search(f"{model.name} +live, held", imcat("models").stdout)
    found = shop.json("/models")
    assert [(one["model"], one["live"]) for one in found["models"]] == [(second, False), (model.name, True)]
    assert found["held"]
    assert not shop.send_json("POST", f"/models/{second}/activate")["held"]
    assert shop.post("/models/20200101-000000/activate").status_code == 404
    (versions.root / model.name / "names.json").unlink()
    assert shop.post(f"/models/{model.name}/activate").status_code == 409

    before = shop.items("1")
    shop.record({"user": "1", "item": before[0]})
    shop.change([{"item": before[1], "hidden": True}, {"item": "new", "title": "New"}])
    assert not set(shop.items("1")) & set(before[:2])
    assert "--replace" in imcat("restore", "shop.zip", succeeds=False).stderr
    imcat("restore", "shop.zip", "--replace")
    assert shop.items("1") == before
    assert shop.get("/similar/new").status_code == 404
    shop.change({"item": before[2], "hidden": True})
    assert before[2] not in shop.items("1")


def test_the_doctor_names_what_is_wrong(home, model):
    (home / "models" / model.name / "trend.npy").write_text("")
    Path("imcat.toml").write_text(
        f"redis_url = 'redis://:hunter2@127.0.0.1:{free_port()}'\napi_key = 'hunter2'"
    )
    printed = imcat("doctor", "--json", succeeds=False).stdout
    found = {finding["check"]: finding["status"] for finding in json.loads(printed)}
    assert [found[name] for name in ("access", "database", "redis", "model", "torch")] == [
        "warning",
        "ok",
        "failed",
        "failed",
        "ok",
    ]
    assert "trend.npy" in printed
    assert "hunter2" not in printed
