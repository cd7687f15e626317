import pytest

from tests.processes import imcat, serving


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


def test_keys(home):
    full, read = {"Authorization": "Bearer full-secret"}, {"X-API-Key": "read-secret"}
    like = {"user": "1", "item": "1"}
    with serving("serve", env={"IMCAT_API_KEY": "full-secret", "IMCAT_READ_KEY": "read-secret"}) as server:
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
        ]:
            assert server.request(method, path, headers=read).status_code == 403
        assert "secret" not in server.log()
