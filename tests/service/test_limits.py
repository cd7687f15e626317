import json
import socket
from http.client import HTTPResponse

import pytest

from imcat.core.catalogue import MAX_ATTRIBUTES, MAX_TAGS, MAX_TITLE_LENGTH
from imcat.service.schemas.fields import MAX_BATCH, MAX_BODY_BYTES, MAX_CONDITIONS, MAX_RULES

BODIES = [("POST", f"/{route}") for route in ("interactions", "items", "recommend", "rows", "explain")]
BODIES += [("PUT", "/items/limits"), ("PATCH", "/items/limits")]


def numbered(count):
    return [str(n) for n in range(count)]


@pytest.mark.parametrize(("method", "path"), BODIES)
def test_an_oversized_body_is_refused_before_it_is_read(server, method, path):
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30) as connection:
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY_BYTES + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    unannounced = iter([b" " * (MAX_BODY_BYTES + 1)])
    assert server.request(method, path, content=unannounced).json()["status"] == 413


@pytest.mark.parametrize(("method", "path"), BODIES)
def test_deep_nesting_and_a_flood_of_unknown_fields_are_refused(server, method, path):
    deep = server.request(method, path, content='{"a":' * 100_000)
    assert (deep.status_code, "recursion limit" in deep.text) == (422, True)
    flood = server.request(method, path, content=json.dumps(dict.fromkeys(numbered(50_000))))
    assert (flood.status_code, len(flood.text) < 1000) == (422, True)


@pytest.mark.parametrize(
    ("path", "field", "limit", "sized"),
    [
        ("/items", "tags", MAX_TAGS, numbered),
        ("/items", "attributes", MAX_ATTRIBUTES, lambda count: dict.fromkeys(numbered(count), 1)),
        ("/items", "title", MAX_TITLE_LENGTH, "x".__mul__),
        ("/items", "item", 512, "x".__mul__),
        ("/recommend", "history", MAX_BATCH, numbered),
        ("/recommend", "liked_tags", MAX_TAGS, numbered),
        ("/recommend", "exclude", MAX_BATCH, numbered),
        ("/recommend", "any_tag", MAX_RULES, numbered),
        ("/recommend", "where", MAX_CONDITIONS, ["price>0"].__mul__),
        ("/recommend", "n", 1000, int),
    ],
)
def test_a_limit_is_allowed_and_one_more_is_named(server, path, field, limit, sized):
    base = {"item": "limits", "hidden": True} if path == "/items" else {}
    server.send_json("POST", path, base | {field: sized(limit)})
    refused = server.post(path, json=base | {field: sized(limit + 1)})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)
    assert str(limit) in refused.json()["detail"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [(b"/popular?tag=" + b"x" * 70_000, "at most 65,535"), (b"/recommend/x y", "percent-encoded")],
    ids=["long", "space"],
)
def test_a_url_that_cannot_be_parsed_gets_a_problem_too(server, target, cause):
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30) as connection:
        connection.sendall(b"GET " + target + b" HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with HTTPResponse(connection) as answer:
            answer.begin()
            assert (answer.status, cause in json.load(answer)["detail"]) == (400, True)
