"""The real programs that tests talk to."""

import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from bench.harness import IMCAT, eventually, free_port
from bench.servers import RedisServer, find_program


def imcat(*arguments, cwd=None, env=None, succeeds=True, given=b""):
    command = [IMCAT, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, input=given)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


class Server(httpx.Client):
    """A client that also holds the process that it talks to."""

    def __init__(self, process, port, log):
        # A new connection for each request spreads them over the workers.
        limits = httpx.Limits(max_keepalive_connections=0)
        super().__init__(base_url=f"http://127.0.0.1:{port}", timeout=60, limits=limits, trust_env=False)
        self.process, self.asks = process, 1
        self._log = log

    def log(self):
        return self._log.read_text()

    def is_live(self):
        assert self.process.poll() is None, self.log()
        with suppress(httpx.TransportError):
            return self.get("/health/live").is_success

    def json(self, path, **params):
        answer = self.get(path, params=params or None)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def items(self, user, **params):
        return self.listed("/recommend", user=user, **params)

    def listed(self, path, **params):
        """With several workers, it is asked for several times, and must be the same each time."""
        [items] = {tuple(e["item"] for e in self.json(path, **params)["items"]) for _ in range(self.asks)}
        return list(items)

    def send_json(self, method, path, body=None, **params):
        answer = self.request(method, path, json=body, params=params or None)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def record(self, body):
        return self.send_json("POST", "/interactions", body)

    def change(self, body):
        return self.send_json("POST", "/items", body)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextmanager
def serving(*arguments, env=None):
    """Run an `imcat` command that serves, until the block ends."""
    port = free_port()
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [IMCAT, *map(str, arguments), f"--port={port}"],
            env=os.environ | (env or {}),
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        with Server(process, port, Path(log.name)) as server:
            try:
                eventually(server.is_live, 300)
                yield server
                process.terminate()
                process.wait(60)
                assert "Traceback" not in server.log(), server.log()
            finally:
                server.kill()


def needs(*programs):
    for program in programs:
        if not find_program(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def running_redis():
    needs("redis-server")
    return RedisServer()


@contextmanager
def site(home, env=None):
    """Two workers and a Redis, which is the server's `redis`."""
    with running_redis() as cache:
        arguments = "serve", "--workers=2", "--no-retrain", f"--home={home}"
        with serving(*arguments, env={"IMCAT_REDIS_URL": cache.url, **(env or {})}) as server:
            eventually(lambda: server.log().count("startup complete") == 2)
            server.redis, server.home, server.asks = cache, home, 5
            yield server
