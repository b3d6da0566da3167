"""Find a few cells that are among the highest in the same genes. PCA cannot see so few in a large data set."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.kernels.cells.blocks import map_blocks

N_PARTNERS = 8


@njit(cache=True, nogil=True)
def _best_partners(
    indptr: NDArray[np.integer],
    genes: NDArray[np.integer],
    top: NDArray[np.int32],
    chance: float,
    start: int,
    stop: int,
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    partners, surprise = np.zeros((stop - start, N_PARTNERS), np.int32), np.zeros((stop - start, N_PARTNERS))
    shared = np.zeros(len(indptr), np.int32)
    for row, cell in enumerate(range(start, stop)):
        own = genes[indptr[cell] : indptr[cell + 1]]
        for gene in own:
            for other in top[gene]:
                shared[other] += 1
        shared[cell] = shared[-1] = 0
        for gene in own:
            for other in top[gene]:
                count, shared[other] = shared[other], 0
                if count < 2:
                    continue
                expected = chance * len(own) * (indptr[other + 1] - indptr[other])
                value = count * np.log(count / expected) - count + expected if count > expected else 0.0
                worst = surprise[row].argmin()
                if value > surprise[row, worst]:
                    partners[row, worst], surprise[row, worst] = other, value
    return partners, surprise


def find_seeds(top: NDArray[np.int32], n_cells: int, most: int) -> list[NDArray[np.intp]]:
    """Groups of a cell and its partners, which share more top genes with it than chance gives. The best come first.

    top: (genes, cells for each), from `top_cells`.
    """
    top = np.ascontiguousarray(top)
    genes, ranks = np.nonzero(top >= 0)
    if not len(genes):
        return []
    by_cell = csr_array((np.ones(len(genes), bool), (top[genes, ranks], genes)), shape=(n_cells, len(top)))
    chance = float((np.bincount(genes) ** 2).sum()) / len(genes) ** 2
    blocks = map_blocks(lambda *block: _best_partners(by_cell.indptr, by_cell.indices, top, chance, *block), n_cells)
    partners, surprise = (np.vstack(parts) for parts in zip(*blocks, strict=True))
    second_best = np.sort(surprise, axis=1)[:, -2]
    seeds: list[NDArray[np.intp]] = []
    is_used = np.zeros(n_cells, bool)
    for cell in np.argsort(-second_best, kind="stable"):
        if len(seeds) == most or second_best[cell] == 0:
            break
        seed = np.sort(np.append(partners[cell, surprise[cell] >= 0.6 * second_best[cell]], cell)).astype(np.intp)
        if is_used[seed].mean() < 0.5:
            seeds.append(seed)
        is_used[seed] = True
    return seeds
