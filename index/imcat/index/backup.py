"""A backup: one zip file of the store's tables as Arrow streams, and of the live model's folder."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from imcat.core.errors import FormatError, InputError, ModelError, StoreError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader, copying
from imcat.index.storage import flush
from imcat.index.versions import LOCK, Versions

FORMAT = 2
_CONTENTS = "backup.json"
_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), bytes: pa.binary()}


class Copied(NamedTuple):
    interactions: int
    items: int
    model: str | None
    erased: int = 0
    """Interactions that were left out, since their users have been erased."""
    model_fault: str | None = None


def back_up(settings: Settings, path: Path) -> Copied:
    """Of one moment, while writes go on. The file appears once it is whole, for only its owner to read."""
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise InputError(f"{path} exists and is not a backup, so it is not replaced")
    versions = Versions.of(settings)
    with (
        Database(settings) as database,
        Reader(database) as reader,
        tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder,
    ):
        if not reader.revision():
            raise InputError(f"the database {database.name} is empty; are the settings those of the service?")
        (draft := Path(folder, "backup")).touch(0o600)
        with zipfile.ZipFile(draft, "w") as archive:
            # The model first, so that it has learnt from nothing later than the tables.
            with database.lock(LOCK):
                model = versions.serving()
                for file in (versions.root / model.name).iterdir() if model else ():
                    archive.write(file, f"model/{file.name}")
            with reader.frozen():
                rows = {name: _write_table(archive, reader, name) for name in copying.TABLES}
                contents = {"format": FORMAT, "created": datetime.now(UTC).isoformat(), "rows": rows}
                archive.writestr(
                    _CONTENTS, json.dumps(contents | {"state": copying.state_of(reader)}, indent=2)
                )
        flush(draft)
        draft.replace(path)
    flush(path.parent)
    return Copied(rows["interactions"], rows["items"], model.name if model else None)


def restore(settings: Settings, path: Path, *, overwrite: bool) -> Copied:
    versions = Versions.of(settings)
    with _opened(path) as (archive, contents), Database(settings) as database:

        def batches(name: str) -> Iterator[copying.Batch]:
            if contents["rows"].get(name):
                with archive.open(f"{name}.arrows") as stream:
                    yield from (batch.to_pydict() for batch in pa.ipc.open_stream(stream))

        def unpack(folder: Path) -> None:
            for member in members:
                with archive.open(member) as source, (folder / Path(member).name).open("wb") as target:
                    shutil.copyfileobj(source, target)

        erased = copying.replace_all(database, contents["state"], batches, overwrite=overwrite)
        copied = Copied(contents["rows"]["interactions"] - erased, contents["rows"]["items"], None, erased)
        if not (members := [name for name in archive.namelist() if name.startswith("model/")]):
            return copied
        try:
            with database.lock(LOCK):
                return copied._replace(model=versions.publish(unpack, despite_hold=True).name)
        except (ModelError, FormatError, StoreError) as error:
            return copied._replace(model_fault=str(error))


def _may_replace(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _CONTENTS in archive.namelist()
    return not path.stat().st_size


def _write_table(archive: zipfile.ZipFile, reader: Reader, name: str) -> int:
    columns = copying.TABLES[name].columns
    schema = pa.schema({column.name: _TYPES.get(column.type.python_type, pa.string()) for column in columns})
    options, count = pa.ipc.IpcWriteOptions(compression="zstd"), 0
    with (
        archive.open(f"{name}.arrows", "w", force_zip64=True) as stream,
        pa.ipc.new_stream(stream, schema, options=options) as writer,
    ):
        for rows in copying.rows_of(reader, name):
            # SQLite gives booleans as integers, hence the cast.
            writer.write(
                pa.record_batch(list(map(pa.array, zip(*rows, strict=True))), schema.names).cast(schema)
            )
            count += len(rows)
    return count


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Checked whole, before the store is touched."""
    try:
        with zipfile.ZipFile(path) as archive:
            contents = json.loads(archive.read(_CONTENTS))
            if contents["format"] > FORMAT:
                raise FormatError(f"the backup {path}", contents["format"], FORMAT)
            if damaged := archive.testzip():
                raise InputError(f"the backup {path} is damaged: {damaged} has changed")
            yield archive, contents
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, json.JSONDecodeError):
        raise InputError(f"{path} is not a whole backup of imcat's") from None
