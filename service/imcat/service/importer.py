"""Importing an upload in a process of its own, so that requests go on and its memory is given back."""

import asyncio
import logging.config
import multiprocessing
import re
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from imcat.core.errors import InputError, OverloadError, StoreError
from imcat.core.files.batches import BadRow
from imcat.core.files.reading import Reading
from imcat.core.files.source import Source, path_of
from imcat.core.logs import log_config
from imcat.core.settings import Settings
from imcat.core.store import Database
from imcat.service.parsing import Upload
from imcat.service.schemas.requests import ImportOptions, InteractionImportOptions

_BAD_ROWS_LISTED = 1000
_ROW_SHOWN = 1000
_UPLOADS_AT_ONCE = 8
_FLAG = re.compile(
    r"(?<= )--(columns|use|dates|decimal|encoding|sheet|rating-scale|liked-from|skip-bad-rows)\b"
)
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "imcat.core.importing"])


class Importer:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings, self._scratch, self._turn = settings, scratch, asyncio.Lock()
        self._places = asyncio.Semaphore(_UPLOADS_AT_ONCE)

    async def run(self, upload: Upload, options: ImportOptions) -> dict[str, Any]:
        """Uploads arrive side by side, so that a slow sender holds up nobody, and are imported in turn."""
        if self._places.locked():
            raise OverloadError
        async with self._places:
            return await self._run(upload, options)

    async def _run(self, upload: Upload, options: ImportOptions) -> dict[str, Any]:
        limit = self._settings.max_upload_mib << 20
        given = options.model_dump(include={"columns", "use", "dates", "decimal", "encoding", "sheet"})
        reading = Reading(**given, limit=limit, scratch=self._scratch)
        try:
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                job = self._settings, path_of(file), await upload.save(file, limit), reading, options
                async with self._turn:
                    return await asyncio.to_thread(_apart, job)
        except (OSError, BrokenExecutor) as error:
            raise StoreError(f"the import failed, perhaps for want of disk or memory: {error}") from error


def _apart(job: tuple[Any, ...]) -> dict[str, Any]:
    with ProcessPoolExecutor(1, _PROCESSES) as pool:
        return pool.submit(_import, *job).result()


def _import(
    settings: Settings, path: Path, name: str, reading: Reading, options: ImportOptions
) -> dict[str, Any]:
    # A worker that only serves needs none of these.
    from imcat.core.files.columns import INTERACTIONS, ITEMS
    from imcat.core.files.table import Table
    from imcat.core.importing import import_tables
    from imcat.core.scales import Ratings

    logging.config.dictConfig(log_config(settings))
    bad_rows: list[dict[str, Any]] = []

    def keep(row: BadRow) -> None:
        if len(bad_rows) < _BAD_ROWS_LISTED:
            bad_rows.append({"line": row.line, "error": row.error, "row": row.row[:_ROW_SHOWN]})

    ratings = Ratings(getattr(options, "rating_scale", None), getattr(options, "liked_from", None))
    is_log = isinstance(options, InteractionImportOptions)
    try:
        source = Source(path, reading, name)
        table = Table(
            source, INTERACTIONS if is_log else ITEMS, reading, keep if options.skip_bad_rows else None
        )
        with Database(settings) as database:
            kinds = ([table], []) if is_log else ([], [table])
            summary = import_tables(database, *kinds, ratings, dry_run=options.dry_run)
    except InputError as error:
        raise type(error)(_in_query(str(error)), "body") from None
    return {
        "accepted": summary.accepted,
        "duplicates": summary.duplicates,
        "skipped": summary.skipped,
        "bad_rows": bad_rows,
        "columns": {
            column: table.meanings.get(n, "ignored") for n, column in enumerate(table.columns) if column
        },
        "outside_catalogue": summary.outside_catalogue,
        "untagged": len(summary.untagged),
        "summary": list(map(_in_query, summary.lines())),
    }


def _in_query(message: str) -> str:
    """With the command's options as a query spells them: `--dates day-first` is `dates=day-first`."""
    spelt = _FLAG.sub(lambda flag: flag[1].replace("-", "_") + "=", message)
    spelt = re.sub(r"\b(columns|use|dates|decimal)= (?=\S)", r"\1=", spelt)
    return spelt.replace("skip_bad_rows= ", "skip_bad_rows=true ")
