"""The evidence that a group of cells has genes of its own, against a group of reference cells.

A gene's log values, summed over a group and divided by their variance-to-mean ratio, are taken as a Poisson count.
Given the two groups' total, the group's share is then binomial, and each gene has a Bayes factor in closed form.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecells.kernels.cells.rows import Matrix, join_rows, located

FOLD_CHANGES = np.array([1.5, 2, 4, 8, 32, 256])
"""The prior on how much higher a marker is: each of these equally."""
MARKER_SHARES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, 0.1])
"""The prior on the share of genes that are markers: each of these equally."""
MIN_CELLS = 3


class Group(NamedTuple):
    size: int
    sums: NDArray[np.float32]
    """(genes, 3): the sum of the values, the sum of their squares, and the cells that detect the gene."""
    unit: float
    """The variance-to-mean ratio of sparse genes in these cells, which is the least that any gene is given."""


class Evidence(NamedTuple):
    log_factor: float
    """The log Bayes factor for "some genes are higher in the group"."""
    gene_log_factors: NDArray[np.float64]
    """(genes,): the same for each gene. Genes that are not tested have −inf."""
    dispersion: NDArray[np.float64]
    """(genes,): the variance-to-mean ratio."""
    marker_share: float
    """The share of markers that fits best."""
    group: Group
    reference: Group

    def best_genes(self, most: int, least_log_factor: float = 1.0) -> NDArray[np.intp]:
        genes = np.flatnonzero(self.gene_log_factors > least_log_factor)
        return genes[np.argsort(-self.gene_log_factors[genes], kind="stable")[:most]]


@njit(cache=True, nogil=True)
def _column_sums(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    data: NDArray[np.float32],
    cells: NDArray[np.intp],
    n_genes: int,
) -> NDArray[np.float32]:
    sums = np.zeros((n_genes, 3), np.float32)
    for cell in cells:
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = np.uint32(indices[entry]), data[entry]
            sums[gene, 0] += value
            sums[gene, 1] += value * value
            sums[gene, 2] += np.float32(1)
    return sums


def column_sums(values: Matrix, cells: NDArray[np.intp]) -> NDArray[np.float32]:
    """`Group.sums` for these rows."""
    rows, places = located(values, cells)
    return _column_sums(rows.indptr, rows.indices, rows.data, places, values.shape[1])


@njit(cache=True, nogil=True)
def _row_power_sums(
    indptr: NDArray[np.integer], indices: NDArray[np.integer], data: NDArray[np.float32], counted: NDArray[np.float32]
) -> NDArray[np.float64]:
    sums = np.zeros((len(indptr) - 1, 2))
    for cell in range(len(sums)):
        total, squares = 0.0, 0.0
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            value = data[entry] * counted[np.uint32(indices[entry])]
            total, squares = total + value, squares + value * value
        sums[cell] = total, squares
    return sums


def sparse_gene_sums(values: Matrix, n_detected: NDArray[np.integer]) -> NDArray[np.float64]:
    """(cells, 2): the sum and the sum of squares over the sparsest genes, which hold a fifth of all entries."""
    rising = np.sort(n_detected)
    limit = rising[np.searchsorted(np.cumsum(rising), 0.2 * rising.sum())]
    counted = (n_detected <= limit).astype(np.float32)
    return join_rows(lambda _, block: _row_power_sums(block.indptr, block.indices, block.data, counted), values)


@njit(cache=True, nogil=True, fastmath=True)
def log_bayes_factors(inside: NDArray[np.float64], outside: NDArray[np.float64], share: float) -> NDArray[np.float64]:
    """For counts in a group that holds `share` of the cells, and outside it: higher in the group, against equal."""
    gain, loss = np.log(FOLD_CHANGES), np.log(1 + share * (FOLD_CHANGES - 1))
    factors = np.empty(len(inside))
    for gene in range(len(inside)):
        top, total = -1e300, 0.0
        for fold in range(len(gain)):
            top = max(top, inside[gene] * gain[fold] - (inside[gene] + outside[gene]) * loss[fold])
        for fold in range(len(gain)):
            total += np.exp(inside[gene] * gain[fold] - (inside[gene] + outside[gene]) * loss[fold] - top)
        factors[gene] = top + np.log(total / len(gain))
    return factors


@njit(cache=True, nogil=True, error_model="numpy")
def _ratio(total: float, squares: float, size: int) -> float:
    """Of the variance to the mean, or 0 if there is none. It divides first, which spares an unpredictable branch."""
    ratio = (squares / total - total / size) * size / (size - 1)
    return ratio if (total > 0) & (size > 1) else 0.0


@njit(cache=True, nogil=True)
def _dispersions(group: Group, reference: Group) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each gene's larger variance-to-mean ratio, and the genes that are detected often enough to test."""
    inside, outside, unit = group.sums, reference.sums, max(group.unit, reference.unit)
    dispersion, tested, n_tested = np.empty(len(inside)), np.empty(len(inside), np.intp), 0
    for gene in range(len(inside)):
        is_tested = inside[gene, 2] + outside[gene, 2] >= MIN_CELLS
        own = _ratio(inside[gene, 0], inside[gene, 1], group.size)
        other = _ratio(outside[gene, 0], outside[gene, 1], reference.size)
        dispersion[gene] = max(unit, own, other) if is_tested else unit
        tested[n_tested], n_tested = gene, n_tested + is_tested
    return dispersion, tested[:n_tested]


@njit(cache=True, nogil=True, fastmath=True)
def _mixture_log_factors(log_factors: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each share s of markers, ln Π (1 − s + s × factor) over the tested genes."""
    odds = MARKER_SHARES / (1 - MARKER_SHARES)
    totals, products = len(log_factors) * np.log1p(-MARKER_SHARES), np.ones(len(odds))
    for log_factor in log_factors:
        # Far above 1, a factor multiplies the product as it is.
        excess = max(log_factor - 30, 0)
        factor = np.exp(log_factor - excess)
        for place in range(len(odds)):
            totals[place] += excess
            products[place] *= 1 + odds[place] * factor
            if products[place] > 1e200:
                totals[place], products[place] = totals[place] + np.log(products[place]), 1
    return totals + np.log(products)


def compare(group: Group, reference: Group) -> Evidence:
    """If the two groups are alike and genes vary independently, the Bayes factor has a mean of at most 1."""
    dispersion, tested = _dispersions(group, reference)
    inside, outside = (each.sums[tested, 0] / dispersion[tested] for each in (group, reference))
    factors = np.full(len(dispersion), -np.inf)
    factors[tested] = log_bayes_factors(inside, outside, group.size / (group.size + reference.size))
    totals = _mixture_log_factors(factors[tested])
    log_factor = float(np.logaddexp.reduce(totals) - np.log(len(totals)))
    return Evidence(log_factor, factors, dispersion, MARKER_SHARES[totals.argmax()], group, reference)


def q_values_from_log_factors(log_factors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Benjamini and Hochberg's procedure on 1 / factor, which holds under any dependence (Wang and Ramdas, 2022)."""
    order = np.argsort(-log_factors, kind="stable")
    log_q = np.log(len(order) / np.arange(1, len(order) + 1)) - log_factors[order]
    q_values = np.empty(len(order))
    q_values[order] = np.exp(np.minimum(np.minimum.accumulate(log_q[::-1])[::-1], 0))
    return q_values
