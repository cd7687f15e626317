"""The service that one would write by hand: a `def` route, Redis, a flat FAISS index and a response model.

It searches imcat's item vectors, and has no neighbours or ranker. Users' vectors and seen items are computed
ahead and held in memory, so unlike imcat it never reads a store, and could not have a second worker. A like
is committed by itself, and then changes that user's vector and drops their cached list.
"""

import gc
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import psycopg
import redis
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel


class Recommendation(BaseModel):
    item: str
    title: str | None
    score: float


class Recommendations(BaseModel):
    user: str
    items: list[Recommendation]


class Like(BaseModel):
    user: str
    item: str


def durable_insert(folder: Path) -> Callable[[tuple], object]:
    table = "CREATE TABLE IF NOT EXISTS likes (who text, item text, time float, PRIMARY KEY (who, item))"
    insert = "INSERT INTO likes VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    if url := os.environ.get("IMCAT_DATABASE_URL"):
        own = threading.local()

        def on_postgres(row: tuple) -> None:
            if not hasattr(own, "connection"):
                own.connection = psycopg.connect(url, autocommit=True)
            own.connection.execute(insert.replace("?", "%s"), row)

        with psycopg.connect(url) as first:
            first.execute(table)
        return on_postgres
    # SQLite's own waiting for a lock sleeps, so threads take turns on one connection.
    connection, turn = (
        sqlite3.connect(folder / "baseline.db", isolation_level=None, check_same_thread=False),
        threading.Lock(),
    )
    connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {table} WITHOUT ROWID")

    def on_sqlite(row: tuple) -> None:
        with turn:
            connection.execute(insert, row)

    return on_sqlite


def create_app() -> FastAPI:
    folder = Path(os.environ["BASELINE_FOLDER"])
    items, users = np.load(folder / "items.npy"), np.load(folder / "users.npy")
    names = json.loads((folder / "names.json").read_text())
    item_ids, titles, seen = names["items"], names["titles"], [set(row) for row in names["seen"]]
    user_rows = {user: row for row, user in enumerate(names["users"])}
    item_rows, insert = {item: row for row, item in enumerate(item_ids)}, durable_insert(folder)
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    cache = redis.Redis.from_url(os.environ["BASELINE_REDIS_URL"])
    app = FastAPI()

    @app.get("/recommend/{user}")
    def recommend(user: str, n: int = 10) -> Recommendations:
        key = f"recommend:{user}"
        if (cached := cache.get(key)) and len(
            (answer := Recommendations.model_validate_json(cached)).items
        ) == n:
            return answer
        if (row := user_rows.get(user)) is None:
            raise HTTPException(404)
        scores, found = index.search(users[row : row + 1], n + len(seen[row]))
        pairs = zip(found[0].tolist(), scores[0].tolist(), strict=True)
        unseen = [(item, score) for item, score in pairs if item not in seen[row]][:n]
        listed = [
            Recommendation(item=item_ids[item], title=titles[item], score=score) for item, score in unseen
        ]
        answer = Recommendations(user=user, items=listed)
        cache.set(key, answer.model_dump_json(), ex=3600)
        return answer

    @app.post("/interactions")
    def record(like: Like) -> dict[str, int]:
        insert((like.user, like.item, time.time()))
        row, item = user_rows[like.user], item_rows[like.item]
        seen[row].add(item)
        users[row, :-1] += items[item, :-1] / len(seen[row])
        cache.delete(f"recommend:{like.user}")
        return {"accepted": 1}

    # As imcat does; full collections would otherwise walk every user's set.
    gc.freeze()
    return app
