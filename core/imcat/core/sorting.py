"""Sorting more rows than memory holds, by their first column."""

import mmap
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_RUN_BYTES = 16 << 20
_SAMPLES_IN_RUN = 100


class Sorter:
    """Sorted runs go to `file`. They come back a range of keys at a time, each about the size of a run."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends = file, [0]
        self._waiting: list[Any] = []
        self._samples: list[str] = []
        self._bytes = self.rows = 0

    def add(self, batch: Any) -> None:
        """Of Arrow. It gains the column `row`, which counts all rows from 0."""
        numbers = pa.array(np.arange(self.rows, self.rows + len(batch)))
        self._waiting.append(batch.append_column("row", numbers))
        self.rows += len(batch)
        self._bytes += self._waiting[-1].nbytes
        if self._bytes >= _RUN_BYTES:
            self._write_run()

    def __iter__(self) -> Iterator[Any]:
        """Tables. Rows with equal keys are in one, in the order they were added."""
        if not self.rows:
            return
        self._write_run()
        self._file.flush()
        bounds = sorted(set(sorted(self._samples)[_SAMPLES_IN_RUN::_SAMPLES_IN_RUN]))
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        whole = pa.py_buffer(mapped)
        runs = [pa.ipc.open_stream(whole[start:end]).read_all() for start, end in pairwise(self._ends)]
        for bound in [*bounds, None]:
            cuts = [len(run) if bound is None else bisect_left(run[0], bound, key=str) for run in runs]
            table = _sorted(pa.concat_tables([run[:cut] for run, cut in zip(runs, cuts, strict=True)]))
            runs = [run[cut:] for run, cut in zip(runs, cuts, strict=True)]
            mapped.madvise(mmap.MADV_DONTNEED)
            yield table

    def _write_run(self) -> None:
        if any(map(len, self._waiting)):
            run = _sorted(pa.Table.from_batches(self._waiting))
            count = -(-_SAMPLES_IN_RUN * self._bytes // _RUN_BYTES)
            self._samples += run[0].take(np.arange(count) * len(run) // count).to_pylist()
            with pa.ipc.new_stream(self._file, run.schema) as stream:
                stream.write(run)
            self._ends.append(self._file.tell())
        self._waiting, self._bytes = [], 0


def _sorted(table: Any) -> Any:
    table = table.combine_chunks()
    return table.take(pc.sort_indices(table[0]))
