"""Real Redis, PostgreSQL and S3 servers on loopback, each in a temporary folder, for benchmarks and tests."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx
import psycopg
import redis
from s3fs import S3FileSystem

from bench.harness import eventually, free_port


def find_program(name: str) -> str | None:
    """Debian keeps PostgreSQL's off the PATH, and .ci/run puts conda-forge's in .tools."""
    folders = [Path(__file__).parents[1] / ".tools/bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))


class Server:
    user: str | None = None
    stop_signal = signal.SIGKILL

    def __init__(self, port: int | None = None) -> None:
        self.port, self.folder = port or free_port(), Path(tempfile.mkdtemp(prefix="imcat-server-"))
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        self.process = self.run(*self.words())
        eventually(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def run(self, program: str, *words: object) -> subprocess.Popen:
        command = [find_program(program) or program, *map(str, words)]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def words(self) -> list:
        raise NotImplementedError

    def answers(self) -> object:
        raise NotImplementedError


class RedisServer(Server):
    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def words(self) -> list:
        return ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def command(self, *words: object):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*words)

    def answers(self) -> object:
        with suppress(redis.ConnectionError):
            return self.command("PING")


class PostgresServer(Server):
    """Its locale does not sort by bytes. Stopping it is a crash, from which it then recovers."""

    user = "postgres" if os.getuid() == 0 else None
    stop_signal = signal.SIGQUIT

    def __init__(self, role: str = "imcat", password: str | None = None, port: int | None = None) -> None:
        super().__init__(port)
        self.password = password or secrets.token_hex(8)
        self._server = f"postgresql://{role}:{self.password}@127.0.0.1:{self.port}"
        (self.folder / "password").write_text(self.password)
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        made = self.run(
            "initdb", "data", f"--username={role}", *options, "--locale-provider=icu", "--icu-locale=en"
        )
        assert made.wait() == 0, (self.folder / "log").read_text()

    def words(self) -> list:
        return ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def execute(self, sql: str) -> bool:
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            return bool(connection.execute(sql))

    def new_database(self, name: str | None = None) -> str:
        """Its URL."""
        self.execute(f"CREATE DATABASE {(name := name or f'store_{secrets.token_hex(4)}')}")
        return f"{self._server}/{name}"

    def answers(self) -> object:
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")


class S3Server(Server):
    """SeaweedFS, with one bucket."""

    def __init__(self) -> None:
        super().__init__()
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "imcat",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "IMCAT_MODELS_URL": "s3://models/shop",
        }
        keys = {"accessKey": "imcat", "secretKey": self.variables["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "imcat", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ["master.port", "volume.port", "filer.port"]
        self._ports = {
            name: free_port() for name in [*parts, *(f"{part}.grpc" for part in [*parts, "s3.port"])]
        }

    def words(self) -> list:
        return [
            *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.peers=none"),
            *("-s3", "-s3.config=s3.json", f"-s3.port={self.port}", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]

    def stop(self) -> None:
        super().stop()
        for port in (self.port, *self._ports.values()):
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()

    def answers(self) -> object:
        """It takes files only some seconds after it listens."""
        names = {
            "endpoint_url": "AWS_ENDPOINT_URL",
            "key": "AWS_ACCESS_KEY_ID",
            "secret": "AWS_SECRET_ACCESS_KEY",
        }
        files = S3FileSystem(**{option: self.variables[name] for option, name in names.items()})
        with suppress(httpx.TransportError, OSError):
            httpx.get(self.variables["AWS_ENDPOINT_URL"], trust_env=False)
            files.makedirs("models", exist_ok=True)
            files.pipe_file("models/ready", bytes(99_999))
            return True
        return False
