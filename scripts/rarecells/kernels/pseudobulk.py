"""Sum the cells of a population by sample, and put such sums on one scale."""

import numpy as np
from scipy.sparse import csr_array

from rarecells.arrays import Array, Indices
from rarecells.kernels.cells.rows import Matrix

CELLS_IN_A_BLOCK = 20_000
WELL_COUNTED = 10
FEWEST_TO_SCALE_BY = 20


def summed_counts(counts: Matrix, cells: Indices, samples: Indices, n_samples: int) -> tuple[Array, Array]:
    """The sums (samples, genes), and each gene's variance over its mean among the cells of a sample (genes,).

    That ratio is 1 for Poisson counts. It is far more where one cell holds most of a gene, and for reads without UMIs.

    cells: rows of `counts`. samples: of each of those cells.
    """
    sums, by_depth = np.zeros((2, n_samples, counts.shape[1]))
    squares, depth_squares = np.zeros(counts.shape[1]), np.zeros(n_samples)
    for start in range(0, len(cells), CELLS_IN_A_BLOCK):
        block, own = counts[cells[start : start + CELLS_IN_A_BLOCK]], samples[start : start + CELLS_IN_A_BLOCK]
        block = block.astype(float)
        depths = block.sum(axis=1)
        for total, weights in (sums, np.ones(len(own))), (by_depth, depths):
            total += (csr_array((weights, (own, np.arange(len(own)))), (n_samples, len(own))) @ block).toarray()
        squares += np.bincount(block.indices, block.data**2, len(squares))
        depth_squares += np.bincount(own, depths**2, n_samples)
    depths = np.maximum(sums.sum(axis=1), 1e-9)
    shares = sums / depths[:, None]
    observed = squares - 2 * (shares * by_depth).sum(axis=0) + depth_squares @ shares**2
    return sums, np.maximum(observed / np.maximum((1 - depth_squares / depths**2) @ sums, 1e-3), 1)


def library_sizes(sums: Array) -> Array:
    """(replicates,): totals by which the typical gene does not change, even where a few genes take many counts."""
    totals = np.maximum(sums.sum(axis=1), 1)
    expected = np.outer(totals, np.exp(np.log((sums + 0.5) / totals[:, None]).mean(axis=0)))
    is_counted = (expected >= WELL_COUNTED).all(axis=0)
    if is_counted.sum() < FEWEST_TO_SCALE_BY:
        return totals
    factors = np.median(np.log((sums[:, is_counted] + 0.5) / expected[:, is_counted]), axis=1)
    return np.asarray(totals * np.exp(factors - factors.mean()))
