import re
import shutil

import pytest

from bench.harness import eventually
from imcat.core.errors import InputError
from imcat.core.settings import load_settings
from imcat.service.access import check_exposure
from tests.processes import imcat, serving

FULL, READ = {"Authorization": "Bearer full-secret"}, {"X-API-Key": "read-secret"}
SHOP = "https://shop.example"


@pytest.mark.parametrize("command", [["serve"], ["demo"], ["up", "unread.csv"]])
def test_another_address_needs_a_key(command):
    assert "set IMCAT_API_KEY" in imcat(*command, "--host=0.0.0.0", succeeds=False).stderr


def test_without_a_key_other_sites_pages_are_refused(server):
    like = {"user": "forged", "item": "1"}
    assert (
        server.post("/interactions", json=like, headers={"Origin": "https://example.com"}).status_code == 403
    )
    assert server.get("/recommend/1", headers={"Host": "example.com"}).status_code == 403
    assert server.json("/recommend/forged")["source"] == "popular"
    own_page = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
    assert server.post("/interactions", json=like, headers=own_page).status_code == 200


@pytest.fixture(scope="module")
def keyed(shop_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    (folder / "imcat_api_key").write_text("full-secret\n")
    variables = {
        "IMCAT_SECRETS_DIR": str(folder),
        "IMCAT_READ_KEY": "read-secret",
        "IMCAT_CORS_ORIGINS": SHOP,
    }
    with serving(
        "serve", "--no-retrain", "--home", shutil.copytree(shop_home, folder / "home"), env=variables
    ) as server:
        yield server


def test_keys(keyed):
    server, full, read, like = keyed, FULL, READ, {"user": "1", "item": "1"}
    assert server.json("/health/ready")["status"] == "ready"
    for path in (
        "/recommend/1",
        "/explain?user=1",
        "/intents/0",
        "/similar/1",
        "/popular",
        "/trending",
        "/rows/1",
    ):
        offers = [{}, {"X-API-Key": "wrong"}, {"Authorization": "Bearer"}, read, full]
        assert [server.get(path, headers=h).status_code for h in offers] == [401, 401, 401, 200, 200]
    posts = [server.post("/interactions", json=like, headers=h).status_code for h in ({}, read, full)]
    assert posts == [401, 403, 200]
    for method, path in [
        ("GET", "/users/1"),
        ("DELETE", "/users/1"),
        ("GET", "/items"),
        ("PUT", "/items/1"),
        ("PATCH", "/intents/1"),
    ]:
        assert server.request(method, path, headers=read).status_code == 403
    assert "secret" not in server.log()


def token(server, user, **options):
    issued = server.post("/tokens", json={"user": user, **options}, headers=FULL).json()
    return {"Authorization": f"Bearer {issued['token']}"}


def test_every_route_but_the_probes_refuses_what_does_not_cover_it(keyed):
    paths, statuses = keyed.get("/openapi.json", headers=FULL).json()["paths"], []
    calls = [(method, path) for path, methods in paths.items() for method in methods if "health" not in path]
    for headers in ({}, READ, token(keyed, "another")):
        answers = {
            call: keyed.request(call[0], re.sub("{.*}", "1", call[1]), headers=headers).status_code
            for call in [*calls, ("get", "/openapi.json")]
        }
        statuses.append(
            {path.split("/")[1] for (_, path), status in answers.items() if status not in (401, 403)}
        )
    lists = {"recommend", "rows", "explain"}
    # Those that are left to a token are refused for naming no user.
    assert statuses == [
        set(),
        lists | {"similar", "popular", "trending", "intents"},
        lists | {"interactions"},
    ]


def test_a_token_is_for_one_user_and_a_while(keyed):
    own, brief = token(keyed, "a/b"), token(keyed, "a/b", expires_in=1)
    for path in ("/recommend/{}", "/recommend?user={}", "/rows/{}", "/explain?user={}"):
        assert [keyed.get(path.format(user), headers=own).status_code for user in ("a/b", "a")] == [200, 403]
    likes = [{"user": user, "item": "1"} for user in ("a/b", "victim")]
    assert [
        keyed.post("/interactions", json=body, headers=own).status_code for body in (likes, likes[0])
    ] == [403, 200]
    assert keyed.get("/users/victim", headers=FULL).status_code == 404
    signature = own["Authorization"].rpartition(".")[2]
    forged = token(keyed, "1")["Authorization"].rpartition(".")[0] + "." + signature
    assert keyed.get("/recommend/1", headers={"Authorization": forged}).status_code == 401
    eventually(lambda: keyed.get("/recommend/a/b", headers=brief).status_code == 401, 5)
    assert signature not in keyed.log()


def test_cors_is_off_but_for_the_origins_that_are_set(server, keyed):
    def allowed(service, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        answers = (
            service.options("/interactions", headers={"Origin": origin, **asking}),
            service.get("/popular", headers={"Origin": origin}),
        )
        return {answer.headers.get("Access-Control-Allow-Origin") for answer in answers}

    assert allowed(keyed, SHOP) == {SHOP}
    assert allowed(keyed, "https://other.example") == allowed(server, SHOP) == {None}
    with pytest.raises(InputError, match="set IMCAT_API_KEY"):
        check_exposure(load_settings(cors_origins="*"))
