"""Approximate nearest neighbours: each cell searches only the nearest lists of a k-means partition.

A rare type that the embedding barely shows lies within a common one, so no cell can be given a shallower search.
faiss's index measures one distance at a time. Here a list meets many queries in one matrix product.
docs/benchmarks.md times both.
"""

import faiss
import numpy as np
from numba import njit
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.cells.rows import dense_block

LISTS_PROBED = 96
LISTS_PER_REGION = 40
QUERIES_PER_BLOCK = 2048
MOST_IN_A_PRODUCT = 1024
"""Identical cells cannot be partitioned, so a list may be of any length."""


@njit(cache=True, nogil=True)
def _keep_best(
    scores: NDArray[np.float32],
    rows: NDArray[np.integer],
    first: int,
    best: NDArray[np.float32],
    found: NDArray[np.int32],
) -> None:
    """Merge `scores`, (rows, cells from `first` on), into those rows of `best` and `found`, which stay in order."""
    last = best.shape[1] - 1
    for query, row in enumerate(rows):
        offered, to_beat, n_better = scores[query], best[row, last], np.int32(0)
        # This loop vectorises, and most lists hold nothing better.
        for cell in range(len(offered)):
            n_better += offered[cell] > to_beat
        for cell in range(len(offered) if n_better else 0):
            if offered[cell] > to_beat:
                place = last
                while place and best[row, place - 1] < offered[cell]:
                    best[row, place], found[row, place] = best[row, place - 1], found[row, place - 1]
                    place -= 1
                best[row, place], found[row, place] = offered[cell], first + cell
                to_beat = best[row, last]


def as_targets(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """With −|x|²/2 as one more coordinate. Its product with a query that ends in 1 is highest for the nearest."""
    return np.column_stack([points, (points**2).sum(axis=1) / -2])


def k_means(points: NDArray[np.float32], count: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The means, and each point's nearest."""
    model = faiss.Kmeans(points.shape[1], count, niter=10, min_points_per_centroid=1, max_points_per_centroid=50)
    model.train(points)
    return np.asarray(model.centroids), model.index.assign(points, 1)[:, 0]


def partition(points: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.intp]]:
    """The lists' means, each cell's list, and an order of the cells in which like ones follow one another."""
    means, lists = k_means(points, int(3 * len(points) ** 0.5))
    regions = k_means(means, len(means) // LISTS_PER_REGION + 1)[1]
    return means, lists, np.lexsort((lists, regions[lists]))


def search_lists(points: NDArray[np.float32], k: int) -> NDArray[np.int64]:
    """(cells, k), nearest first. A row ends in −1 if its lists hold fewer than k cells."""
    # Blocks of like cells search the same few lists, so their products are large.
    means, lists, turns = partition(points)
    order = np.argsort(lists, kind="stable")
    starts = np.searchsorted(lists[order], np.arange(len(means) + 1))
    centres, targets = as_targets(means), as_targets(points[order])
    n_probed = min(LISTS_PROBED, len(centres))
    found = np.empty((len(points), k), np.int64)

    def search(start: int) -> None:
        cells = turns[start : start + QUERIES_PER_BLOCK]
        queries = np.column_stack([points[cells], np.ones(len(cells), np.float32)])
        nearness = queries @ centres.T
        is_probed = nearness >= np.partition(nearness, -n_probed, axis=1)[:, [-n_probed]]
        by_list = dense_block(is_probed).tocsc()
        best, places = np.full((len(cells), k), -np.inf, np.float32), np.full((len(cells), k), -1, np.int32)
        # The most wanted lists first, so that the others seldom change anything.
        wanted = np.diff(by_list.indptr)
        for each in np.argsort(-wanted, kind="stable")[: np.count_nonzero(wanted)]:
            rows = by_list.indices[by_list.indptr[each] : by_list.indptr[each + 1]]
            for first in range(starts[each], starts[each + 1], MOST_IN_A_PRODUCT):
                members = targets[first : starts[each + 1]][:MOST_IN_A_PRODUCT]
                _keep_best(queries.take(rows, axis=0) @ members.T, rows, first, best, places)
        found[cells] = np.where(places < 0, -1, order[places])

    with threadpool_limits(1, "blas"):
        map_threads(search, range(0, len(points), QUERIES_PER_BLOCK))
    return found
