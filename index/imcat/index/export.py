"""Every user's list, and what the model has learnt, as files."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from imcat.core.errors import ModelError
from imcat.core.files.output import TableWriter
from imcat.core.history import History
from imcat.core.rules import Filter
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.index.arrays import Floats
from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, pages
from imcat.index.ranking import Orders, Ranking
from imcat.index.tastes import in_batches
from imcat.index.versions import Versions

_TABLES = ("recommendations", "user-embeddings", "item-embeddings", "tag-clusters")
_ROWS_AT_ONCE = 1 << 16
_USERS_AT_ONCE = 4096
_LIST_COLUMNS = {
    "user": "string",
    "rank": "int32",
    "item": "string",
    "title": "string",
    "score": "float32",
    "intent": "int32",
    "source": "string",
}


def export(
    settings: Settings, folder: Path, suffix: str, n: int, report: Callable[[int, int], None]
) -> list[Path]:
    """From the store at one revision. Earlier files are replaced only once all the new ones are whole."""
    versions = Versions.of(settings)
    if (name := versions.current()) is None:
        raise ModelError(f"{settings.home} has no model yet; run `imcat train`")
    model = versions.load(name)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as draft,
        Database(settings) as database,
        Reader(database) as reader,
        reader.frozen(),
    ):
        catalogue = Catalogue(replace(model, indexes=model.indexes.on_any_gpu()), reader)
        paths = [Path(draft, f"{table}.{suffix}") for table in _TABLES]
        listing, total = Listing(n, allow_seen=settings.allow_seen, paged=False), reader.count_users()
        for done in _write_users(catalogue, reader.histories(), listing, *paths[:2]):
            report(done, total)
        _write_items(catalogue, paths[2])
        _write_tags(catalogue, paths[3])
        return [path.replace(folder / path.name) for path in paths]


def _vector_columns(count: int) -> dict[str, str]:
    return {f"v{number}": "float32" for number in range(count)}


def _write_users(
    catalogue: Catalogue,
    histories: Iterator[tuple[str, History]],
    listing: Listing,
    lists: Path,
    vectors: Path,
) -> Iterator[int]:
    """Yields how many are done."""
    done, columns = 0, {"user": "string"} | _vector_columns(catalogue.model.embeddings.average.size)
    with TableWriter(lists, _LIST_COLUMNS) as list_writer, TableWriter(vectors, columns) as vector_writer:
        while chunk := dict(islice(histories, min(_ROWS_AT_ONCE // listing.n, _USERS_AT_ONCE))):
            rankings, tastes = _ranked(catalogue, list(chunk.values()), listing)
            lengths = [len(ranking.items) for ranking in rankings]
            sources, *parts = zip(*rankings, strict=True)
            items, scores, intents = (list(chain.from_iterable(part)) for part in parts)
            users, origins = (np.array(each, object).repeat(lengths) for each in (list(chunk), sources))
            ranks = np.concatenate([np.arange(1, length + 1) for length in lengths])
            list_writer.write(
                users, ranks, items, list(map(catalogue.titles.get, items)), scores, intents, origins
            )
            vector_writer.write(list(chunk), *tastes.reshape(len(chunk), -1).T)
            yield (done := done + len(chunk))


def _ranked(
    catalogue: Catalogue, histories: Sequence[History], listing: Listing
) -> tuple[list[Ranking], Floats]:
    rankings, vectors = [], []
    for tastes in in_batches(catalogue.stock, histories):
        orders = Orders(tastes)
        rankings += [page.ranking for page in pages(catalogue, listing, orders)]
        vectors.append(orders.user_vectors())
    return rankings, np.concatenate(vectors)


def _write_items(catalogue: Catalogue, path: Path) -> None:
    stock, visible = catalogue.stock, np.flatnonzero(catalogue.eligible(Filter()).flags)
    columns = {"item": "string", "title": "string", "intent": "int32"}
    with TableWriter(path, columns | _vector_columns(catalogue.model.embeddings.average.size)) as writer:
        for start in range(0, len(visible), _ROWS_AT_ONCE):
            items = visible[start : start + _ROWS_AT_ONCE]
            ids = [stock.ids[item] for item in items.tolist()]
            vectors = stock.take(lambda shelf: shelf.vectors, items).reshape(len(items), -1)
            writer.write(ids, list(map(catalogue.titles.get, ids)), stock.homes[items], *vectors.T)


def _write_tags(catalogue: Catalogue, path: Path) -> None:
    model = catalogue.model
    columns = {"tag": "string", "intent": "int32", "label": "string"}
    with TableWriter(path, columns | _vector_columns(model.embeddings.vectors.shape[2])) as writer:
        for intent in model.intents:
            vectors, count = (
                model.embeddings.tag_vectors[model.tag_vocabulary.numbers(intent.tags)],
                len(intent.tags),
            )
            writer.write(intent.tags, [intent.intent] * count, [intent.label] * count, *vectors.T)
