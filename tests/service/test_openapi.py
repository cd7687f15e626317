import re
import subprocess

from bench.harness import IMCAT

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]


def test_every_reference_resolves(server):
    references = re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', server.get("/openapi.json").text)
    assert set(references) == set(server.json("/openapi.json")["components"]["schemas"])


def test_schemathesis_finds_no_failure_and_no_mismatch(shop):
    command = [
        IMCAT.with_name("schemathesis"),
        "run",
        f"{shop.base_url}/openapi.json",
        f"--checks={','.join(CHECKS)}",
    ]
    options = ["--phases=coverage,fuzzing", "--max-examples=10", "--seed=0", "--generation-database=none"]
    done = subprocess.run(command + options, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
