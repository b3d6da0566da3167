"""Bring any matrix into one form: CSR, float32, sorted indices, no stored zeros."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from rarecells.errors import InputError
from rarecells.io.limits import check_limit
from rarecells.io.matrices.disk.packed import pack
from rarecells.kernels.cells.rows import (
    Matrix,
    Rows,
    block_slices,
    changed,
    dense_block,
    fits,
    in_memory,
    index_type,
    rows_of,
    stack,
    stored_in_columns,
    sum_rows,
)

BLOCK_VALUES = 2**23


def check_size(source: object, n_cells: int, n_features: int, n_stored: int = 0) -> None:
    for what, number in (("cells", n_cells), ("features", n_features), ("stored counts", n_stored)):
        check_limit(source, what, int(number))


def check_numbers(matrix: Any, source: object) -> None:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} holds a matrix of {matrix.dtype}, not of numbers. Save the counts as numbers.")


def canonical(matrix: Any, source: object, *, overwrite: bool) -> csr_array:
    """Without `overwrite`, `matrix` is left as it is, and shares its memory if it already has the form."""
    check_numbers(matrix, source)
    if not issparse(matrix):
        return stack(list(dense_blocks(matrix)), matrix.shape[1])
    overwrite = overwrite or matrix.format != "csr"
    rows = csr_array(matrix)
    kind = index_type(rows.nnz)
    parts = rows.data.astype(np.float32, copy=False), *(p.astype(kind, copy=False) for p in (rows.indices, rows.indptr))
    rows = csr_array(parts, shape=rows.shape)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows if overwrite else rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def dense_blocks(matrix: Any) -> Iterator[csr_array]:
    """From an array in memory or on disk, a block of rows at a time."""
    n_rows, n_columns = matrix.shape
    # A compressed chunk is unpacked whole, so a block should not cut through one.
    chunk = (getattr(matrix, "chunks", None) or [1])[0]
    step = max(BLOCK_VALUES // max(n_columns, 1) // chunk, 1) * chunk
    return (dense_block(matrix[start : start + step]) for start in range(0, n_rows, step))


def spill(parts: Iterable[Matrix], n_columns: int, scratch: Path) -> Matrix:
    return pack(parts, n_columns, scratch / uuid4().hex)


def gather(parts: Iterable[Matrix], n_columns: int, scratch: Path | None) -> Matrix:
    """One part below the other: in `scratch` if there is one and they are too large to hold, and else in memory."""
    parts, first, n_entries = iter(parts), [], 0
    for part in parts:
        first.append(part)
        n_entries += part.nnz
        if scratch and not fits(n_entries):
            return spill(chain(first, parts), n_columns, scratch)
    first[:] = map(in_memory, first)
    return first[0] if len(first) == 1 else stack(first, n_columns)


def keep_columns(matrix: Matrix, keep: NDArray[np.bool_]) -> Matrix:
    columns = np.flatnonzero(keep)
    return matrix if keep.all() else changed(matrix, lambda _, block: block[:, columns], len(columns))


def n_detecting(matrix: Matrix) -> NDArray[np.int64]:
    return sum_rows(lambda _, block: stored_in_columns(block), matrix)


def keep_rows(matrix: Matrix, keep: NDArray[np.bool_], *, overwrite: bool) -> Matrix:
    """With `overwrite`, the kept rows move up within the memory of `matrix`, which is then of no use."""
    if keep.all():
        return matrix
    if isinstance(matrix, Rows):
        return matrix.pick(np.flatnonzero(keep))
    if not overwrite:
        return matrix[np.flatnonzero(keep)]
    starts = np.concatenate([[0], np.diff(matrix.indptr)[keep]]).cumsum(dtype=matrix.indptr.dtype)
    filled = 0
    for rows in block_slices(len(keep)):
        kept = rows_of(matrix, rows)[np.flatnonzero(keep[rows])]
        matrix.data[filled : filled + kept.nnz], matrix.indices[filled : filled + kept.nnz] = kept.data, kept.indices
        filled += kept.nnz
    return csr_array((matrix.data[:filled], matrix.indices[:filled], starts), shape=(len(starts) - 1, matrix.shape[1]))
