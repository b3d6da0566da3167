"""Counts travel in an AnnData, whose X cannot be a matrix on disk. Such a one goes in its `uns`."""

from typing import TYPE_CHECKING

from scipy.sparse import csr_array

from rarecells.kernels.cells.rows import Matrix, Rows

if TYPE_CHECKING:
    from anndata import AnnData

ON_DISK = "rarecells_on_disk"


def matrix_of(counts: AnnData) -> Matrix:
    return counts.uns[ON_DISK] if ON_DISK in counts.uns else csr_array(counts.X)


def attach(counts: AnnData, matrix: Matrix) -> AnnData:
    if isinstance(matrix, Rows):
        counts.X, counts.uns[ON_DISK] = None, matrix
    else:
        counts.X = matrix
    return counts
