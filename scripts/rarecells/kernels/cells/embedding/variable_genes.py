"""Rank genes by their variance, given their mean (Seurat's `vst`)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecells.kernels.cells.rows import Matrix, sum_rows

LOESS_SPAN = 0.3
MIN_WINDOW = 30
GRID_POINTS = 50


@njit(cache=True, nogil=True)
def _capped_power_sums(
    indices: NDArray[np.integer], data: NDArray[np.float32], caps: NDArray[np.float64]
) -> NDArray[np.float64]:
    sums = np.zeros((len(caps), 2))
    for entry in range(len(data)):
        gene = np.uint32(indices[entry])
        value = min(data[entry], caps[gene])
        sums[gene, 0] += value
        sums[gene, 1] += value * value
    return sums


def column_moments(matrix: Matrix, caps: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """(2, genes): each column's mean and mean square, with its values first cut down to `caps`."""
    limits = np.full(matrix.shape[1], np.inf) if caps is None else caps
    return sum_rows(lambda _, block: _capped_power_sums(block.indices, block.data, limits), matrix).T / matrix.shape[0]


def mean_and_variance(matrix: Matrix) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and unbiased variance. A column that is constant up to rounding has variance 0."""
    n_cells = matrix.shape[0]
    mean, mean_square = column_moments(matrix)
    spread = mean_square - mean**2
    return mean, np.where(spread > 1e-10 * mean_square, spread, 0) * n_cells / max(n_cells - 1, 1)


def smooth_trend(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    """Loess (local quadratic, tricube weights) of y on x, at each x.

    Sparse counts tie many genes at one mean. Library loess stops at the singular fits that follow; `lstsq` does not.
    """
    grid = np.unique([np.quantile(x, np.linspace(0, 1, GRID_POINTS)), np.linspace(x.min(), x.max(), GRID_POINTS)])
    in_window = min(len(x), max(int(LOESS_SPAN * len(x)), MIN_WINDOW))
    fitted = np.empty_like(grid)
    for place, centre in enumerate(grid):
        distance = np.abs(x - centre)
        window = np.argpartition(distance, in_window - 1)[:in_window]
        offset = (x[window] - centre) / (distance[window].max() * 1.0001 + 1e-12)
        design = np.vander(offset, 3, increasing=True)
        weighted = design.T * (1 - np.abs(offset) ** 3) ** 3
        fitted[place] = np.linalg.lstsq(weighted @ design, weighted @ y[window], rcond=1e-10)[0][0]
    return np.interp(x, grid, fitted)


def standardised_variance(counts: Matrix) -> NDArray[np.float64]:
    """Each gene's variance over that of genes with the same mean, with z-scores capped at the root of the cell count.

    counts: (cells, genes).
    """
    n_cells = counts.shape[0]
    mean, variance = mean_and_variance(counts)
    varies = variance > 0
    if not varies.any():
        return variance
    expected = np.ones_like(mean)
    expected[varies] = 10 ** smooth_trend(np.log10(mean[varies]), np.log10(variance[varies]))
    capped_mean, capped_square = column_moments(counts, mean + np.sqrt(expected * n_cells))
    return varies * (capped_square - 2 * mean * capped_mean + mean**2) * n_cells / (n_cells - 1) / expected


def most_variable(variance: NDArray[np.float64], n_genes: int) -> NDArray[np.intp]:
    """Up to `n_genes` genes that vary at all, the most variable first."""
    order = np.argsort(-variance, kind="stable")[:n_genes]
    return order[variance[order] > 0]
