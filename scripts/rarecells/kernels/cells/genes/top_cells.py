"""Each gene's highest cells, in one pass.

An entry's key is its level, then the complement of its cell, so keys sort by level and then by the earlier cell.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Floats
from rarecells.kernels.cells.blocks import map_blocks
from rarecells.kernels.cells.rows import Matrix, map_rows

Keys = NDArray[np.uint64]


@njit(cache=True, nogil=True)
def _contenders(
    indptr: NDArray[np.integer], indices: NDArray[np.integer], counts: Floats, weight: Floats, first: int, floors: Keys
) -> tuple[NDArray[np.integer], Keys]:
    """The genes and the keys of the entries that lie above their gene's floor. The cells count from `first`."""
    genes, keys, size = np.empty_like(indices), np.empty(len(indices), np.uint64), np.uint64(0)
    for row, factor in enumerate(weight[first : first + len(indptr) - 1]):
        cell = np.uint64(2**32 - 1 - first - row)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, key = (
                indices[entry],
                np.uint64(np.float32(counts[entry] * factor).view(np.uint32)) << np.uint64(32) | cell,
            )
            genes[size], keys[size] = gene, key
            size += np.uint64(key > floors[np.uint32(gene)])
    return genes[:size].copy(), keys[:size].copy()


@njit(cache=True, nogil=True)
def _move_best_forward(keys: Keys, count: int) -> None:
    """Quickselect, without a branch that could not be predicted. The worst of the best comes last among them."""
    start, stop = 0, len(keys)
    while stop - start > 1:
        middle = (start + stop) // 2
        pivot, keys[middle], edge = keys[middle], keys[stop - 1], np.uint64(start)
        for place in range(np.uint64(start), np.uint64(stop - 1)):
            key = keys[place]
            keys[place], keys[edge] = keys[edge], key
            edge += np.uint64(key > pivot)
        keys[stop - 1], keys[edge] = keys[edge], pivot
        n_better = int(np.int64(edge))
        if n_better == count - 1:
            return
        start, stop = (start, n_better) if n_better >= count else (n_better + 1, stop)


@njit(cache=True, nogil=True)
def _enlist(
    genes: NDArray[np.integer], keys: Keys, lists: Keys, sizes: NDArray[np.int32], floors: Keys, n_top: int
) -> None:
    """A list that is full is cut down to its best, and its floor rises to the worst of those."""
    for entry, gene in enumerate(genes):
        if keys[entry] > floors[gene]:
            lists[gene, sizes[gene]] = keys[entry]
            sizes[gene] += 1
            if sizes[gene] == lists.shape[1]:
                _move_best_forward(lists[gene], n_top)
                sizes[gene], floors[gene], lists[gene, n_top:] = n_top, lists[gene, n_top - 1], 0


def top_cells(counts: Matrix, scale: Floats, n_top: int) -> NDArray[np.int32]:
    """(genes, n_top): each gene's highest cells in order, then −1.

    Raw counts would favour deep cells and normalised ones shallow cells, so the ranking lies between the two.
    """
    n_genes, weight = counts.shape[1], np.sqrt(scale)
    lists = np.zeros((n_genes, n_top + n_top // 2 + 1), np.uint64)
    sizes, floors = np.zeros(n_genes, np.int32), np.zeros(n_genes, np.uint64)

    def contenders(cells: slice, block: csr_array) -> tuple[NDArray[np.integer], Keys]:
        # A floor that is out of date only lets more through, which `_enlist` turns away.
        return _contenders(block.indptr, block.indices, block.data, weight, cells.start, floors.copy())

    for genes, keys in map_rows(contenders, counts):
        _enlist(genes, keys, lists, sizes, floors, n_top)
    map_blocks(lambda start, stop: lists[start:stop].sort(axis=1), n_genes)
    cells = lists[:, : -n_top - 1 : -1].astype(np.int32)
    return np.invert(cells, out=cells)
