"""Find the cells that a list of genes describes. The list picks them, and all other genes judge them."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Indices
from rarecells.kernels.cells.genes.evidence import MIN_CELLS, column_sums

N_RIVALS = 100
MOST_JUDGED = 20
FEWEST_FITTED = 5
N_NEIGHBOURS = 5
PLACE_WEIGHT = 0.5
SMALL_VALUE = 0.05


def top_and_rivals(scores: NDArray[np.floating], size: int) -> tuple[Indices, Indices]:
    """The highest cells in order, and the next hundred, or five times as many."""
    count = min(size + N_RIVALS * max(size, MOST_JUDGED) // MOST_JUDGED, len(scores))
    best = np.argpartition(-scores, count - 1)[:count]
    best = best[np.argsort(-scores[best], kind="stable")]
    return best[:size], best[size:]


def surprises(listed: NDArray[np.float32]) -> NDArray[np.float32]:
    """(cells, genes): −ln of the share of cells that have as much of the gene, so that no one gene can dominate."""
    n_as_high = [len(column) - np.searchsorted(np.sort(column), column) for column in listed.T]
    return np.log(len(listed) / np.column_stack(n_as_high), dtype=np.float32)


def with_neighbours(values: NDArray[np.float32], neighbours: NDArray[np.int32]) -> NDArray[np.float32]:
    """Each cell's values plus the mean of its nearest cells', which makes up for genes that it missed by chance."""
    nearest = neighbours.T[1 : N_NEIGHBOURS + 1]
    return values + sum(values[column] for column in nearest) / np.float32(max(len(nearest), 1))


def signature_scores(
    listed: NDArray[np.float32],
    surprise: NDArray[np.float32],
    is_high: NDArray[np.bool_],
    directions: NDArray[np.float32],
    n_fitted: int,
) -> NDArray[np.floating]:
    """(cells,): how far each cell is like the best `n_fitted`, in the listed genes and in the embedding.

    listed: (cells, genes), the log values. surprise: (cells,), summed over the genes.
    """

    def scaled(scores: NDArray[np.floating]) -> NDArray[np.floating]:
        top, rivals = (scores[cells].mean() for cells in top_and_rivals(scores, n_fitted))
        return np.asarray((scores - rivals) / max(top - rivals, 1e-6))

    own, others = (listed[cells].mean(axis=0) + SMALL_VALUE for cells in top_and_rivals(surprise, n_fitted))
    weights = np.log(own / others).clip(0)
    scores = scaled(scaled(surprise) + scaled(listed @ np.where(is_high, weights, -weights[is_high].mean())))
    top, rivals = top_and_rivals(scores, n_fitted)
    origin = directions[rivals].mean(axis=0)
    offsets = directions[top] - origin
    axis = offsets.mean(axis=0)
    places = (directions @ axis - origin @ axis) / max(axis @ axis, 1e-9)
    # Each of the best cells is placed along the direction of the others.
    axes = (n_fitted * axis - offsets) / (n_fitted - 1)
    places[top] = (offsets * axes).sum(axis=1) / np.maximum((axes * axes).sum(axis=1), 1e-9)
    return np.asarray(scores + PLACE_WEIGHT * places)


def lead(scores: NDArray[np.floating], members: Indices, rivals: Indices) -> float:
    """How far the members are ahead of as many of the next cells, in standard deviations of all their rivals."""
    ahead = scores[members].mean() - scores[rivals[: max(len(members), FEWEST_FITTED)]].mean()
    # Rivals that have none of the genes do not vary at all.
    return float(ahead / max(scores[rivals].std(), SMALL_VALUE))


def core(scores: NDArray[np.floating], members: Indices, rivals: Indices) -> Indices:
    """The members, highest first, whose score is nearer to that of a typical member than to that of the next cells."""
    halfway = (np.median(scores[members]) + np.median(scores[rivals[: len(members)]])) / 2
    return members[: max(np.count_nonzero(scores[members] >= halfway), MIN_CELLS)]


def likeness(values: csr_array, n_members: int, listed: Indices, batches: Indices) -> float:
    """How much more alike two members are than any two of these cells, in standard deviations over all pairs.

    values: (cells, genes), the members first. The listed genes are left out, and so is what depth and batch explain.
    """
    n_cells, depth = values.shape[0], np.log1p(np.diff(values.indptr))
    totals, squares, n_detected = column_sums(values, np.arange(n_cells)).T
    used = np.setdiff1d(np.flatnonzero(n_detected >= MIN_CELLS), listed)
    variances = squares[used] / n_cells - (totals[used] / n_cells) ** 2
    weighted = values[:, used].toarray() / np.maximum(variances, 1e-3) ** 0.25
    known = np.column_stack([depth, batches[:, None] == np.unique(batches)])
    unexplained = np.eye(n_cells) - known @ np.linalg.pinv(known)
    products = unexplained @ (weighted @ weighted.T) @ unexplained
    lengths = np.sqrt(np.diag(products).clip(1e-9))
    first, second = np.triu_indices(n_cells, 1)
    cosines = products[first, second] / (lengths[first] * lengths[second])
    excess = (cosines[second < n_members].mean() - cosines.mean()) / (cosines.std() + 1e-9)
    # The mean that was taken out held a part of the members' own direction.
    return float(excess / (1 - n_members / n_cells) ** 2)
