"""Log-normalise counts."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecells.arrays import Floats
from rarecells.kernels.cells.rows import Matrix, revalued

N_REMEMBERED = 256


@njit(cache=True, nogil=True)
def _log_values(indptr: NDArray[np.integer], counts: Floats, scale: Floats) -> Floats:
    """A cell's counts are mostly the same few small numbers, so each one's logarithm is taken once."""
    values = np.empty_like(counts)
    seen, known = np.empty(N_REMEMBERED, np.float32), np.empty(N_REMEMBERED, np.float32)
    for cell, factor in enumerate(scale):
        seen[:] = -1
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            count = counts[entry]
            slot = np.int64(count) & (N_REMEMBERED - 1)
            if seen[np.uint32(slot)] != count:
                seen[slot], known[slot] = count, np.log1p(count * factor)
            values[entry] = known[np.uint32(slot)]
    return values


def log_normalised(counts: Matrix, scale: Floats) -> Matrix:
    """log(1 + count × the cell's scale)."""
    return revalued(counts, lambda cells, block: _log_values(block.indptr, block.data, scale[cells]))
