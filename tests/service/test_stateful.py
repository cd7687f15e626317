"""Random writes, reads, Redis flushes and model swaps, with every answer checked against the reference."""

import random
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from bench.harness import eventually
from imcat.cli.shop import HOBBIES
from imcat.index.versions import Versions
from tests.index.test_versions import copy_of
from tests.processes import site
from tests.service.reference import Reference

STEPS = 1200
USERS = ["ann", "bo/b", "cy", "di"]
TAGS = [tag for hobby in HOBBIES[:3] for tag in hobby.tags] + ["on sale", "unheard of"]
NEW_ITEMS = [f"new {n}" for n in range(12)]
BRANDS = ["Alder", "Birch", "Cedar"]
RULES = [
    {"tag": ["on sale"]},
    {"tag": ["camping", "hiking"]},
    {"any_tag": ["coffee", "unheard of"]},
    {"not_tag": ["bestseller"]},
    {"where": ["price<60"]},
    {"where": ["price>=90", "brand!=Alder"]},
    {"where": ["brand=Birch|Cedar"]},
    {"max_per": ["brand:1"]},
    {"max_per": ["brand:2", "price:1"]},
    {"exclude": ["1", "2", "new 1", "nothing"]},
    {"diversity": 0.7},
    {"allow_seen": True},
    {"intent": 1},
    {"intent": 4},
    {"n": 150},
]


class Run:
    def __init__(self, server, model, seed):
        self.server, self.rng, self.models = server, random.Random(seed), {model.name: model}
        self.first, self.clock = model, 0
        self.reference = Reference(server.json("/items", n=1000)["items"])
        self.shown = ["1"]
        self.counts = Counter()
        # Few enough that most are asked again and again, and so come from a cache.
        self.questions = [self.question(n) for n in range(40)]

    def question(self, number):
        rng = self.rng
        route = rng.choice(["recommend"] * 5 + ["similar", "similar", "popular", "trending", "session"])
        subject = {
            "recommend": rng.choice(USERS),
            "similar": rng.choice(["1", "70", *NEW_ITEMS[:2]]),
            "session": (
                rng.sample(["5", "130", *NEW_ITEMS], rng.randrange(3)),
                rng.sample(TAGS, rng.randrange(2)),
            ),
        }.get(route)
        options = {"n": rng.choice([5, 10, 60])}
        for rule in rng.sample(RULES, number % 3):
            options |= rule
        return route, subject, options

    def item(self):
        """Mostly one that some cached list holds, or might come to."""
        return self.rng.choice(self.rng.choice([self.shown, NEW_ITEMS, [str(n) for n in range(1, 180, 9)]]))

    def interact(self):
        self.clock = max(self.clock, time.time()) + 0.002
        kind = self.rng.choice(
            [{"type": t} for t in ("like", "view", "purchase", "dislike")] + [{"type": "rating", "value": 5}]
        )
        row = {"user": self.rng.choice(USERS), "item": self.item(), "time": round(self.clock, 3), **kind}
        self.server.record(row)
        self.reference.record(**row)

    def erase(self):
        user = self.rng.choice(USERS)
        self.server.send_json("DELETE", "/users", user=user)
        self.reference.events.pop(user, None)

    def change_items(self):
        rng, changes = self.rng, []
        for _ in range(rng.choice([1, 1, 3])):
            fields = [
                {"tags": rng.sample(TAGS, rng.randrange(4))},
                {"tags": rng.sample(rng.choice(HOBBIES[:3]).tags, 3), "hidden": False},
                {"title": f"title {rng.random()}"},
                {"hidden": rng.random() < 0.5},
                {"deleted": True},
                {"attributes": {"price": rng.choice([10, 99.5, "70", None])}},
                {"attributes": {"brand": rng.choice([*BRANDS, BRANDS[:2], None])}},
            ]
            changes.append({"item": self.item(), **rng.choice(fields)})
        self.server.change(changes)
        for change in changes:
            self.reference.change(**change)

    def flush(self):
        self.server.redis.command("FLUSHALL")

    def swap(self):
        """To a model in which some items have no likes. The workers take it up while the run goes on."""
        liked = np.random.default_rng(self.rng.randrange(1000)).random(480) > 0.3
        model = replace(self.first, trend=self.first.trend * liked)
        versions = Versions(self.server.home / "models")
        published = versions.publish(copy_of(model, likes=model.embeddings.likes * liked))
        self.models[published.name] = published

    def ask(self, route, subject, options):
        if route == "session":
            return self.server.post(
                "/recommend", json={"history": subject[0], "liked_tags": subject[1], **options}
            )
        named = {"recommend": {"user": subject}, "similar": {"item": subject}}.get(route, {})
        return self.server.get(f"/{route}", params=named | options)

    def read(self):
        (route, subject, options), served, cursor = self.rng.choice(self.questions), [], {}
        while True:
            answer = self.ask(route, subject, options | cursor)
            seed = self.reference.items.get(subject) if route == "similar" else {"hidden": 0, "deleted": 0}
            if not seed or seed["hidden"] or seed["deleted"]:
                assert answer.status_code == 404
                return
            answer = answer.raise_for_status().json()
            expected, more = self.reference.page(
                self.models[answer["model"]], route, subject, options, served
            )
            found = [(entry["item"], entry["title"], entry["score"]) for entry in answer["items"]]
            assert (found, answer["next"] is not None) == (expected, more), (route, subject, options, served)
            served += [item for item, _, _ in found]
            self.shown = served[:10] or self.shown
            self.counts.update(
                [answer["model"], answer["source"], *{"new" for item in served if item in NEW_ITEMS}]
            )
            if route == "recommend" and found and self.rng.random() < 0.1:
                why = self.server.json("/explain", user=subject, item=found[0][0])
                assert why["model"] != answer["model"] or why["score"] == found[0][2]
            if not more or len(served) > 400 or self.rng.random() < 0.85:
                return
            cursor = {"cursor": answer["next"]}
            self.rng.choice([self.interact, self.change_items])()


def test_every_answer_is_that_of_a_slow_uncached_reference(home, model):
    # So that the shop's own purchases are not trending.
    with closing(sqlite3.connect(home / "imcat.db")) as database, database:
        database.execute("UPDATE interactions SET received = 0")
    with site(home) as server:
        run = Run(server, model, seed=0)
        steps = {
            run.read: 80,
            run.change_items: 12,
            run.interact: 6,
            run.flush: 1,
            run.erase: 0.3,
            run.swap: 0.3,
        }
        for step in run.rng.choices(list(steps), list(steps.values()), k=STEPS):
            step()
        assert server.redis.command("INFO", "stats")["keyspace_hits"] > 0
        eventually(lambda: server.json("/health/ready")["model"] == max(run.models))
    assert all(run.counts[kind] > 20 for kind in ("personal", "similar", "popular", "trending", "new"))
    assert len(run.counts.keys() & run.models.keys()) > 1
