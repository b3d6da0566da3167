"""Nearest neighbours, and the graphs made from them. The exact search loads neither SciPy nor Numba."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIN_JACCARD = 1 / 15
MOST_PICKS = 300
MOST_FOR_EXACT_SEARCH = 30_000


def unit_rows(points: NDArray[np.floating]) -> NDArray[np.float32]:
    """Each row at length 1. A row of zeros stays."""
    return (points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)).astype(np.float32, copy=False)


def nearest_neighbours(
    embedding: NDArray[np.floating], k: int, metric: Literal["euclidean", "cosine"] = "euclidean"
) -> NDArray[np.int32]:
    """(cells, k): each cell itself, then its nearest cells in order. k is cut down to the number of cells.

    In a large data set, the search is approximate.
    """
    import faiss

    points = np.ascontiguousarray(unit_rows(embedding) if metric == "cosine" else embedding, dtype=np.float32)
    k = min(k, len(points))
    if len(points) <= MOST_FOR_EXACT_SEARCH:
        _, found = faiss.knn(points, points, k)
    else:
        from rarecells.kernels.cells.graph.inverted_lists import search_lists

        found = search_lists(points, k)
        # Lists that hold fewer than k cells leave gaps. On several threads, faiss crashes if it gets no query.
        if len(short := np.flatnonzero(found[:, -1] < 0)):
            found[short] = faiss.knn(points[short], points, k)[1]
    # Among identical cells, a cell may come after its twins or not at all.
    found = found.astype(np.int32, copy=False)
    cells = np.flatnonzero(found[:, 0] != np.arange(len(points)))[:, None]
    rows = found[cells[:, 0]]
    others = np.take_along_axis(rows, np.argsort(rows == cells, axis=1, kind="stable"), axis=1)
    found[cells[:, 0]] = np.hstack([cells, others[:, : k - 1]])
    return found


def neighbourhood_matrix(neighbours: NDArray[np.int32]) -> csr_array:
    """(cells, cells), 0/1, a row for each neighbourhood."""
    from scipy.sparse import csr_array

    n_cells, k = neighbours.shape
    ones = np.ones(neighbours.size, np.float32)
    return csr_array((ones, neighbours.flatten(), np.arange(0, neighbours.size + 1, k)), shape=(n_cells, n_cells))


def shared_neighbour_graph(neighbours: NDArray[np.int32]) -> csr_array:
    """(cells, cells): the Jaccard overlap of each two neighbourhoods, where it is at least 1/15, as in Seurat.

    Cells that all look alike pick the same few neighbours, which would join every two of them. Such a hub does not
    count as shared; it is joined to the cells that picked it.
    """
    neighbourhoods = neighbourhood_matrix(neighbours)
    is_hub = np.bincount(neighbours.ravel(), minlength=len(neighbours)) > MOST_PICKS
    shared, to_hubs = neighbourhoods[:, ~is_hub], (neighbourhoods * (is_hub * MIN_JACCARD)).tocsr()
    graph = shared @ shared.T
    graph.data /= 2 * neighbours.shape[1] - graph.data
    graph.data[graph.data < MIN_JACCARD - 1e-6] = 0
    graph = graph.maximum(to_hubs.maximum(to_hubs.T))
    graph.setdiag(0)
    graph.eliminate_zeros()
    return graph
