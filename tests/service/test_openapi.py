import re
import subprocess

import pytest

from bench.harness import IMCAT

# No schema can say which cursors, intents and attributes exist, so a request that fits one may be refused.
CHECKS = ["--checks=all", "--exclude-checks=positive_data_acceptance"]


def test_every_reference_resolves(server):
    references = re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', server.get("/openapi.json").text)
    assert set(references) == set(server.json("/openapi.json")["components"]["schemas"])


@pytest.mark.parametrize("phase", ["fuzzing", pytest.param("coverage", marks=pytest.mark.slow)])
def test_schemathesis_finds_no_failure_and_no_mismatch(shop, phase):
    command = [
        IMCAT.with_name("schemathesis"),
        "run",
        f"{shop.base_url}/openapi.json",
        *CHECKS,
        # It would keep a trainer busy. The client's test checks its answer.
        "--exclude-operation-id=retrain",
    ]
    options = [f"--phases={phase}", "--max-examples=5", "--seed=0", "--generation-database=none"]
    done = subprocess.run(command + options, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
