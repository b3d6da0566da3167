"""Tell counts from values that are already normalised, so that nothing is normalised twice."""

import numpy as np
from scipy.sparse import csr_array

from rarecells.errors import InputError
from rarecells.io.matrices.source import Source
from rarecells.io.results.expression import TARGET_TOTAL
from rarecells.kernels.cells.rows import Matrix, Places, join_rows, map_rows, revalued, rows_of

TO_NATURAL_LOG = {"log": 1.0, "log2": np.log(2), "log10": np.log(10)}
LARGEST_LOG = 20
"""log2 of a million: no logged value is larger, even in counts per million."""
LARGEST_COUNT = 1e12
N_PROBED_CELLS = 300
N_GLIMPSED = 200_000


def counts_or_log(matrix: Matrix, stated: str | None, source: Source) -> tuple[Matrix, bool]:
    """The matrix as counts and False, or as natural log1p of normalised counts and True. `matrix` is not changed."""
    largest = check_range(matrix, source)
    if stated in TO_NATURAL_LOG and largest > LARGEST_LOG:
        raise InputError(f"{source} holds values up to {largest:g}, too large for `values: {stated}`. Remove that key.")
    kind = stated or kind_of_values(matrix, largest, source)
    if kind == "counts":
        if not stated and (first_values(matrix) % 1).any():
            source.note("The values are taken as counts, though some are fractions. `values` overrides this.")
        return matrix, False
    if kind == "shares":
        source.note("All cells have the same total, so the values are taken as normalised, though not yet logged.")
        return revalued(matrix, logged_shares), True
    source.note(f"The values are taken as normalised and logged (`values: {kind}`), and are not normalised again.")
    factor = np.float32(TO_NATURAL_LOG[kind])
    return matrix if kind == "log" else revalued(matrix, lambda _, block: block.data * factor), True


def first_values(matrix: Matrix) -> np.ndarray:
    n_cells = min(int(np.searchsorted(matrix.indptr, N_GLIMPSED)), matrix.shape[0])
    return rows_of(matrix, slice(0, n_cells)).data[:N_GLIMPSED]


def logged_shares(_: Places, block: csr_array) -> np.ndarray:
    totals = np.maximum(block.sum(axis=1), np.finfo(np.float32).eps)
    return np.log1p(np.repeat(TARGET_TOTAL / totals, np.diff(block.indptr)) * block.data)


def check_range(matrix: Matrix, source: object) -> float:
    """The largest value, if all values can be expression."""
    ranges = np.array(list(map_rows(lambda _, own: (own.data.min(initial=0), own.data.max(initial=0)), matrix)))
    smallest, largest = float(ranges.min()), float(ranges.max())
    if smallest == largest == 0:
        raise InputError(f"{source} holds only zeros. Check that it is the count matrix.")
    if not (np.isfinite(smallest) and largest < LARGEST_COUNT):
        raise InputError(
            f"{source} holds missing, infinite or absurdly large values. Replace them, or give the counts."
        )
    if smallest < 0:
        raise InputError(
            f"{source} holds negative values (down to {smallest:.3g}), so it is scaled or corrected, and which cell "
            "detects which gene is lost. Give the counts, or name the layer that holds them with `layer`."
        )
    return largest


def kind_of_values(matrix: Matrix, largest: float, source: object) -> str:
    """ "counts", "shares" (such as counts per million), or a key of TO_NATURAL_LOG."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    cells = matrix[filled[:: max(len(filled) // N_PROBED_CELLS, 1)]].astype(np.float64)
    # On disk, a cell counts as filled by features that were left out.
    cells = cells[np.flatnonzero(np.diff(cells.indptr))]
    if np.mean(cells.data == np.rint(cells.data)) > 0.5:
        return "counts"
    unlogged = {"counts": cells}
    if largest <= LARGEST_LOG:
        unlogged |= {kind: (cells * factor).expm1() for kind, factor in TO_NATURAL_LOG.items()}
    for misfit, tolerance in ((spread_of_totals, 0.002), (distance_from_multiples, 0.03)):
        misfits = {kind: misfit(values) for kind, values in unlogged.items()}
        best = min(misfits, key=misfits.__getitem__)
        if misfits[best] < tolerance:
            return "shares" if (best, misfit) == ("counts", spread_of_totals) else best
    if largest > LARGEST_LOG:
        return "counts"
    # Fractional counts, normalised as usual and then cut down to some genes, keep a part of the usual total.
    if TARGET_TOTAL / 10 < unlogged["log"].sum(axis=1).max() < TARGET_TOTAL * 1.001:
        return "log"
    raise InputError(
        f"{source} holds fractions no larger than {largest:.3g}, which could be counts or logged values. Say which "
        "with `values: counts`, or with `values: log`, `log2` or `log10` for log(1 + normalised counts)."
    )


def spread_of_totals(cells: csr_array) -> float:
    """Near 0 if every cell was scaled to one total."""
    totals = cells.sum(axis=1)
    return float(np.median(np.abs(totals / np.median(totals) - 1))) if len(totals) > 2 else np.inf


def distance_from_multiples(cells: csr_array) -> float:
    """Near 0 if each cell's values are whole counts times one factor. This still holds after genes were removed."""
    multiples = cells.data / np.repeat(np.minimum.reduceat(cells.data, cells.indptr[:-1]), np.diff(cells.indptr))
    # Only low multiples survive the rounding of a text table.
    low = multiples[(multiples > 1.001) & (multiples < 4.5)]
    return float(np.mean(np.abs(low - np.maximum(np.rint(low), 2)))) if len(low) else np.inf


def linear_totals(matrix: Matrix, weights: np.ndarray, *, normalised: bool) -> np.ndarray:
    """(1 + sums, cells): each cell's number of features, and its sum for each row of `weights` with any log undone."""
    single = weights.astype(np.float32)

    def totals(_: slice, block: csr_array) -> np.ndarray:
        values = block.expm1() if normalised else block
        sums = (values @ each if each.any() else np.zeros(block.shape[0]) for each in single)
        return np.column_stack([np.diff(block.indptr), *sums])

    return join_rows(totals, matrix).T
