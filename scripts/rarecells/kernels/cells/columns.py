"""Count and take the columns of a matrix that is stored by rows.

The loops here and beside them index with unsigned numbers, for which Numba adds no test for a negative index.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.kernels.cells.blocks import map_shares


@njit(cache=True, nogil=True)
def _tally(indices: NDArray[np.integer], n_genes: int) -> NDArray[np.int64]:
    """As `np.bincount`, which would first copy the indices to 64 bits."""
    tally = np.zeros(n_genes, np.int64)
    for gene in indices:
        tally[np.uint32(gene)] += 1
    return tally


def cells_per_gene(matrix: csr_array) -> NDArray[np.int64]:
    """The number of stored entries in each column."""
    return np.sum(
        map_shares(lambda start, stop: _tally(matrix.indices[start:stop], matrix.shape[1]), matrix.nnz, matrix.nnz),
        axis=0,
    )


@njit(cache=True, nogil=True)
def _take(
    indptr: NDArray[np.integer], indices: NDArray[np.integer], data: NDArray[np.float32], places: NDArray[np.int32]
) -> tuple[NDArray[np.integer], NDArray[np.integer], NDArray[np.float32]]:
    """The size of each row, and the kept entries. Of their buffers, only what is written takes memory."""
    sizes, is_kept = np.empty(len(indptr) - 1, indptr.dtype), (places >= 0).astype(np.uint8)
    kept, values = np.empty(indptr[-1] - indptr[0], indices.dtype), np.empty(indptr[-1] - indptr[0], data.dtype)
    found, n_kept = np.empty(np.diff(indptr).max() + 1 if len(sizes) else 0, np.uint64), np.uint64(0)
    for row in range(len(sizes)):
        size = np.uint64(0)
        # Without a branch, which could not be predicted.
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            found[size] = entry
            size += is_kept[np.uint32(indices[entry])]
        for entry in found[:size]:
            kept[n_kept], values[n_kept] = places[np.uint32(indices[entry])], data[entry]
            n_kept += np.uint64(1)
        sizes[row] = size
    return sizes, kept[:n_kept], values[:n_kept]


def take_columns(matrix: csr_array, genes: NDArray[np.intp]) -> csr_array:
    """`matrix[:, genes]` for distinct genes, on several threads and in one pass where SciPy makes three."""
    places = np.full(matrix.shape[1], -1, np.int32)
    places[genes] = np.arange(len(genes))
    shares = map_shares(
        lambda start, stop: _take(matrix.indptr[start : stop + 1], matrix.indices, matrix.data, places),
        matrix.shape[0],
        matrix.nnz,
    )
    sizes, indices, data = map(np.concatenate, zip(*shares, strict=True))
    indptr = np.zeros_like(matrix.indptr)
    np.cumsum(sizes, out=indptr[1:])
    return csr_array((data, indices, indptr), shape=(matrix.shape[0], len(genes)))
