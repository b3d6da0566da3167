"""Read thousands of short stretches of a file. From Python, each would have to wait for the GIL."""

from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.intp, types.int64))


@njit(cache=True, nogil=True)
def read_each(file: int, starts: NDArray[np.int64], edges: NDArray[np.int64], found: NDArray[np.uint8]) -> int:
    """As `packed.read_each`."""
    n_read = 0
    for span, start in enumerate(starts):
        n_read += pread(file, found[edges[span] :].ctypes.data, edges[span + 1] - edges[span], start)
    return n_read
