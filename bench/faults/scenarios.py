"""Each fault. Under load, they leave their traces in its counts."""

import random
import resource
import shutil
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from bench.faults.load import Load
from bench.faults.rig import Rig
from bench.harness import eventually
from bench.servers import PostgresServer, RedisServer
from imcat.index.versions import Versions

VICTIMS = (
    "worker",
    "server",
    "worker",
    "trainer",
    "worker",
    "supervisor",
    "worker",
    "job",
    "server",
    "worker",
)


def kills(rig: Rig, load: Load, victims: Iterable[str], longest_wait: float) -> None:
    """Each is a SIGKILL. As a supervisor such as Docker would, this restarts only whole commands."""
    rng, replica = random.Random(0), rig.replicas[0]
    for victim in victims:
        if victim in ("trainer", "job"):
            id_ = replica.http.post("/models").raise_for_status().json()["id"]
            eventually(lambda id_=id_: rig.training(id_)["state"] != "waiting")
            time.sleep(rng.uniform(0, longest_wait))
            if victim == "trainer":
                rig.trainer.kill()
                rig.trainer.start()
            for process in rig.trainer.spawned()[-1:] if victim == "job" else ():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            load.counts["trainings cut short"] += (
                eventually(lambda id_=id_: (run := rig.training(id_))["finished"] and run)["state"]
                == "failed"
            )
        else:
            expected = replica.starts() + (1 if victim == "worker" else replica.workers)
            if victim == "worker":
                rng.choice(replica.spawned()).kill()
            elif victim == "server":
                replica.kill()
            else:
                orphans = replica.spawned()
                replica.process.kill()
                replica.process.wait()
                eventually(lambda orphans=orphans: not any(map(_is_running, orphans)))
            if victim != "worker":
                replica.start()
            eventually(lambda expected=expected: replica.has_started(expected))
        load.goes_on()


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def swaps(rig: Rig, versions: Versions, count: int) -> float:
    """New models and rollbacks in turn. Returns the most seconds that one took to reach every worker."""
    live, slowest = versions.current(), 0.0
    for number in range(count):
        if number % 2:
            name = versions.names()[-2]
            rig.replicas[1].http.post(f"/models/{name}/activate").raise_for_status()
        else:
            source = versions.root / versions.load(live).name
            name = versions.publish(
                lambda folder, source=source: shutil.copytree(source, folder, dirs_exist_ok=True),
                despite_hold=True,
            ).name
        started, live = time.monotonic(), name
        eventually(
            lambda name=name: all(
                replica.http.get("/recommend/1").json()["model"] == name for replica in rig.replicas * 4
            )
        )
        slowest = max(slowest, time.monotonic() - started)
    versions.release()
    return slowest


def redis_trouble(load: Load, redis: RedisServer, seconds: float) -> None:
    """Frozen, it keeps its entries while writes go on, and then serves them again."""
    redis.command("FLUSHALL")
    load.goes_on()
    redis.process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    load.goes_on()
    redis.process.send_signal(signal.SIGCONT)
    redis.command("CONFIG", "RESETSTAT")
    eventually(lambda: redis.command("INFO", "stats")["keyspace_misses"] > 10)
    redis.stop()
    time.sleep(seconds)
    load.goes_on()
    redis.start()


def postgres_restart(rig: Rig, load: Load, postgres: PostgresServer, seconds: float) -> None:
    """A crash, during which a worker is also replaced."""
    replica = rig.replicas[0]
    expected = replica.starts() + 1
    postgres.stop()
    replica.spawned()[0].kill()
    _see_a_write_refused(rig, load)
    time.sleep(seconds)
    postgres.start()
    eventually(lambda: replica.has_started(expected))


def full_disk(rig: Rig, load: Load, seconds: float) -> None:
    """By a limit on the size of files, which no write to SQLite's can then pass."""
    processes = [process for part in rig.processes for process in part.family()]
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    _see_a_write_refused(rig, load)
    for replica in rig.replicas * 10:
        load.counts["refused reads"] += not replica.http.get("/recommend/1").is_success
    time.sleep(seconds)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def _see_a_write_refused(rig: Rig, load: Load) -> None:
    answer = rig.replicas[1].http.post("/interactions", json={"user": "unlucky", "item": "1"})
    load.counts["refused writes" if answer.status_code == 503 else "other errors"] += 1


class Footprint(NamedTuple):
    memory: float
    """In MiB, as are the others but `keys`. Of all the processes, with what they share counted once."""
    keys: int
    redis: float
    disk: float


def retrainings(rig: Rig, redis: RedisServer, count: int, users: int) -> list[Footprint]:
    """After each, the same users ask for their lists."""
    found = []
    for number in range(count):
        like = {"user": f"reader {number}", "item": "1"}
        rig.replicas[0].http.post("/interactions", json=like).raise_for_status()
        run = rig.retrain()
        assert run["state"] == "published", run
        for replica in rig.replicas:
            eventually(
                lambda replica=replica, run=run: replica.http.get("/popular").json()["model"] == run["model"]
            )
            for user in range(1, users + 1):
                replica.http.get(f"/recommend/{user}").raise_for_status()
        eventually(lambda: not rig.trainer.spawned())
        memory = sum(process.memory_full_info().pss for part in rig.processes for process in part.family())
        files = (path for path in rig.folder.rglob("*") if path.is_file() and path.suffix != ".log")
        used = redis.command("INFO", "memory")["used_memory"], sum(path.stat().st_size for path in files)
        found.append(Footprint(memory / 2**20, redis.command("DBSIZE"), *(size / 2**20 for size in used)))
    return found
