"""Wilcoxon's rank-sum test of each cluster against all other cells, from the stored entries alone."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import ndtr

from rarecells.kernels.cells.blocks import map_blocks
from rarecells.kernels.cells.columns import cells_per_gene, column_stripes, take_columns
from rarecells.kernels.cells.rows import Matrix


class RankSumTest(NamedTuple):
    """Each field is (clusters, genes)."""

    p_value: NDArray[np.float64]
    log2_fold_change: NDArray[np.float64]
    detected_inside: NDArray[np.float64]
    detected_outside: NDArray[np.float64]


@njit(cache=True, nogil=True)
def _add_gene(
    values: NDArray[np.float32], clusters: NDArray[np.intp], n_zeros: int, sums: NDArray[np.float64]
) -> float:
    """Add one gene's sorted nonzero values to `sums`, and return Σ (t³ − t) over their ties.

    sums: (3, clusters): ranks above the zeros' shared rank, values, and cells.
    """
    ties, start = 0.0, 0
    while start < len(values):
        stop = start + 1
        while stop < len(values) and values[stop] == values[start]:
            stop += 1
        for place in range(start, stop):
            sums[0, clusters[place]] += (n_zeros + start + stop) / 2
            sums[1, clusters[place]] += values[place]
            sums[2, clusters[place]] += 1
        ties += float(stop - start) ** 3 - (stop - start)
        start = stop
    return ties


def rank_sum_test(counts: Matrix, scale: NDArray[np.float32], clusters: NDArray[np.intp]) -> RankSumTest:
    """Two-sided, by the normal approximation with corrections for ties and continuity, as in R's `wilcox.test`.

    The fold change is of the means of count × scale, with 1 added to each, as in Seurat 4.
    clusters: (cells,), numbered from 0, at least two of them.
    """
    n_cells, n_genes = counts.shape
    inside = np.bincount(clusters)[:, None].astype(float)
    outside = n_cells - inside
    sums, ties = np.zeros((n_genes, 3, len(inside))), np.zeros(n_genes)

    def add_genes(columns: csc_array, genes: NDArray[np.intp], first: int, last: int) -> None:
        for gene, start, stop in zip(
            genes[first:last], columns.indptr[first:], columns.indptr[first + 1 :], strict=False
        ):
            cells = columns.indices[start:stop]
            values = columns.data[start:stop] * scale[cells]
            order, n_zeros = np.argsort(values), n_cells - len(cells)
            ties[gene] = _add_gene(values[order], clusters[cells[order]], n_zeros, sums[gene]) + n_zeros**3 - n_zeros

    for stripe in column_stripes(cells_per_gene(counts), n_cells):
        genes = np.arange(n_genes)[stripe]
        map_blocks(partial(add_genes, take_columns(counts, genes).tocsc(), genes), len(genes))
    extra_ranks, totals, detected = sums.transpose(1, 2, 0)
    zero_rank = (n_cells - detected.sum(axis=0) + 1) / 2
    shift = extra_ranks + inside * (zero_rank - (n_cells + 1) / 2)
    variance = inside * outside / 12 * (n_cells + 1 - ties / (n_cells * (n_cells - 1)))
    z = np.maximum(np.abs(shift) - 0.5, 0) / np.sqrt(np.maximum(variance, 1e-12))
    fold_change = (totals / inside + 1) / ((totals.sum(axis=0) - totals) / outside + 1)
    return RankSumTest(
        2 * ndtr(-z), np.log2(fold_change), detected / inside, (detected.sum(axis=0) - detected) / outside
    )
