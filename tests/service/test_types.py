from pathlib import Path

from tests.processes import imcat, serving


def hobbies(items):
    return {(int(item) - 1) // 60 for item in items}


def test_a_purchase_outweighs_a_view_and_so_do_many_views(home):
    with serving("serve") as server:
        server.record(
            [{"user": "u", "item": 1, "type": "view"}, {"user": "u", "item": 181, "type": "purchase"}]
        )
        assert hobbies(server.items("u")) == {3}
        server.record({"user": "u", "item": 1, "type": "view", "value": 5000})
        assert hobbies(server.items("u")) == {0}


def test_settings_add_types_and_weigh_them_for_files_and_http_alike(home, redis_server):
    Path("carts.csv").write_text("user,item,type\nu,1,Cart\n")
    assert (
        "IMCAT_TYPE_WEIGHTS adds more" in imcat("import", "interactions", "carts.csv", succeeds=False).stderr
    )
    for weight, hobby in [(20, 0), (0.1, 3)]:
        Path("imcat.toml").write_text(f"[type_weights]\ncart = {weight}")
        imcat("import", "interactions", "carts.csv")
        with serving("serve", "--workers=2", env={"IMCAT_REDIS_URL": redis_server.url}) as server:
            server.record([{"user": "u", "item": 2, "type": "cart"}, {"user": "u", "item": 181}])
            assert hobbies(server.items("u")) == {hobby}
            refused = server.post(
                "/interactions", json=[{"user": "u", "item": 3, "type": t} for t in ("cart", "wish")]
            )
            assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "[1].type")
