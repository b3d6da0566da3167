"""Latent semantic indexing, for binarised ATAC data."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecells.kernels.cells.columns import cells_per_gene
from rarecells.kernels.cells.embedding.pca import principal_components
from rarecells.kernels.cells.rows import Matrix, join_rows, revalued

DEPTH_CORRELATION = 0.6
PRIOR_CELLS = 5
NOISE_SHARE = 0.99


@njit(cache=True, nogil=True)
def _unit_rows(
    indptr: NDArray[np.integer], indices: NDArray[np.integer], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each entry's weight, with its row at length 1."""
    values = np.empty(len(indices), np.float32)
    for cell in range(len(indptr) - 1):
        own, squares = values[indptr[cell] : indptr[cell + 1]], np.float32(0)
        for entry, peak in enumerate(indices[indptr[cell] : indptr[cell + 1]]):
            own[entry] = weights[np.uint32(peak)]
            squares += own[entry] * own[entry]
        own /= np.sqrt(squares)
    return values


def latent_semantic_components(is_open: Matrix, n_components: int) -> NDArray[np.float32]:
    """(cells, components): PCA of TF-IDF values, each cell at length 1, without a component that follows depth.

    The inverse document frequency is taken to the power ½, which gives the noise of every peak the same variance.
    is_open: (cells, peaks); only the positions of its stored entries count.
    """
    n_open = join_rows(lambda _, block: np.diff(block.indptr), is_open)
    weights = ((cells_per_gene(is_open) + PRIOR_CELLS) ** -0.5).astype(np.float32)
    values = revalued(is_open, lambda _, block: _unit_rows(block.indptr, block.indices, weights))
    components = principal_components(values, n_components + 1, scaling="none")
    centred, depth = components - components.mean(axis=0), np.log1p(n_open) - np.log1p(n_open).mean()
    correlation = np.abs(depth @ centred) / np.maximum(np.linalg.norm(centred, axis=0) * np.linalg.norm(depth), 1e-12)
    if correlation.max() > DEPTH_CORRELATION and components.shape[1] > 1:
        components = np.delete(components, correlation.argmax(), axis=1)
    # Most components of such sparse data are noise, of about the last one's variance.
    variance = np.maximum(components.var(axis=0), 1e-12)
    signal = np.sqrt(np.clip(1 - NOISE_SHARE * variance[-1] / variance, 0, 1), dtype=np.float32)
    return (components * signal)[:, :n_components]
