"""Tell cells from empty droplets, in the manner of emptyDrops (Lun et al. 2019).

A droplet is a cell if it is as deep as cells are, or if its counts are unlikely as a Dirichlet-multinomial draw from
the ambient profile. The second test keeps small cells, such as platelets, that a cut-off on depth would lose.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import gammaln

from rarecells.kernels.cells.rows import Matrix

N_FITTED_DROPLETS = 5_000
N_POOLED_MOLECULES = 2**21
SIMULATIONS = (10_000, 100_000)


def call_cells(
    counts: Matrix,
    rows: NDArray[np.intp],
    totals: NDArray[np.float64],
    ambient_max: float,
    fdr: float,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Which of `rows` are cells.

    counts: (droplets, genes).
    totals: of each of `rows`. Droplets with at most `ambient_max` counts are empty.
    """
    is_cell = totals > max(depth_of_cells(totals), ambient_max)
    tested = np.flatnonzero((totals > ambient_max) & ~is_cell)
    if len(tested):
        # BH's threshold is at least this, and the smallest p-value that a simulation can give must lie below it.
        threshold = fdr * max(int(is_cell.sum()), 1) / (is_cell.sum() + len(tested))
        n_simulations = int(np.clip(2 / threshold, *SIMULATIONS))
        ambient = counts[rows[(totals > 0) & (totals <= ambient_max)]]
        p_values = ambient_p_values(counts[rows[tested]], ambient, n_simulations, rng)
        is_cell[tested] = discoveries(p_values, int(is_cell.sum()), fdr)
    return is_cell


def depth_of_cells(totals: NDArray[np.float64]) -> float:
    """A tenth of the cells' 99th percentile, as in Cell Ranger. The number of cells is found by iteration."""
    deepest = np.sort(totals)[::-1]
    n_cells = 100
    for _ in range(20):
        depth = deepest[n_cells // 100] / 10
        n_cells = int(np.sum(deepest > depth))
    return float(depth)


def discoveries(p_values: NDArray[np.float64], n_certain: int, fdr: float) -> NDArray[np.bool_]:
    """Benjamini-Hochberg, beside `n_certain` more tests of p-value 0."""
    ordered = np.sort(p_values)
    passes = ordered <= fdr * (n_certain + np.arange(1, len(ordered) + 1)) / (n_certain + len(ordered))
    return p_values <= ordered[passes].max(initial=-1)


def ambient_p_values(
    droplets: csr_array, ambient: csr_array, n_simulations: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """For each droplet, the chance that an empty one of its depth fits the ambient profile as badly.

    One half of the ambient droplets gives the profile, and the other is simulated. If one set did both, simulated
    droplets would fit the profile's own noise better than real ones can, and empty droplets would pass as cells.
    """
    seen, held_out = ambient[::2].sum(axis=0, dtype=np.float64), ambient[1::2]
    profile = (seen + 0.5) / (seen + 0.5).sum()
    concentration = fit_concentration(held_out, profile)
    weights = concentration * profile
    pooled = held_out.sum(axis=0, dtype=np.float64)
    pool = rng.choice(len(pooled), N_POOLED_MOLECULES, p=pooled / pooled.sum()).astype(np.int32)
    depths = np.rint(droplets.sum(axis=1)).astype(np.int64)
    n_worse = count_worse_fits(fit_to(droplets, weights), depths, weights, pool, n_simulations, rng)
    return (n_worse + 1) / (n_simulations + 1)


def fit_to(droplets: csr_array, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each droplet's Dirichlet-multinomial log-likelihood, less the terms that depend only on its depth."""
    counts, own = droplets.data.astype(np.float64), weights[droplets.indices]
    terms = gammaln(counts + own) - gammaln(own) - gammaln(counts + 1)
    return csr_array((terms, droplets.indices, droplets.indptr), shape=droplets.shape).sum(axis=1)


def fit_concentration(ambient: csr_array, profile: NDArray[np.float64]) -> float:
    """The Dirichlet's total weight, by maximum likelihood on the deepest droplets, which alone show overdispersion."""
    droplets = ambient[np.argsort(ambient.sum(axis=1), kind="stable")[-N_FITTED_DROPLETS:]]
    depths = droplets.sum(axis=1, dtype=np.float64)

    def misfit(log_total: float) -> float:
        total = np.exp(log_total)
        return -np.sum(fit_to(droplets, total * profile) + gammaln(total) - gammaln(total + depths))

    return float(np.exp(minimize_scalar(misfit, bounds=(0, np.log(1e6)), options={"xatol": 0.01}).x))


@numba.njit(cache=True)
def count_worse_fits(
    fits: NDArray[np.float64],
    depths: NDArray[np.int64],
    weights: NDArray[np.float64],
    pool: NDArray[np.int32],
    n_simulations: int,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Grow each simulated droplet a molecule at a time, by Pólya's urn, so that one serves for every depth."""
    deepest, concentration = depths.max(), weights.sum()
    n_worse, counts = np.zeros(len(fits), np.int64), np.zeros(len(weights), np.int32)
    drawn, fit_at = np.empty(deepest, np.int32), np.zeros(deepest + 1)
    for _ in range(n_simulations):
        for depth in range(deepest):
            place = rng.random() * (depth + concentration)
            if place < depth:
                gene = drawn[int(place)]
            else:
                gene = pool[min(int((place - depth) / concentration * len(pool)), len(pool) - 1)]
            drawn[depth] = gene
            fit_at[depth + 1] = fit_at[depth] + np.log((weights[gene] + counts[gene]) / (counts[gene] + 1))
            counts[gene] += 1
        counts[drawn] = 0
        for droplet in range(len(fits)):
            n_worse[droplet] += fit_at[depths[droplet]] <= fits[droplet]
    return n_worse
