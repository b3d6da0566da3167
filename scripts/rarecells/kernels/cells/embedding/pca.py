"""Principal components of a sparse matrix, without ever centring it."""

from functools import partial
from itertools import batched
from typing import Literal

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from rarecells.kernels.cells.blocks import map_threads, n_threads
from rarecells.kernels.cells.embedding.variable_genes import column_moments, mean_and_variance
from rarecells.kernels.cells.rows import Matrix, Places, blocks_of, join_rows, revalued, sum_rows

MAX_Z_SCORE = 10.0
MAX_GRAM_GENES = 5000
BLOCKS_BETWEEN_WAITS = 16
KRYLOV_BLOCK = 16
KRYLOV_STEPS = 16


@njit(cache=True, nogil=True)
def _add_gram_rows(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    data: NDArray[np.float32],
    gram: NDArray[np.float64],
    n_stripes: int,
    stripe: int,
) -> None:
    """Add one stripe of the rows of the upper triangle of XᵀX, so that no two threads write to one place.

    A row is done for all cells while it is in the cache, so each gene's entries are first chained in their order.
    """
    first, following = np.full(len(gram), -1, np.int32), np.empty((len(data), 2), np.int32)
    for cell in range(len(indptr) - 2, -1, -1):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene = np.uint32(indices[entry])
            following[entry, 0], following[entry, 1], first[gene] = first[gene], indptr[cell + 1], entry
    for own in range(stripe, len(gram), n_stripes):
        row, start = gram[own], first[own]
        while start >= 0:
            value = np.float64(data[start])
            for entry in range(np.uint64(start), np.uint64(following[start, 1])):
                row[np.uint32(indices[entry])] += value * data[entry]
            start = following[start, 0]


def upper_gram(matrix: Matrix) -> NDArray[np.float64]:
    """The upper triangle of XᵀX, (genes, genes), for a matrix with sorted indices."""
    upper, n_stripes = np.zeros((matrix.shape[1],) * 2), n_threads()

    def add(blocks: tuple[csr_array, ...], stripe: int) -> None:
        for block in blocks:
            _add_gram_rows(block.indptr, block.indices, block.data, upper, n_stripes, stripe)

    for blocks in batched(blocks_of(matrix), BLOCKS_BETWEEN_WAITS, strict=False):
        map_threads(partial(add, blocks), range(n_stripes))
    return upper


def project(scaled: Matrix, centre: NDArray[np.float64], axes: NDArray[np.floating]) -> NDArray[np.float32]:
    """(X − centre) × axes."""
    single, shift = np.ascontiguousarray(axes, np.float32), (centre @ axes).astype(np.float32)
    return join_rows(lambda _, block: block @ single - shift, scaled)


def axes_from_gram(scaled: Matrix, centre: NDArray[np.float64], n_components: int) -> NDArray[np.float64]:
    """(genes, components): the leading eigenvectors of (X − centre)ᵀ(X − centre), the largest last."""
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    upper, sums = upper_gram(scaled), scaled.shape[0] * column_moments(scaled)[0]
    excess = scaled.shape[0] * centre - sums

    def times(vector: NDArray[np.float64]) -> NDArray[np.float64]:
        # Reading the matrix is the cost, and this reads half. BLAS takes the transpose without a copy.
        return dsymv(1, upper.T, vector, lower=True) - centre * (sums * vector).sum() + excess * (centre * vector).sum()

    if len(upper) <= 4 * n_components:
        return np.linalg.eigh([times(axis) for axis in np.eye(len(upper))])[1][:, -n_components:]
    gram = LinearOperator(upper.shape, times, dtype=float)
    # BLAS's threads would gain little on such short products, and round them by their number.
    with threadpool_limits(1, "blas"):
        return np.asarray(eigsh(gram, n_components, v0=np.cos(np.arange(len(upper))), tol=1e-6)[1])


def axes_by_iteration(scaled: Matrix, centre: NDArray[np.float64], n_components: int) -> NDArray[np.float64]:
    """The same from a block Krylov space with a fixed start, for more features than a Gram matrix can hold."""

    def to_features(basis: NDArray[np.float32]) -> NDArray[np.float32]:
        products = sum_rows(lambda cells, block: block.T @ basis[cells], scaled)
        return np.asarray(products - np.outer(centre.astype(np.float32), basis.sum(axis=0)))

    n_cells = scaled.shape[0]
    size = min(n_cells, KRYLOV_BLOCK * max(KRYLOV_STEPS, n_components // 3))
    basis, images = np.zeros((n_cells, size), np.float32), np.zeros((n_cells, size), np.float32)
    image = np.random.default_rng(0).standard_normal((n_cells, KRYLOV_BLOCK), np.float32)
    for start in range(0, size, KRYLOV_BLOCK):
        block, known = image[:, : size - start], basis[:, :start]
        # Once is not enough in single precision.
        for _ in range(2):
            block = np.linalg.qr(block - known @ (known.T @ block))[0].astype(np.float32, copy=False)
        image = project(scaled, centre, to_features(block))
        basis[:, start : start + KRYLOV_BLOCK], images[:, start : start + KRYLOV_BLOCK] = block, image
    leading = to_features(basis @ np.linalg.eigh(basis.T @ images)[1][:, -n_components:]).astype(float)
    return np.asarray(leading / np.maximum(np.linalg.norm(leading, axis=0), 1e-12))


def principal_components(
    values: Matrix, n_components: int, scaling: Literal["z", "pareto", "none"] = "z"
) -> NDArray[np.float32]:
    """(cells, components): PCA of the genes' z-scores, each capped at 10, or with Pareto scaling or none.

    Pareto scaling divides by the root of the standard deviation, which leaves strong markers more weight than noise.
    values: (cells, genes), log-normalised. There are fewer components if the matrix cannot have that many, and a
    single one of zeros if nothing varies.
    """
    mean, variance = mean_and_variance(values)
    n_components = min(n_components, values.shape[0] - 1, int(np.count_nonzero(variance)))
    if n_components < 1:
        return np.zeros((values.shape[0], 1), np.float32)
    centre, scaled = mean, values
    if scaling != "none":
        divisor = variance ** (0.5 if scaling == "z" else 0.25)
        weight = np.divide(1, divisor, out=np.zeros_like(variance), where=variance > 0)
        centre = mean * weight
        weights, caps = weight.astype(np.float32), (centre + MAX_Z_SCORE).astype(np.float32)

        def weighted(_: Places, block: csr_array) -> NDArray[np.float32]:
            data = block.data * weights.take(block.indices)
            return np.minimum(data, caps.take(block.indices)) if scaling == "z" else data

        scaled = revalued(values, weighted)
    find_axes = axes_from_gram if scaled.shape[1] <= MAX_GRAM_GENES else axes_by_iteration
    axes = find_axes(scaled, centre, n_components)[:, ::-1]
    return project(scaled, centre, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]))
