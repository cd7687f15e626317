"""Seconds to import one generated log in each format, by command and by upload, and a catalogue."""

import gzip
import json
import tempfile
import time
from pathlib import Path

import httpx
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from bench.harness import IMCAT, imcat, listening, print_header, print_row
from bench.importing import ours, write_log

SIZES = (1000, 200_000)


def write_formats(folder: Path, rows: int) -> dict[str, Path]:
    files = {
        name: folder / name
        for name in ("CSV", "gzipped CSV", "CSV, 14.03.2026 21:30:00", "JSON Lines", "Parquet", "xlsx")
    }
    plain, packed, dated, lines, columnar, sheet = files.values()
    write_log(plain, rows, "by time")
    table = csv.read_csv(plain)
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    dates = pc.strftime(table["timestamp"].cast(pa.timestamp("s")), "%d.%m.%Y %H:%M:%S")
    csv.write_csv(table.set_column(3, "date", dates), dated)
    lines.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    parquet.write_table(table, columnar)
    page = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
        page.append(row)
    book.save(sheet)
    return files


def times_of(folder: Path, rows: int) -> dict[str, float]:
    seconds = {}
    for name, path in write_formats(folder, rows).items():
        started = time.monotonic()
        imcat("import", "interactions", path, "--home", folder / f"home of {name}")
        seconds[name] = time.monotonic() - started
    with listening([IMCAT, "serve", "--no-retrain", "--home", folder / "served"]) as port:
        url = f"http://127.0.0.1:{port}/import/interactions"
        answer = httpx.post(url, content=(folder / "CSV").read_bytes(), timeout=None, trust_env=False)
    return seconds | {"CSV, uploaded": answer.raise_for_status().elapsed.total_seconds()}


def write_catalogue(path: Path, rows: int) -> None:
    with path.open("w") as file:
        print("sku,title,tags,brand,price", file=file)
        for n in range(rows):
            tags = "|".join(f"tag {n * step % 2999}" for step in range(1, 9))
            print(f"{n * 7919 % 1_000_003},Item {n},{tags},brand {n % 500},{n % 9973 / 100}", file=file)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        # First, while this process is small: a child's peak memory starts at its parent's.
        write_catalogue(items := Path(name, "items.csv"), SIZES[-1])
        seconds, memory, slowest = ours(items, Path(name, "items"), "items")
        columns = [times_of(Path(tempfile.mkdtemp(dir=name)), rows) for rows in SIZES]
    print_header("", *(f"{rows:,} rows" for rows in SIZES))
    for form in columns[0]:
        print_row(form, *(f"{column[form]:.1f} s" for column in columns))
    print(f"\n{SIZES[-1]:,} new items: {seconds:.1f} s, {memory:.0f} MB, slowest live write {slowest:.1f} s")


if __name__ == "__main__":
    main()
