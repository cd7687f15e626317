"""The catalogue. Every change is on disk before its answer, and shows in the next answer of any worker."""

from functools import partial

from imcat.core.catalogue import Item
from imcat.core.errors import InputError, NotFoundError
from imcat.core.store import Edit
from imcat.core.store.finding import items_titled
from imcat.service import cursors
from imcat.service.recorder import in_batch
from imcat.service.routing import Document, Router
from imcat.service.schemas import answers, requests
from imcat.service.worker import Worker

router = Router("catalogue")


@router.route("GET /items/{item}", answers.Item, also_in_query=False)
async def get_item(worker: Worker, query: requests.OneItem) -> Document:
    """One item. If the model knows it only from interactions, its fields are empty."""
    return _document(query.item, _existing(worker, query.item)(worker.reader.item(query.item)))


@router.route("GET /items", answers.Items | answers.Item)
async def list_items(worker: Worker, query: requests.ItemPage) -> Document:
    """The catalogue with its hidden items, in the order of their ids. `q` searches their titles."""
    if query.item is not None:
        return await get_item(worker, requests.OneItem(item=query.item))
    after = cursors.last_id(bound := ("items", query.q), query.cursor)
    if query.q:
        found = await worker.aside(partial(items_titled, worker.database, query.n + 1, after, query.q))
    else:
        found = worker.reader.items(query.n + 1, after)
    page = [_document(*row) for row in found.items()][: query.n]
    return {"items": page, "next": cursors.after_ids(bound, list(found), query.n)}


@router.route("PUT /items/{item}", answers.Item)
async def put_item(worker: Worker, query: requests.OneItem, body: requests.ItemFields) -> Document:
    """Create, replace or restore an item."""
    return await _change(worker, query.item, body, lambda _: Item())


@router.route("PATCH /items/{item}", answers.Item)
async def patch_item(worker: Worker, query: requests.OneItem, body: requests.ItemFields) -> Document:
    """Replace the fields given, and of the attributes, those given."""
    return await _change(worker, query.item, body, _existing(worker, query.item))


@router.route("DELETE /items/{item}")
async def delete_item(worker: Worker, query: requests.OneItem) -> None:
    """It stays deleted until it is put or posted again. Its interactions are kept."""
    await worker.recorder.write(lambda writer: writer.edit_items([(query.item, _deleted)]))


@router.route("POST /items", answers.Accepted)
async def change_items(worker: Worker, body: list[requests.ItemChange]) -> Document:
    """Create, patch or delete one item or many, in order, and all or none."""

    def edit(number: int, stored: Item | None) -> Item:
        try:
            if body[number].deleted:
                return _deleted(stored)
            return _patched(stored if stored and not stored.deleted else Item(), body[number])
        except InputError as error:
            raise in_batch(error, error.field, number, body) from None

    edits = [(change.item, partial(edit, number)) for number, change in enumerate(body)]
    return (await worker.recorder.write(lambda writer: writer.edit_items(edits)))._asdict()


async def _change(worker: Worker, id_: str, fields: requests.ItemFields, start: Edit) -> Document:
    if fields.item not in (None, id_):
        raise InputError("it differs from the one in the URL", "item")

    item = Item()

    def edit(stored: Item | None) -> Item:
        nonlocal item
        item = _patched(start(stored), fields)
        return item

    await worker.recorder.write(lambda writer: writer.edit_items([(id_, edit)]))
    return _document(id_, item)


def _existing(worker: Worker, id_: str) -> Edit:
    learnt = worker.model.knows(id_)

    def check(stored: Item | None) -> Item:
        if stored.deleted if stored else not learnt:
            raise NotFoundError("this item is not in the catalogue; PUT creates or restores one", "item")
        return stored or Item()

    return check


def _patched(item: Item, fields: requests.ItemFields) -> Item:
    patched = item.patched({name: getattr(fields, name) for name in fields.model_fields_set - {"item"}})
    patched.check()
    return patched


def _deleted(stored: Item | None) -> Item:
    return (stored or Item()).remains()


def _document(id_: str, item: Item) -> Document:
    tags = sorted(item.tags)
    return {
        "item": id_,
        "title": item.title,
        "tags": tags,
        "attributes": item.attributes,
        "hidden": item.hidden,
    }
