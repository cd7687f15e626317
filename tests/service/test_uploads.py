import gzip
import re

from imcat.client import Client
from tests.core.test_reading import as_parquet, file, workbook
from tests.processes import serving


def test_uploads_show_in_the_next_answer_of_every_worker(shop):
    top = shop.items("1")[0]
    log = as_parquet(customer=[1, 9000, 9000], sku=[top, "61", "unheard of"])
    tried = shop.post("/import/interactions?dry_run=true", content=log).json()
    assert (tried["accepted"], tried["outside_catalogue"], shop.items("1")[0]) == (3, 1, top)
    assert tried["columns"] == {"customer": "user", "sku": "item"}
    assert shop.post("/import/interactions", content=log).json()["accepted"] == 3
    assert top not in shop.items("1")
    assert shop.json("/recommend/9000")["source"] == "personal"
    assert shop.record({"user": 9000, "item": 61}) == {"accepted": 0, "duplicates": 1}

    sheet = workbook(A=[["SKU", "Name", "Tags", "Price"], ["new", "Rare tin", "Baking, PIZZA", "1.249,50 €"]])
    answer = shop.post("/import/items", files={"file": ("items.xlsx", sheet)}).json()
    assert answer["summary"][0].startswith("items.xlsx (sheet 'A'), 1 rows")
    assert shop.items("9000", where="price>1249", tag="pizza") == ["new"]


def test_an_empty_service_takes_files_and_names_options_as_a_query_spells_them():
    path = file("Kunde;item;date\nu;a;01/02/2026\n;b;01/02/2026\n")
    with serving("serve", "--no-retrain") as server, Client(str(server.base_url), trust_env=False) as client:
        for query, advice in [
            ("", "Pass use=user=COLUMN"),
            ("use=user=Kunde", "Pass dates=day-first or dates=month-first"),
            ("use=user=Kunde&dates=day-first", "the upload, line 3: Kunde is ''.* skip_bad_rows=true would"),
        ]:
            answer = server.post(f"/import/interactions?{query}", content=path.read_bytes())
            assert answer.status_code == 422
            assert re.search(advice, answer.json()["detail"])
        done = client.import_interactions(path, use="user=Kunde", dates="day-first", skip_bad_rows=True)
        assert (done.accepted, done.skipped, done.bad_rows[0].row) == (1, 1, ",b,01/02/2026")
        assert client.user("u").interactions[0].time.month == 2


def test_an_upload_past_its_limit_is_refused_packed_or_not():
    large = b"user,item\n" + b"u,a\n" * 300_000
    with serving("serve", "--no-retrain", env={"IMCAT_MAX_UPLOAD_MIB": "1"}) as server:
        for body in (
            {"content": large},
            {"content": iter([large])},
            {"files": {"file": gzip.compress(large)}},
        ):
            answer = server.post("/import/interactions", **body)
            assert (answer.status_code, "1,048,576 bytes" in answer.json()["detail"]) == (413, True)
        answer = server.post("/import/items", files={"file": b"item\na\n"}, data={"dry_run": "true"})
        assert "options go in the query" in answer.json()["detail"]
        assert server.get("/users/u").status_code == 404
