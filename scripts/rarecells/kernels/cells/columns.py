"""Count and take the columns of a matrix that is stored by rows.

The loops here and beside them index with unsigned numbers, for which Numba adds no test for a negative index.
"""

from collections.abc import Callable
from itertools import pairwise, starmap

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Floats, Indices, Integers
from rarecells.kernels.cells import rows
from rarecells.kernels.cells.rows import (
    ROWS_PER_BLOCK,
    Changed,
    Matrix,
    Places,
    as_csr,
    changed,
    in_memory,
    located,
    sum_rows,
)

ENTRIES_PER_CELL = 100


@njit(cache=True, nogil=True)
def _tally(indices: NDArray[np.integer], n_genes: int) -> NDArray[np.int64]:
    """As `np.bincount`, which would first copy the indices to 64 bits."""
    tally = np.zeros(n_genes, np.int64)
    for gene in indices:
        tally[np.uint32(gene)] += 1
    return tally


def cells_per_gene(matrix: Matrix) -> NDArray[np.int64]:
    """The number of stored entries in each column."""
    return sum_rows(lambda _, block: _tally(block.indices, matrix.shape[1]), matrix)


@njit(cache=True, nogil=True)
def _take(
    indptr: NDArray[np.integer], indices: NDArray[np.integer], data: NDArray[np.float32], places: NDArray[np.int32]
) -> tuple[NDArray[np.float32], NDArray[np.integer], NDArray[np.integer]]:
    """The arrays of the new matrix. places: each column's new place, or −1."""
    starts, is_kept = np.zeros_like(indptr), (places >= 0).astype(np.uint8)
    kept, values = np.empty(indptr[-1] - indptr[0], indices.dtype), np.empty(indptr[-1] - indptr[0], data.dtype)
    found, n_kept = np.empty(len(places) + 1, np.uint64), np.uint64(0)
    for row in range(len(indptr) - 1):
        size = np.uint64(0)
        # Without a branch, which could not be predicted.
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            found[size] = entry
            size += is_kept[np.uint32(indices[entry])]
        for entry in found[:size]:
            kept[n_kept], values[n_kept] = places[np.uint32(indices[entry])], data[entry]
            n_kept += np.uint64(1)
        starts[row + 1] = n_kept
    return values[:n_kept].copy(), kept[:n_kept].copy(), starts


def column_stripes(n_entries: Integers, n_cells: int) -> list[slice]:
    """Runs of columns that are worked on at one time, for work that needs a whole column.

    Each costs a pass over the matrix. They grow with the cells, as the embedding does, so that the passes do not.
    """
    stripe = np.cumsum(n_entries) // max(rows.MOST_HELD, ENTRIES_PER_CELL * n_cells)
    edges = [*np.flatnonzero(np.diff(stripe, prepend=-1)), len(stripe)]
    return list(starmap(slice, pairwise(edges)))


def places_of(genes: Indices, n_genes: int) -> NDArray[np.int32]:
    places = np.full(n_genes, -1, np.int32)
    places[genes] = np.arange(len(genes))
    return places


def column_taker(genes: Indices, n_genes: int) -> Callable[[Places, csr_array], csr_array]:
    places = places_of(genes, n_genes)
    return lambda _, block: as_csr(*_take(block.indptr, block.indices, block.data, places), len(genes))


def of_columns(matrix: Matrix, genes: Indices) -> Matrix:
    """`matrix[:, genes]` for distinct genes, on several threads and in one pass where SciPy makes three."""
    return changed(matrix, column_taker(genes, matrix.shape[1]), len(genes))


def take_columns(matrix: Matrix, genes: Indices) -> csr_array:
    """The same in memory, however large."""
    return in_memory(Changed(matrix, column_taker(genes, matrix.shape[1]), (matrix.shape[0], len(genes))))


@njit(cache=True, nogil=True)
def _fill_dense(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    data: Floats,
    cells: Indices,
    places: NDArray[np.int32],
    dense: Floats,
) -> None:
    for row, cell in enumerate(cells):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            place = places[np.uint32(indices[entry])]
            if place >= 0:
                dense[row, place] = data[entry]


def dense_part(matrix: Matrix, cells: Indices, genes: Indices) -> Floats:
    """(cells, genes), for distinct genes."""
    dense, places = np.zeros((len(cells), len(genes)), np.float32), places_of(genes, matrix.shape[1])
    for start in range(0, len(cells), ROWS_PER_BLOCK):
        block, own = located(matrix, cells[start : start + ROWS_PER_BLOCK])
        _fill_dense(block.indptr, block.indices, block.data, own, places, dense[start:])
    return dense
