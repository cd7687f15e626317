"""What has been liked most of late, counted from the store and not from the model."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

from imcat.core.store import Database, Reader
from imcat.core.times import parse_duration
from imcat.index.stock import Chart, Stock

MAX_INTERACTIONS = 50_000
_MAX_AGE = 10.0
# Though the store has changed, a count is reused for a tenth of a second for each so many likes in it.
_LIKES_A_TENTH = 500
_CLOCK_SKEW = 300


@dataclass
class _Count:
    heat: dict[str, float]
    made: float
    lifetime: float
    revision: int
    terms: object
    """If these change, the count is not merely late but wrong."""
    chart: tuple[Stock, Chart] | None = None


class Trending:
    def __init__(self, database: Database, reader: Reader) -> None:
        self._database, self._reader = database, reader
        self._counts: dict[str, _Count] = {}
        self._counting = asyncio.Lock()

    async def refresh(self, window: str) -> None:
        revision, terms = self._reader.revision(), _terms(self._reader)
        async with self._counting:
            if count := self._counts.get(window):
                lifetime = _MAX_AGE if count.revision >= revision else count.lifetime
                if count.terms == terms and time.monotonic() - count.made < lifetime:
                    return
            self._counts[window] = await asyncio.to_thread(self._count, window)

    def chart(self, stock: Stock, window: str) -> Chart:
        """As of the last `refresh`."""
        count = self._counts[window]
        if count.chart is None or count.chart[0] is not stock:
            count.chart = stock, stock.trending(count.heat)
        return count.chart[1]

    def _count(self, window: str) -> _Count:
        made, now, heat, size = time.monotonic(), time.time(), defaultdict[str, float](float), 0
        with Reader(self._database) as reader, reader.frozen():
            times = now - parse_duration(window), now + _CLOCK_SKEW
            for _, history in reader.recent_histories(*times, MAX_INTERACTIONS):
                size += len(history.items)
                for item, strength in zip(history.items, history.strengths, strict=True):
                    heat[item] += max(strength, 0)
            return _Count(heat, made, size // _LIKES_A_TENTH / 10, reader.revision(), _terms(reader))


def _terms(reader: Reader) -> object:
    now = reader.standing()
    return now.erasures, now.epoch, reader.rule()
