"""Mixed load that checks every answer, and keeps a ledger of what was acknowledged."""

import random
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx

from bench.faults.rig import Rig
from bench.harness import eventually

_LIKES_EACH = 12
_SECONDS_TO_RECOVER = 90


class Load:
    """Shoppers like the top item of their list and ask again. Others only ask. Each request picks a replica.

    A request that fails is sent again until it succeeds, as a client would.
    """

    def __init__(self, rig: Rig, pause: float) -> None:
        self._replicas, self._pause, self.stop = rig.replicas, pause, threading.Event()
        self._lock, self._name = threading.Lock(), secrets.token_hex(4)
        self.counts = Counter[str]()
        self.refusals = Counter[str]()
        self._ledger: defaultdict[str, list[str]] = defaultdict(list)

    def shop(self, number: int) -> None:
        rng = random.Random(number)
        for visit in count():
            user, liked = f"{self._name}-{number}-{visit}", set[str]()
            item = str(rng.randrange(1, 400))
            while len(liked) < _LIKES_EACH:
                if self.stop.wait(self._pause):
                    return
                like = {"user": user, "item": item, "id": f"{user}-{len(liked)}"}
                self._send(rng, "POST", "/interactions", json=like)
                self._ledger[user].append(like["id"])
                liked.add(item)
                listed = self._listed(rng, user)
                self._count("stale", bool(liked & set(listed)))
                item = listed[0]

    def browse(self, number: int) -> None:
        """And hides an item, which must be gone at once, and shows it again."""
        rng = random.Random(-number)
        while not self.stop.wait(self._pause):
            listed = self._listed(rng, user := str(rng.randrange(1, 100)))
            if rng.random() < 0.05:
                self._send(rng, "PATCH", f"/items/{listed[0]}", json={"hidden": True})
                self._count("stale", listed[0] in self._listed(rng, user))
                self._send(rng, "PATCH", f"/items/{listed[0]}", json={"hidden": False})

    def goes_on(self) -> None:
        """Returns once some more writes have been acknowledged."""
        enough = self.counts["writes"] + 5
        eventually(lambda: self.counts["writes"] >= enough, _SECONDS_TO_RECOVER)

    def audit(self) -> None:
        for user, ids in self._ledger.items():
            answer = self._replicas[0].http.get("/users", params={"user": user}).json()
            stored = Counter(row["id"] for row in answer.get("interactions", []))
            self.counts["acknowledged"] += len(ids)
            self.counts["lost"] += (Counter(ids) - stored).total()
            self.counts["twice"] += (stored - Counter(ids)).total()

    def _listed(self, rng: random.Random, user: str) -> list[str]:
        return [entry["item"] for entry in self._send(rng, "GET", f"/recommend/{user}")["items"]]

    def _send(self, rng: random.Random, method: str, path: str, **options: object) -> dict:
        kind, deadline = "reads" if method == "GET" else "writes", time.monotonic() + _SECONDS_TO_RECOVER
        while time.monotonic() < deadline:
            try:
                answer = rng.choice(self._replicas).http.request(method, path, **options)
            except httpx.TransportError:
                self._count("unanswered")
            else:
                if answer.is_success:
                    self._count(kind)
                    return answer.json()
                is_clear = answer.status_code == 503 and "retry-after" in answer.headers
                self._count(f"refused {kind}" if is_clear else "other errors")
                self.refusals[answer.json()["detail"]] += 1
            time.sleep(0.05)
        raise AssertionError(f"{method} {path} never succeeded: {self.refusals}")

    def _count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self.counts[name] += amount


@contextmanager
def loaded(rig: Rig, shoppers: int = 4, pause: float = 0.02) -> Iterator[Load]:
    """When the block ends, the store is compared with the ledger."""
    load = Load(rig, pause)
    with ThreadPoolExecutor(shoppers + 1) as pool:
        clients = [
            pool.submit(load.browse, 1),
            *(pool.submit(load.shop, number) for number in range(shoppers)),
        ]
        try:
            load.goes_on()
            yield load
            load.goes_on()
        finally:
            load.stop.set()
        for client in clients:
            client.result()
    load.audit()
