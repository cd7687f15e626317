"""Uploads of the files that `imcat import` reads."""

from imcat.service.parsing import Upload
from imcat.service.routing import Document, Router
from imcat.service.schemas import answers, requests
from imcat.service.worker import Worker

router = Router("import")


@router.route("POST /import/interactions", answers.Imported)
async def import_interactions(
    worker: Worker, query: requests.InteractionImportOptions, body: Upload
) -> Document:
    """A file with a row per user and item. It is taken whole or not at all, and on disk before the answer."""
    return await worker.importer.run(body, query)


@router.route("POST /import/items", answers.Imported)
async def import_items(worker: Worker, query: requests.ImportOptions, body: Upload) -> Document:
    """A file with a row per item, or per item and tag. It merges into the catalogue, whole or not at all."""
    return await worker.importer.run(body, query)
