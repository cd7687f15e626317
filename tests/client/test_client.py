import asyncio
import inspect
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from bench.harness import free_port
from imcat.client import ApiError, AsyncClient, Client, ListOptions, Rules, UnreachableError
from imcat.client.calls import Calls
from imcat.client.sending import operation
from imcat.service.schemas import requests
from tests.core.test_reading import file
from tests.processes import serving, site


async def use_every_call(client, user):
    """Returns the names of those used."""
    used = set()

    async def call(name, *arguments, **options):
        used.add(name)
        result = getattr(client, name)(*arguments, **options)
        assert inspect.iscoroutine(result) == isinstance(client, AsyncClient)
        return await result if inspect.iscoroutine(result) else result

    item, moment = f"{user}'s/../item", datetime(2026, 3, 1, tzinfo=UTC)
    assert (await call("put_item", item, tags={"jazz"}, attributes={"year": 1959})).tags == ["jazz"]
    assert (await call("patch_item", item, title="Blue")).attributes == {"year": 1959}
    assert (await call("change_items", [{"item": item, "title": "Green"}])).accepted == 1
    assert (await call("item", item)).title == "Green"
    assert len((await call("items", 7)).items) == 7
    assert (await call("record", user, 361, type="purchase", time=moment)).accepted == 1
    assert (await call("record_many", ({"user": user, "item": n} for n in (362, 362)))).duplicates == 1
    assert (await call("user", user)).interactions[-1].time == moment
    [best] = (await call("recommend", user, tag=["jazz"], where="year<1960", allow_seen=False)).items
    assert best.item == item
    assert (await call("explain", user, item)).score == best.score
    first = await call("popular", n=2)
    assert (
        first.items + (await call("popular", n=2, cursor=first.next)).items
        == (await call("popular", n=4)).items
    )
    assert (await call("similar", item, exclude=[361])).source == "similar"
    assert (await call("trending", "7d")).source == "trending"
    [top] = (await call("recommend_for_session", [1], ["jazz"], n=1)).items
    assert (await call("explain_for_session", top.item, [1], ["jazz"])).score == top.score
    [row] = (await call("rows", user, 1)).rows
    assert (await call("rows_for_session", liked_tags=["jazz"])).rows[0].intent == row.intent
    assert (await call("profile", user)).intents[0].intent == row.intent
    assert (await call("intent", row.intent)).label == (await call("intents")).intents[row.intent].label
    for kind in ("interactions", "items"):
        assert (await call(f"import_{kind}", file("user,item\nx,unheard of\n"), dry_run=True)).accepted == 1
    live = (await call("ready")).model
    assert (await call("issue_token", user)).user == user
    assert (await call("activate_model", live)).live == (await call("release_model")).live == live
    assert (await call("retrain")).id == (await call("models")).trainings[0].id
    assert (await call("rename_intent", row.intent, user)).label == user
    assert (await call("tag_map")).model == (await call("traffic", 1)).models[0].model == live
    assert (await call("users", q=user)).users == [user]
    number = (await call("start_experiment", "popular", share=0.2)).experiment
    assert await call("stop_experiment", number) == (await call("experiments")).experiments[0]
    assert (await call("experiment", number)).verdict == "too early"
    assert await call("delete_item", item) is await call("erase_user", user) is None
    with pytest.raises(ApiError, match="404: user: no interaction") as caught:
        await call("user", user)
    assert (caught.value.status, caught.value.problem.errors[0].field) == (404, "user")
    return used


def test_both_clients_make_every_call(home):
    async def both(url):
        with Client(url, "secret", trust_env=False) as blocking:
            async with AsyncClient(url, "secret", trust_env=False) as awaited:
                return await use_every_call(blocking, "a/.."), await use_every_call(awaited, "b?c")

    with site(home, {"IMCAT_API_KEY": "secret"}) as server:
        names = {name for name, value in vars(Calls).items() if isinstance(value, operation)}
        assert asyncio.run(both(str(server.base_url))) == (names, names)


def test_its_options_are_the_services():
    assert set(ListOptions.__annotations__) == set(requests.ListOptions.model_fields)
    assert set(Rules.__annotations__) == {"n", *requests.Rules.model_fields}


@contextmanager
def unreliable_proxy(server, faults):
    """It passes each post on, and then answers with the next fault, if any is left."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            answer = server.post(self.path, content=self.rfile.read(int(self.headers["Content-Length"])))
            fault = faults.pop(0) if faults else None
            if fault == "hang":
                released.wait()
            elif fault != "drop":
                self.send_response(fault or answer.status_code)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(b"<h1>Bad gateway</h1>" if fault else answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            released.set()
            proxy.shutdown()


def test_a_write_whose_answer_is_lost_is_retried_and_counts_once():
    async def awaited(url):
        async with AsyncClient(url, trust_env=False) as client:
            return await client.record("u", "b")

    faults = ["drop", "hang", 503]
    with (
        serving("serve", "--no-retrain") as server,
        unreliable_proxy(server, faults) as url,
        Client(url, timeout=2, retries=3, trust_env=False) as client,
    ):
        assert client.record("u", "a").duplicates == 1
        faults += [502, "drop"]
        assert asyncio.run(awaited(url)).duplicates == 1
        assert len(server.json("/users/u")["interactions"]) == 2

        faults += [502] * 4 + [400, 400]
        for status in (502, 400):
            with pytest.raises(ApiError, match=f"{status}: <h1>Bad gateway"):
                client.record("u", "c")
        assert faults == [400]


def test_no_service_is_an_error_that_says_so():
    with (
        Client(f"http://127.0.0.1:{free_port()}", trust_env=False) as client,
        pytest.raises(UnreachableError, match="3 attempts") as caught,
    ):
        client.popular()
    assert isinstance(caught.value.__cause__, httpx.ConnectError)


def test_a_type_checker_knows_each_clients_answers_and_options(request):
    Path("use.py").write_text(
        "from imcat.client import AsyncClient, Client\n"
        "async def use() -> None:\n"
        "    score: float = Client().recommend('u', n=3).items[0].score\n"
        "    score = (await AsyncClient().similar(7, tag=['a'])).items[0].score\n"
        "    Client().recommend('u', tags=['a'])\n"
        "    score = await Client().popular()\n"
    )
    command = [sys.executable, "-m", "mypy", Path("use.py").resolve()]
    report = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True).stdout
    assert {line.split(":")[1] for line in report.splitlines() if ": error" in line} == {"5", "6"}
