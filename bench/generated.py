"""Generated logs of any size: items in topics, and long tails of topics, items, tags and users' activity."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from scipy.sparse import csr_array

from bench.harness import imcat
from imcat.index.vocabulary import Vocabulary
from imcat.trainer.dataset import Dataset

_ITEMS_IN_TOPIC = 100
_TOPICS_IN_GENRE = 20
_BRANDS = 1000


class Shape(NamedTuple):
    users: int
    items: int
    likes: int
    """About so many, since repeats are dropped."""
    tags: int
    tags_each: int


def _long_tailed(rng: np.random.Generator, counts: np.ndarray | int, size: int, power: float) -> np.ndarray:
    """Numbers below `counts`. The higher the `power`, the more of them are small."""
    return (counts * rng.random(size) ** power).astype(np.int64)


def _pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = np.sort(left << 32 | right)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys & 0xFFFFFFFF


def _like_pairs(shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A user has three topics. A fifth of their likes stray within those genres, and a twentieth anywhere."""
    topics, count = shape.items // _ITEMS_IN_TOPIC, shape.likes
    activity = rng.lognormal(0, 0.8, shape.users)
    users = np.r_[: shape.users, rng.choice(shape.users, count - shape.users, p=activity / activity.sum())]
    own = _long_tailed(rng, topics, 3 * shape.users, 1.5).reshape(-1, 3)
    topic, luck = own[users, _long_tailed(rng, 3, count, 2)], rng.random(count)
    nearby = topic - topic % _TOPICS_IN_GENRE + rng.integers(_TOPICS_IN_GENRE, size=count)
    topic = np.where(luck < 0.05, _long_tailed(rng, topics, count, 4), np.where(luck < 0.25, nearby, topic))
    return _pairs(users, topic % topics * _ITEMS_IN_TOPIC + _long_tailed(rng, _ITEMS_IN_TOPIC, count, 2.5))


def _tag_pairs(shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Half of an item's tags are its topic's, a quarter its genre's, and the rest any."""
    items = np.arange(shape.items).repeat(shape.tags_each)
    topics, width, luck = items // _ITEMS_IN_TOPIC, 2 * shape.tags_each, rng.random(len(items))
    usual = _long_tailed(rng, shape.tags, 2 * width * (topics[-1] + 1), 2).reshape(2, -1, width)
    place = _long_tailed(rng, width, len(items), 2)
    tags = np.where(luck < 0.5, usual[0, topics, place], usual[1, topics // _TOPICS_IN_GENRE, place])
    return _pairs(items, np.where(luck < 0.75, tags, _long_tailed(rng, shape.tags, len(items), 5)))


def dataset(shape: Shape) -> Dataset:
    """Ready to train on, with no store."""
    rng = np.random.default_rng(0)
    likes, tags = (
        csr_array((np.ones(len(pairs[0]), np.float32), pairs), size)
        for pairs, size in [
            (_like_pairs(shape, rng), shape[:2]),
            (_tag_pairs(shape, rng), (shape.items, shape.tags)),
        ]
    )
    return Dataset(*(Vocabulary(map(str, range(n))) for n in tags.shape), tags, likes, np.zeros(likes.nnz))


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def import_generated(shape: Shape, home: Path) -> None:
    """Users are `user-N`, and tags `tag-N` from the commonest. Items have a title, a brand and a price."""
    rng = np.random.default_rng(0)
    names, (users, liked), (marked, tags) = (
        rng.permutation(shape.items),
        _like_pairs(shape, rng),
        _tag_pairs(shape, rng),
    )
    offsets = pa.array(marked.searchsorted(np.arange(shape.items + 1)), pa.int32())
    tables = {
        "interactions": {"user": _named("user-", users), "item": _named("item-", names[liked])},
        "items": {
            "item": _named("item-", names),
            "title": _named("The title, of a usual length, of item ", names),
            "tags": pc.binary_join(pa.ListArray.from_arrays(offsets, _named("tag-", tags)), "|"),
            "brand": _named("brand-", _long_tailed(rng, _BRANDS, shape.items, 2)),
            "price": rng.integers(1, 1001, shape.items),
        },
    }
    home.mkdir(parents=True, exist_ok=True)
    for kind, columns in tables.items():
        parquet.write_table(pa.table(columns), file := home / "generated.parquet")
        imcat("import", kind, file, "--home", home)
        file.unlink()
