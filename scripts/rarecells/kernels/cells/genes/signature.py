"""Find the cells that a list of genes describes. The list picks them, and all other genes judge them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Indices
from rarecells.kernels.cells.columns import take_columns
from rarecells.kernels.cells.genes.evidence import MIN_CELLS
from rarecells.kernels.cells.rows import Matrix

SIZE_STEP = 1.2
MOST_JUDGED = 20
N_RIVALS = 100
FEWEST_WEIGHED = 8
"""The genes are weighed on at least this many cells, since a few would give weight to their own noise."""
N_NEIGHBOURS = 3
NEIGHBOUR_WEIGHT = 0.7
SMALL_VALUE = 0.05
CHANCE_DISTINCTNESS = 1.15
"""In real data that lack the type, a distinctness of d is reached in about exp(−d / this) of the runs, or fewer."""


class Match(NamedTuple):
    """The cells with the highest score, and their rivals: those that come next."""

    members: Indices
    rivals: Indices
    distinctness: float
    core: Indices
    """The members whose score is nearer to that of a typical member than to that of the best rivals."""

    @property
    def log_odds(self) -> float:
        return max(self.distinctness, 0) / CHANCE_DISTINCTNESS


def spread(cells: Indices, most: int) -> Indices:
    return cells[np.linspace(0, len(cells) - 1, min(most, len(cells))).round().astype(int)]


def top_and_rivals(scores: NDArray[np.floating], size: int) -> tuple[Indices, Indices]:
    count = min(size + N_RIVALS * max(size, MOST_JUDGED) // MOST_JUDGED, len(scores))
    best = np.argpartition(-scores, count - 1)[:count]
    best = best[np.argsort(-scores[best], kind="stable")]
    return best[:size], best[size:]


def likeness(values: csr_array, n_members: int, is_listed: NDArray[np.bool_], batches: Indices) -> float:
    """How much more alike two members are than any two of these cells, in standard deviations over all pairs.

    values: (cells, genes), the members first. The listed genes are left out, and so is what depth and batch explain.
    """
    n_cells, depth = values.shape[0], np.log1p(np.diff(values.indptr))
    is_used = (np.bincount(values.indices, minlength=values.shape[1]) >= MIN_CELLS) & ~is_listed
    dense = values[:, np.flatnonzero(is_used)].toarray()
    known = np.column_stack([depth, batches[:, None] == np.unique(batches)])
    residuals = dense - (known @ np.linalg.pinv(known)).astype(np.float32) @ dense
    residuals /= np.sqrt(residuals.std(axis=0) + 1e-9)
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
    first, second = np.triu_indices(n_cells, 1)
    cosines = (residuals @ residuals.T)[first, second]
    excess = (cosines[second < n_members].mean() - cosines.mean()) / (cosines.std() + 1e-9)
    # The mean that was taken out held a part of the members' own direction.
    return float(excess / (1 - n_members / n_cells) ** 2)


def matches_by_size(
    values: Matrix, genes: Indices, is_high: NDArray[np.bool_], neighbours: NDArray[np.int32], batches: Indices
) -> Iterator[Match]:
    """The best cells for each size up to half of all.

    Their distinctness is their lead in score, in standard deviations of their rivals, times their likeness. The top of
    a smooth range leads by little, and cells that are high by chance are not alike.

    values: (cells, genes), log-normalised. genes: the listed ones, at least one of which `is_high`.
    """
    listed, signs = take_columns(values, genes).toarray(), np.where(is_high, 1, -1).astype(np.float32)
    smoothed = listed + NEIGHBOUR_WEIGHT * listed[neighbours[:, 1 : N_NEIGHBOURS + 1]].mean(axis=1)
    plain, is_listed, size = listed @ signs, np.isin(np.arange(values.shape[1]), genes), MIN_CELLS
    while 2 * size <= len(listed):
        top, rest = (listed[cells] for cells in top_and_rivals(plain, min(max(size, FEWEST_WEIGHED), len(plain) // 2)))
        weights = np.log((top.mean(axis=0) + SMALL_VALUE) / (rest.mean(axis=0) + SMALL_VALUE)).clip(0)
        scores = smoothed @ np.where(is_high, weights, -weights[is_high].mean())
        members, rivals = top_and_rivals(scores, size)
        # Rivals that have none of the genes do not vary at all.
        noise = max(scores[rivals].std(), SMALL_VALUE * weights.sum(), 1e-9)
        lead = (scores[members].mean() - scores[rivals].mean()) / noise
        judged = np.concatenate([spread(members, MOST_JUDGED), spread(rivals, N_RIVALS)])
        n_judged = min(size, MOST_JUDGED)
        # A few cells make few pairs, which chance moves more.
        alike = likeness(values[judged], n_judged, is_listed, batches[judged]) * (n_judged - 2) / n_judged
        halfway = (np.median(scores[members]) + np.median(scores[rivals[:size]])) / 2
        core = members[: max(np.count_nonzero(scores[members] >= halfway), MIN_CELLS)]
        yield Match(members, rivals, float(lead * alike), np.sort(core))
        size = max(size + 1, round(size * SIZE_STEP))


def peaks(matches: list[Match], n_shown: NDArray[np.int64]) -> Indices:
    """The most distinct from half to twice their size. The top of a larger type is less distinct than more of it.

    n_shown: how many of the genes each shows. A group with under half as many is the type's lineage, and no rival.
    """
    sizes, values = np.array([(len(match.members), match.distinctness) for match in matches]).reshape(-1, 2).T
    is_near = np.abs(np.log2(sizes / sizes[:, None])) <= 1
    is_better = (values > values[:, None]) & (2 * n_shown >= n_shown[:, None])
    return np.flatnonzero(~(is_near & is_better).any(axis=1))
