"""Every user's list, and what the model has learnt, as files."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from imcat.core.errors import ModelError
from imcat.core.files.output import TableWriter
from imcat.core.history import History
from imcat.core.rules import Filter
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.index.arrays import Floats
from imcat.index.bulk import scored
from imcat.index.catalogue import Catalogue
from imcat.index.pages import Listing, pages
from imcat.index.ranking import Picks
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
        catalogue = Catalogue(replace(model, indexes=model.indexes.on_any_gpu(model.embeddings)), reader)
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
            found, tastes = _ranked(catalogue, list(chunk.values()), listing)
            lengths = np.array([len(picks.items) for picks in found])
            sources, *parts = zip(*found, strict=True)
            items, scores, intents = map(np.concatenate, parts)
            users, origins = (np.array(each, object).repeat(lengths) for each in (list(chunk), sources))
            ranks = 1 + np.arange(len(items)) - (lengths.cumsum() - lengths).repeat(lengths)
            ids, leads = catalogue.stock.ids(items), np.ma.masked_less(intents, 0)
            list_writer.write(users, ranks, ids, catalogue.titles.of(ids), scores, leads, origins)
            vector_writer.write(list(chunk), *tastes.reshape(len(chunk), -1).T)
            yield (done := done + len(chunk))


def _ranked(
    catalogue: Catalogue, histories: Sequence[History], listing: Listing
) -> tuple[list[Picks], Floats]:
    found, vectors = [], []
    for orders in scored(catalogue.stock, histories):
        found += [page.picks for page in pages(catalogue, listing, orders)]
        vectors.append(orders.user_vectors())
    return found, np.concatenate(vectors)


def _write_items(catalogue: Catalogue, path: Path) -> None:
    stock, visible = catalogue.stock, np.flatnonzero(catalogue.eligible(Filter()).flags)
    columns = {"item": "string", "title": "string", "intent": "int32"}
    with TableWriter(path, columns | _vector_columns(catalogue.model.embeddings.average.size)) as writer:
        for start in range(0, len(visible), _ROWS_AT_ONCE):
            items = visible[start : start + _ROWS_AT_ONCE]
            ids, vectors = stock.ids(items), stock.vectors.take(items).reshape(len(items), -1)
            writer.write(ids, catalogue.titles.of(ids), stock.homes.take(items), *vectors.T)


def _write_tags(catalogue: Catalogue, path: Path) -> None:
    model = catalogue.model
    columns = {"tag": "string", "intent": "int32", "label": "string"}
    with TableWriter(path, columns | _vector_columns(model.embeddings.vectors.shape[2])) as writer:
        for intent in model.intents:
            vectors, count = (
                model.embeddings.tag_vectors[model.tag_vocabulary.numbers(intent.tags)],
                len(intent.tags),
            )
            writer.write(
                intent.tags, [intent.intent] * count, [catalogue.label(intent.intent)] * count, *vectors.T
            )
