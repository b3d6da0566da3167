"""Work on a sparse matrix a block of rows at a time, so that one piece of code serves it in memory and on disk."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Floats, Indices
from rarecells.kernels.cells.blocks import stream_threads

ROWS_PER_BLOCK = 1024
FEWEST_BLOCKS = 4
MOST_HELD = 2**25
"""A matrix of up to this many entries (256 MiB) is kept in memory."""

type Places = slice | Indices
type Matrix = csr_array | Rows


class Rows(ABC):
    """A matrix that is not in memory. Its rows are read, or worked out, when they are asked for."""

    shape: tuple[int, int]
    indptr: NDArray[np.int64]
    """As in CSR, but of the entries that are read for each row. A change may leave it with others."""

    @abstractmethod
    def __getitem__(self, rows: Places) -> csr_array: ...

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1])

    def pick(self, rows: Indices) -> Rows:
        """These rows, without reading them."""
        return Picked(self, rows)


class Picked(Rows):
    def __init__(self, base: Rows, rows: Indices) -> None:
        self.base, self.rows = base, rows
        self.shape, self.indptr = (len(rows), base.shape[1]), starts_of(np.diff(base.indptr)[rows])

    def __getitem__(self, rows: Places) -> csr_array:
        return self.base[self.rows[rows]]


@dataclass
class Changed(Rows):
    base: Matrix
    change: Callable[[Places, csr_array], csr_array]
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        self.indptr = self.base.indptr

    def __getitem__(self, rows: Places) -> csr_array:
        return self.change(rows, rows_of(self.base, rows))


def index_type(n_stored: int) -> type[np.signedinteger]:
    return np.int32 if n_stored < 2**31 else np.int64


def starts_of(sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """The `indptr` of rows of these sizes."""
    return np.cumulative_sum(sizes, dtype=np.int64, include_initial=True)


def as_csr(data: NDArray[Any], indices: NDArray[np.integer], indptr: NDArray[np.integer], n_columns: int) -> csr_array:
    """Around these very arrays. SciPy's constructor copies a view, and widens the indices to the type of `indptr`."""
    matrix, kind = csr_array((len(indptr) - 1, n_columns), dtype=data.dtype), index_type(len(data))
    matrix.data, matrix.indices, matrix.indptr = data, np.asarray(indices, kind), np.asarray(indptr, kind)
    return matrix


def dense_block(values: Any) -> csr_array:
    values = np.asarray(values)
    is_stored = values != 0
    places = np.flatnonzero(is_stored)
    starts = np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1]).astype(np.int32)
    columns = (places % max(values.shape[1], 1)).astype(np.int32)
    return csr_array((values.ravel()[places].astype(np.float32), columns, starts), shape=values.shape)


def rows_of(matrix: Matrix, rows: Places) -> csr_array:
    """`matrix[rows]`, with no copy of consecutive rows that are in memory."""
    if isinstance(matrix, Rows) or not isinstance(rows, slice):
        return matrix[rows]
    starts = matrix.indptr[rows.start : rows.stop + 1]
    stored = slice(starts[0], starts[-1])
    return as_csr(matrix.data[stored], matrix.indices[stored], starts - starts[0], matrix.shape[1])


def located(matrix: Matrix, rows: Indices) -> tuple[csr_array, Indices]:
    """A matrix in memory that has these rows, and their places in it."""
    return (matrix[rows], np.arange(len(rows))) if isinstance(matrix, Rows) else (matrix, rows)


def block_slices(n_rows: int) -> list[slice]:
    """They follow from the number of rows alone, and so rounding ignores the threads and where the matrix is."""
    step = min(ROWS_PER_BLOCK, n_rows // FEWEST_BLOCKS + 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows or 1, step)]


def map_rows[Result](function: Callable[[slice, csr_array], Result], matrix: Matrix) -> Iterator[Result]:
    """`function(rows, block)` for each block in order, on several threads. Only a few blocks exist at any time."""
    return stream_threads(lambda rows: function(rows, rows_of(matrix, rows)), block_slices(matrix.shape[0]))


def blocks_of(matrix: Matrix) -> Iterator[csr_array]:
    return map_rows(lambda _, block: block, matrix)


def sum_rows(function: Callable[[slice, csr_array], NDArray[Any]], matrix: Matrix) -> NDArray[Any]:
    parts = map_rows(function, matrix)
    total = next(parts)
    for part in parts:
        total += part
    return total


def join_rows(function: Callable[[slice, csr_array], NDArray[Any]], matrix: Matrix) -> NDArray[Any]:
    """For a function that gives something for each row."""
    parts = map_rows(function, matrix)
    first = next(parts)
    joined = np.empty((matrix.shape[0], *first.shape[1:]), first.dtype)
    joined[: len(first)] = first
    for rows, part in zip(block_slices(len(joined))[1:], parts, strict=True):
        joined[rows] = part
    return joined


def stored_in_columns(block: csr_array) -> NDArray[np.int64]:
    """Slower than `columns.cells_per_gene`, but reading counts loads no Numba."""
    return np.bincount(block.indices, minlength=block.shape[1])


def stack(blocks: list[csr_array], n_columns: int) -> csr_array:
    """One block below the other. It empties `blocks` as it goes, so that the values are never held twice."""
    indptr = starts_of(np.concatenate([np.zeros(0, np.int32), *(np.diff(block.indptr) for block in blocks)]))
    stop = int(indptr[-1])
    data, indices = np.empty(stop, np.float32), np.empty(stop, index_type(stop))
    while blocks:
        block = blocks.pop()
        start = stop - block.nnz
        data[start:stop], indices[start:stop], stop = block.data, block.indices, start
    return as_csr(data, indices, indptr, n_columns)


def in_memory(matrix: Matrix) -> csr_array:
    return stack(list(blocks_of(matrix)), matrix.shape[1]) if isinstance(matrix, Rows) else matrix


def fits(n_entries: float) -> bool:
    return n_entries <= MOST_HELD


def held_if_small(matrix: Rows) -> Matrix:
    """Its size is judged by rows from all over it."""
    some = np.arange(0, matrix.shape[0], matrix.shape[0] // 100 + 1)
    return in_memory(matrix) if fits(matrix[some].nnz * matrix.shape[0] / max(len(some), 1)) else matrix


def changed(matrix: Matrix, change: Callable[[Places, csr_array], csr_array], n_columns: int) -> Matrix:
    """`change(rows, block)` of every block: at once if `matrix` is in memory or the result is small, else on demand."""
    result = Changed(matrix, change, (matrix.shape[0], n_columns))
    return held_if_small(result) if isinstance(matrix, Rows) else in_memory(result)


def revalued(matrix: Matrix, values: Callable[[Places, csr_array], Floats]) -> Matrix:
    """As `changed`, where `values(rows, block)` replaces the block's data. In memory, the indices are shared."""
    n_columns = matrix.shape[1]
    if isinstance(matrix, Rows):
        return changed(
            matrix, lambda rows, own: as_csr(values(rows, own), own.indices, own.indptr, n_columns), n_columns
        )
    data = np.empty(matrix.nnz, np.float32)

    def fill(rows: slice, block: csr_array) -> None:
        data[matrix.indptr[rows.start] : matrix.indptr[rows.stop]] = values(rows, block)

    list(map_rows(fill, matrix))
    return as_csr(data, matrix.indices, matrix.indptr, n_columns)


def of_rows(matrix: Matrix, rows: Indices) -> Matrix:
    return held_if_small(matrix.pick(rows)) if isinstance(matrix, Rows) else matrix[rows]
