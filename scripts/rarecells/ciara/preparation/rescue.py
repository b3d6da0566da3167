"""Tell a rare type from damaged cells, among those that fail QC."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu
from scipy.special import gammainc

from rarecells.arrays import Indices
from rarecells.kernels.cells.rows import Matrix, Places, changed, in_memory, of_rows, sum_rows

SMALLEST_COMMON_TYPE = 0.035
FEWEST_CELLS = 3
CHANCE = 0.05


def have_own_markers(
    counts: Matrix, failed: Indices, passed: NDArray[np.bool_], is_mitochondrial: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Whether each failed cell shares two genes of its own with two other failed cells.

    If one common type made all of a gene's counts, its share there would be the share in all cells over the type's
    size. A gene is a cell's own if its count is too high even for that. So the debris of a common type has none. Nor
    has a dying cell, since a gene may also rise in step with the mitochondrial counts, as their nuclear copies do.

    counts: (cells, genes). passed: (cells,). is_mitochondrial: (genes,).
    """
    totals = sum_rows(lambda cells, block: block.T @ passed[cells].astype(np.float32), counts) + 1

    def own_genes(_: Places, rows: csr_array) -> csr_array:
        # Each cell's counts in those genes, as a share of what all passing cells have there.
        depths, mitochondrial = (
            rows @ genes.astype(np.float32) / max(totals[genes].sum(), 1)
            for genes in (~is_mitochondrial, is_mitochondrial)
        )
        entries, highest = rows.tocoo(), depths / SMALLEST_COMMON_TYPE + mitochondrial
        poisson_tail = gammainc(entries.data, highest[entries.row] * totals[entries.col])
        is_own = (poisson_tail < CHANCE / counts.shape[1]) & ~is_mitochondrial[entries.col]
        return csr_array((np.ones(is_own.sum()), (entries.row[is_own], entries.col[is_own])), shape=rows.shape)

    own = in_memory(changed(of_rows(counts, failed), own_genes, counts.shape[1]))
    shared_pairs = triu(own.T @ own, 1, format="csr") >= FEWEST_CELLS
    return np.asarray(((own @ shared_pairs) * own).sum(axis=1) > 0)
