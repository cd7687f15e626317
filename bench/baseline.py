"""The service that one would write by hand: a `def` route, Redis, a flat FAISS index and a response model.

It searches imcat's item vectors, and has no neighbours or ranker. Users' vectors and seen items are computed
ahead and held in memory, so unlike imcat it never reads a store, and a new interaction changes nothing.
"""

import gc
import json
import os
from pathlib import Path

import faiss
import numpy as np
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


def create_app() -> FastAPI:
    folder = Path(os.environ["BASELINE_FOLDER"])
    items, users = np.load(folder / "items.npy"), np.load(folder / "users.npy")
    names = json.loads((folder / "names.json").read_text())
    item_ids, titles, seen = names["items"], names["titles"], [set(row) for row in names["seen"]]
    user_rows = {user: row for row, user in enumerate(names["users"])}
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    cache = redis.Redis.from_url(os.environ["BASELINE_REDIS_URL"])
    app = FastAPI()

    @app.get("/recommend/{user}")
    def recommend(user: str, n: int = 10) -> Recommendations:
        key = f"recommend:{user}:{n}"
        if cached := cache.get(key):
            return Recommendations.model_validate_json(cached)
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

    # As imcat does; full collections would otherwise walk every user's set.
    gc.freeze()
    return app
