"""The compose files, and their own commands and variables run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from bench.harness import eventually, free_port
from bench.servers import PostgresServer, find_program
from tests.processes import needs

ROOT = Path(__file__).parents[2]


def services(*overrides):
    needs("docker-compose")
    files = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *overrides)]
    command = [find_program("docker-compose"), *files, "--env-file=/dev/null", "--profile=demo", "config"]
    return json.loads(subprocess.check_output([*command, "--format=json"]))["services"]


def test_only_the_api_is_published_and_nothing_runs_as_root_or_has_a_password():
    found = services()
    assert {
        name: [port["target"] for port in one["ports"]] for name, one in found.items() if "ports" in one
    } == {"service": [8000]}
    assert re.search(r"^USER [1-9]", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)
    for name, service in found.items():
        assert "build" in service or service["user"] == name
        assert "healthcheck" in service or name in ("secrets", "demo")
        assert {volume["type"] for volume in service["volumes"]} == {"volume"}
        assert not any(
            value
            for key, value in service.get("environment", {}).items()
            if key.endswith(("KEY", "PASSWORD"))
        )


def test_the_override_gives_the_trainer_a_gpu():
    trainer = services("docker/compose.gpu.yml")["trainer"]
    assert trainer["build"]["args"] == {"IMAGE": "gpu", "TORCH_INDEX": ""}
    assert trainer["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


class Deployment(ExitStack):
    """Each container's paths, host names and ports become ones of this test's."""

    def __init__(self, folder, images):
        super().__init__()
        self.services, self._folder, self._images = services(), folder, images
        self.ports = {usual: str(free_port()) for usual in ("5432", "6379", "8000")}

    def local(self, text):
        text = re.sub(
            r"(?<![\w.])/(secrets|data|tmp/heartbeat)\b",
            lambda path: f"{self._folder}/{Path(path[1]).name}",
            text,
        )
        text = re.sub(r"^(postgres|redis):", "127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: self.ports[port[0]], text)
        return text.replace("/opt/imcat", str(ROOT / "docker")).replace("$$", "$")

    def start(self, name, words=None):
        service = self.services[name]
        image = service.get("build", {}).get("args", {}).get("IMAGE")
        programs = self._images / image / "bin" if self._images and image else Path(sys.executable).parent
        variables = {key: self.local(value) for key, value in service.get("environment", {}).items()}
        variables["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])
        words = list(map(self.local, words or service["command"]))
        words += ["--bind", "127.0.0.1"] if words[0] == "redis-server" else []
        with (self._folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                words, env=variables | {"OMP_NUM_THREADS": "1"}, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()

    def run(self, name, words=None):
        assert self.start(name, words).wait() == 0, self.log(name)

    def is_healthy(self, name):
        kind, *words = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", self.local(*words)] if kind == "CMD-SHELL" else list(map(self.local, words))
        command[0] = shutil.which(command[0]) or find_program(command[0]) or sys.executable
        return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture
def deployment(tmp_path, request):
    needs("redis-server", "initdb")
    with Deployment(tmp_path, request.config.getoption("--images")) as running:
        yield running


def test_it_comes_up_loads_the_demo_trains_and_stops_cleanly(deployment, tmp_path):
    deployment.run("secrets")
    key = (tmp_path / "secrets/imcat/imcat_api_key").read_text()
    deployment.run("secrets")
    assert (tmp_path / "secrets/imcat/imcat_api_key").read_text() == key

    # What the image's entry point does with its variables.
    given = deployment.services["postgres"]["environment"]
    password = Path(deployment.local(given["POSTGRES_PASSWORD_FILE"])).read_text().strip()
    postgres = PostgresServer(given["POSTGRES_USER"], password, int(deployment.ports["5432"]))
    deployment.enter_context(postgres).new_database(given["POSTGRES_DB"])
    deployment.start("redis")
    eventually(lambda: deployment.is_healthy("postgres") and deployment.is_healthy("redis"))

    assert not deployment.is_healthy("trainer")
    daemons = [deployment.start(name) for name in ("service", "trainer")]
    deployment.run("demo")
    eventually(lambda: deployment.is_healthy("trainer") and deployment.is_healthy("service"))
    with httpx.Client(base_url=f"http://127.0.0.1:{deployment.ports['8000']}", trust_env=False) as http:
        assert http.get("/recommend/1").status_code == 401
        http.headers["X-API-Key"] = key.strip()
        answer = eventually(lambda: http.get("/recommend/1").json().get("items") or time.sleep(0.5), 300)
        assert all(entry["title"] for entry in answer)
    deployment.run("demo")
    assert "not empty" in deployment.log("demo")
    deployment.run("demo", ["imcat", "doctor"])
    assert re.search(r"ok +redis +it uses", deployment.log("demo"))

    for daemon in daemons:
        daemon.terminate()
        assert daemon.wait(30) == 0
    logs = deployment.log("service") + deployment.log("trainer")
    lines = list(map(json.loads, logs.splitlines()))
    assert {"published"} == {line["outcome"] for line in lines if "outcome" in line}
    assert "error" not in {line["level"] for line in lines}
    assert password not in logs
    assert key.strip() not in logs
