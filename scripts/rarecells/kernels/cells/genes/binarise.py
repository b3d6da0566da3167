"""Decide in which cells a gene is high."""

from functools import partial

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from rarecells.arrays import Indices, Integers
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.cells.columns import cells_per_gene, column_stripes, places_of, take_columns
from rarecells.kernels.cells.rows import Matrix, as_csr, map_rows, starts_of, sum_rows


@njit(cache=True, nogil=True)
def _entries_above(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    counts: NDArray[np.float32],
    scale: NDArray[np.float32],
    cuts: NDArray[np.float32],
    places: NDArray[np.int32],
) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """How many each cell has, and the `places` of their genes."""
    kept_indptr, kept = np.zeros_like(indptr), np.empty(len(indices) + 1, indices.dtype)
    n_kept = np.uint64(0)
    for cell, factor in enumerate(scale):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            kept[n_kept] = indices[entry]
            n_kept += np.uint64(counts[entry] * factor > cuts[np.uint32(indices[entry])])
        kept_indptr[cell + 1] = n_kept
    return np.diff(kept_indptr), places[kept[:n_kept]]


def above(
    counts: Matrix, scale: NDArray[np.float32], cuts: NDArray[np.floating] | float, genes: Indices | None = None
) -> csr_array:
    """(cells, genes), boolean: where count × the cell's scale exceeds the gene's cut, which is 0 or more.

    genes: distinct ones; by default, all.
    """
    genes = np.arange(counts.shape[1]) if genes is None else genes
    limits, places = np.full(counts.shape[1], np.inf, np.float32), places_of(genes, counts.shape[1])
    limits[genes] = cuts
    parts = map_rows(
        lambda cells, own: _entries_above(own.indptr, own.indices, own.data, scale[cells], limits, places), counts
    )
    sizes, indices = map(np.concatenate, zip(*parts, strict=True))
    return as_csr(np.ones(len(indices), bool), indices, starts_of(sizes), len(genes))


@njit(cache=True, nogil=True)
def _tally_above(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    counts: NDArray[np.float32],
    scale: NDArray[np.float32],
    cut: np.float32,
    n_genes: int,
) -> NDArray[np.int32]:
    tally = np.zeros(n_genes, np.int32)
    for cell, factor in enumerate(scale):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            tally[np.uint32(indices[entry])] += counts[entry] * factor > cut
    return tally


def cells_above(counts: Matrix, scale: NDArray[np.float32], cut: float) -> Integers:
    """The column sums of `above`, without its matrix, which can be nearly as large as the counts."""

    def tally(cells: slice, block: csr_array) -> NDArray[np.int32]:
        return _tally_above(block.indptr, block.indices, block.data, scale[cells], np.float32(cut), counts.shape[1])

    return sum_rows(tally, counts).astype(np.int64)


def order_statistics(
    counts: Matrix, scale: NDArray[np.float32], ranks: list[int], n_detected: Integers
) -> NDArray[np.float32]:
    """(ranks, genes): each gene's count × scale at the given places in rising order, zeros included.

    n_detected: (genes,). A gene that it gives as undetected is not read.
    """
    n_cells = counts.shape[0]
    found = np.zeros((len(ranks), counts.shape[1]), np.float32)
    not_all_zero = np.flatnonzero(n_detected >= n_cells - max(ranks))

    def at_ranks(columns: csc_array, place: int) -> NDArray[np.float32]:
        stored = slice(*columns.indptr[place : place + 2])
        values = np.sort(columns.data[stored] * scale[columns.indices[stored]])
        places = np.array(ranks) - (n_cells - len(values))
        return np.where(places >= 0, values[np.maximum(places, 0)], 0)

    for stripe in column_stripes(n_detected[not_all_zero], n_cells):
        genes = not_all_zero[stripe]
        own = map_threads(partial(at_ranks, take_columns(counts, genes).tocsc()), range(len(genes)))
        found[:, genes] = np.transpose(own)
    return found


def median_cuts(counts: Matrix, scale: NDArray[np.float32], n_detected: Integers) -> NDArray[np.float32]:
    """For each gene, a cut with the same cells above it as its median. No value lies between the middle two."""
    return order_statistics(counts, scale, [(counts.shape[0] - 1) // 2], n_detected)[0]


def widest_range_cuts(
    counts: Matrix, scale: NDArray[np.float32], share: float, n_high: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The `share` of genes with the widest interdecile range of log values, and the cut under each one's top cells.

    Cells that tie at the cut all stay below it, so a gene may have fewer than `n_high` cells above.
    """
    last = counts.shape[0] - 1
    low, high, cuts = order_statistics(
        counts, scale, [round(0.1 * last), round(0.9 * last), max(last - n_high, 0)], cells_per_gene(counts)
    )
    ranges = np.log1p(high) - np.log1p(low)
    genes = np.sort(np.argsort(-ranges, kind="stable")[: max(1, round(share * len(ranges)))])
    genes = genes[ranges[genes] > 0]
    return genes, cuts[genes]
