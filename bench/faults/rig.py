"""Replicas of the service and a trainer, as real processes that can be hurt."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from bench.harness import IMCAT, eventually, free_port

KEY = "a key for the fault run"


class Process:
    """An `imcat` command, with a process group of its own."""

    def __init__(self, words: list[str], variables: Mapping[str, str], log: Path) -> None:
        self._words, self.variables, self.log = words, dict(variables), log

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [IMCAT, *self._words],
                env=os.environ | self.variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def spawned(self) -> list[psutil.Process]:
        """A trainer's job and its fit."""
        found = []
        for child in self.family()[1:]:
            with suppress(psutil.Error):
                found += [child] if "spawn_main" in " ".join(child.cmdline()) else []
        return found


class Replica(Process):
    def __init__(self, workers: int, variables: Mapping[str, str], log: Path) -> None:
        self.workers, self.port = workers, free_port()
        super().__init__(
            ["serve", "--no-retrain", f"--workers={workers}", f"--port={self.port}"], variables, log
        )
        # A new connection for each request spreads them over the workers.
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"X-API-Key": KEY},
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=60,
            trust_env=False,
        )

    def spawned(self) -> list[psutil.Process]:
        """Only the workers. It may also be starting a training that the scheduler was slow to take."""
        log = self.log.read_text()
        return [child for child in super().spawned() if f"Started server process [{child.pid}]" in log]

    def has_started(self, count: int) -> bool:
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        return self.starts() >= count

    def starts(self) -> int:
        return self.log.read_text().count("startup complete") if self.log.exists() else 0

    def is_ready(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/health/ready").is_success
        return False

    def models(self) -> dict:
        return self.http.get("/models").raise_for_status().json()


class Rig:
    def __init__(self, folder: Path, variables: Mapping[str, str]) -> None:
        """With a model store in `variables`, each process has a home of its own, as on another host."""
        self.folder = folder

        def of(name: str) -> tuple[dict[str, str], Path]:
            home = {"IMCAT_HOME": str(folder / (name if "IMCAT_MODELS_URL" in variables else "imcat-data"))}
            return {"IMCAT_API_KEY": KEY, "OMP_NUM_THREADS": "1", **home, **variables}, folder / f"{name}.log"

        self.replicas = [Replica(2, *of("first")), Replica(1, *of("second"))]
        self.trainer = Process(["scheduler"], *of("trainer"))
        self.processes = [*self.replicas, self.trainer]

    def retrain(self) -> dict:
        """Its record, once it has ended."""
        replica = self.replicas[1]
        id_ = replica.http.post("/models").raise_for_status().json()["id"]
        return eventually(lambda: (run := self.training(id_))["finished"] and run, 600)

    def training(self, id_: int) -> dict:
        time.sleep(0.2)
        return next(run for run in self.replicas[1].models()["trainings"] if run["id"] == id_)


@contextmanager
def running(folder: Path, variables: Mapping[str, str]) -> Iterator[Rig]:
    """The store must have a model."""
    rig = Rig(folder, variables)
    try:
        for process in rig.processes:
            process.start()
        for replica in rig.replicas:
            eventually(lambda replica=replica: replica.is_ready() and replica.starts() == replica.workers)
        yield rig
    finally:
        for process in rig.processes:
            process.kill()
        for replica in rig.replicas:
            replica.http.close()
