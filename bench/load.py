"""Load from wrk, on services that each have one core. wrk, Redis and PostgreSQL share another."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx

from bench.harness import IMCAT, listening
from bench.servers import RedisServer, Server

KEY = "bench"
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]


class Result(NamedTuple):
    rate: float
    """Requests a second."""
    p99: float
    """In milliseconds."""

    @classmethod
    def typical(cls, results: Iterable["Result"]) -> "Result":
        return cls(*map(median, zip(*results, strict=True)))


class Load(NamedTuple):
    users: int
    path: str = "/recommend/%s?n=20"
    name: str = "copy-%d"
    skewed: bool = False
    """Whether users are drawn by Zipf's law. Otherwise they take turns."""
    writes: float = 0
    batch: int = 1
    items: Sequence[str] = ()
    """What the writes like."""
    pause: float = 0
    """The mean milliseconds between a connection's requests."""
    connections: int = 32
    seconds: int = 5
    first: int = 0
    """The user whose turn it is."""

    def on(self, port: int, cores: object = CLIENT_CORE) -> Result:
        command = f"taskset -c {cores} wrk -t1 -c{self.connections} -d{self.seconds}s --timeout 30s".split()
        command += ["-H", f"X-API-Key: {KEY}", "-H", "Content-Type: application/json"]
        command += [
            "-s",
            Path(__file__).with_suffix(".lua"),
            f"http://127.0.0.1:{port}",
            self.path,
            self.name,
        ]
        with tempfile.NamedTemporaryFile("w") as items:
            print(*self.items, sep="\n", file=items, flush=True)
            command += [self.users, self.skewed, self.writes, self.batch, self.pause, items.name]
            output = subprocess.check_output(
                [*map(str, command), str(secrets.randbits(31)), str(self.first)], text=True
            )
        if (result := json.loads(output.splitlines()[-1]))["errors"]:
            sys.exit(f"the run had errors: {result}")
        return Result(result["requests"] / result["seconds"], result["p99_ms"])


def client(port: int) -> httpx.Client:
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": KEY}, timeout=120)


def imcat_service(home: Path) -> list:
    return [IMCAT, "serve", "--no-retrain", "--home", home]


@contextmanager
def beside_wrk(server: Server) -> Iterator[Server]:
    with server:
        os.sched_setaffinity(server.process.pid, {CLIENT_CORE})
        yield server


@contextmanager
def service(
    command: Sequence[object], env: Mapping[str, str] | None = None, cores: object = SERVER_CORE
) -> Iterator[int]:
    """A new process, with an empty Redis."""
    with beside_wrk(RedisServer()) as redis:
        variables = {"BASELINE_REDIS_URL": redis.url, "IMCAT_REDIS_URL": redis.url, "IMCAT_API_KEY": KEY}
        with listening(["taskset", "-c", cores, *command], variables | dict(env or {})) as port:
            yield port
