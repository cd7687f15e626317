"""Scoring many users on every core. NumPy and FAISS let go of the interpreter for most of the work."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from imcat.core.history import History
from imcat.index.ranking import Orders, scorer_of
from imcat.index.search import search_on_one_thread
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes, in_batches

# More would only wait for the interpreter.
_MOST_THREADS = 4


def scored(stock: Stock, histories: Sequence[History]) -> Iterator[Orders]:
    """A batch at a time, in order."""
    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    with ThreadPoolExecutor(threads, initializer=search_on_one_thread) as pool:
        waiting = deque[Future[Orders]]()
        for tastes in in_batches(stock, histories):
            waiting.append(pool.submit(_scored, tastes))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _scored(tastes: Tastes) -> Orders:
    orders = Orders(tastes)
    if tastes.personal.any():
        orders.scorer = scorer_of(tastes)
    return orders
