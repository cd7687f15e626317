"""Run `imcat up` from the installed package, as a new user would, and check its answers."""

import json
import math
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from imcat.cli import shop


def get(url: str) -> dict:
    with urlopen(url, timeout=10) as answer:
        return json.load(answer)


def wait_until_ready(server: subprocess.Popen, url: str) -> None:
    deadline = time.monotonic() + 240
    while server.poll() is None and time.monotonic() < deadline:
        try:
            get(f"{url}/health/ready")
            return
        except OSError:
            time.sleep(0.5)
    sys.exit("imcat up did not become ready")


def main() -> None:
    assert Path(shop.__file__).is_relative_to(sys.prefix), "this is the checkout, not the installed package"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        interactions, items = shop.write_shop(Path(folder))
        # The first hundred customers train sooner.
        interactions.write_text(interactions.read_text().partition("\n101,")[0])
        command = [Path(sys.executable).with_name("imcat"), "up", interactions, items, f"--port={port}"]
        with subprocess.Popen(command, cwd=folder) as server:
            try:
                wait_until_ready(server, url)
                answer = get(f"{url}/recommend/1")
                why = get(f"{url}/explain?user=1&item={answer['items'][0]['item']}")
                with urlopen(f"{url}/console/app.js", timeout=10) as script:
                    assert script.headers.get_content_type() == "text/javascript"
            finally:
                server.terminate()
    assert (Path(shop.__file__).with_name("report.html")).is_file(), "the report's template is not installed"
    assert answer["source"] == "personal"
    assert len([item for item in answer["items"] if item["title"]]) == 10
    parts = why["baseline"] + sum(intent["contribution"] for intent in why["intents"])
    assert math.isclose(parts, answer["items"][0]["score"])


if __name__ == "__main__":
    main()
