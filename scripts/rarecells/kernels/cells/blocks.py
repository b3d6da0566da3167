"""Run a kernel that releases the GIL on several threads."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

N_BLOCKS = 16
ENTRIES_WORTH_A_THREAD = 300_000


def n_threads() -> int:
    """Numba's setting. Reading counts needs no Numba, so it is not loaded for this."""
    if numba := sys.modules.get("numba"):
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> list[Result]:
    """most: a limit on the threads, where each needs much memory."""
    items = list(items)
    if (count := min(n_threads(), len(items), most or len(items))) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))


def stream_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map_threads`, but only a few results ahead of their use."""
    if n_threads() == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads()) as pool:
        yield from pool.map(function, items, buffersize=2 * n_threads())


def spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * part // count for part in range(count + 1)))


def map_blocks[Result](function: Callable[[int, int], Result], length: int) -> list[Result]:
    """`function(start, stop)` over consecutive blocks. The blocks ignore the thread count, and so does rounding."""
    return map_threads(lambda block: function(*block), spans(length, N_BLOCKS))


def map_shares[Result](function: Callable[[int, int], Result], length: int, n_entries: int) -> list[Result]:
    """As `map_blocks`, for work that no rounding enters: one block for each thread that `n_entries` would repay."""
    own, *others = spans(length, min(n_threads(), n_entries // ENTRIES_WORTH_A_THREAD + 1))
    with ThreadPoolExecutor(len(others) or 1) as pool:
        started = [pool.submit(function, *share) for share in others]
        return [function(*own), *(each.result() for each in started)]
