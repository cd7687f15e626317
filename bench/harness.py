"""What the benchmarks share: their arguments, and real servers on loopback."""

import argparse
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

IMCAT = Path(sys.executable).with_name("imcat")


def arguments(description: str | None, splits: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=lambda path: Path(path).resolve(), help="a folder that holds splits/NAME/"
    )
    parser.add_argument("--splits", nargs="+", default=splits)
    return parser


def imcat(*words: object, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        [IMCAT, *map(str, words)], env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def cost_of(*words: object) -> tuple[float, int]:
    """A command's seconds, and the most bytes that it and its children held at once."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        [IMCAT, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [command, *command.children(True)]))
            time.sleep(0.1)
    if command.returncode:
        sys.exit(f"imcat {words[0]} failed with status {command.returncode}")
    return time.perf_counter() - started, peak


def import_split(split: Path, home: Path) -> None:
    imcat("import", "interactions", split / "train.csv.gz", "--home", home)
    if (split / "tags.csv.gz").exists():
        imcat("import", "items", split / "tags.csv.gz", "--home", home)


def free_port() -> int:
    """Below those that the system hands out, since a connection could take one before its server did."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port := 10_000 + secrets.randbelow(22_000))),
        ):
            return port


def eventually[T](condition: Callable[[], T], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextmanager
def listening(command: Sequence[object], env: Mapping[str, str] | None = None) -> Iterator[int]:
    """Run a server that takes `--port`, and give its port once it accepts connections."""
    port = free_port()
    words = [*map(str, command), "--port", str(port)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(words, env={**os.environ, **(env or {})}, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"did not start: {' '.join(words)}")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))
