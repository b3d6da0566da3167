"""A matrix on disk in the smallest types that hold it exactly: mostly 3 or 4 bytes for an entry, where SciPy takes 8.

It is read and not mapped, since a mapped page counts as the process's memory and brings its neighbours along.
"""

import os
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Indices
from rarecells.errors import InputError
from rarecells.io.faults import writing
from rarecells.kernels.cells.rows import Matrix, Places, Rows, as_csr, map_rows, starts_of

COLUMNS, VALUES, INDEX = "columns.bin", "values.bin", "rows.npz"
VALUES_WIDENED_AT_ONCE = 2**22


class Packed(Rows):
    def __init__(
        self, folder: Path, starts: NDArray[np.int64], sizes: NDArray[np.integer], n_columns: int, kind: np.dtype
    ) -> None:
        """starts: each row's first entry in the files, which may hold other rows too. kind: of the stored values."""
        self.folder, self.starts, self.sizes, self.kind = folder, starts, sizes, kind
        self.shape, self.indptr = (len(sizes), n_columns), starts_of(sizes)

    def __getitem__(self, rows: Places) -> csr_array:
        starts, indptr = self.starts[rows], starts_of(self.sizes[rows])
        # Rows that follow one another in the files are read as one.
        firsts = np.flatnonzero(np.diff(starts - indptr[:-1], prepend=np.nan))
        spans = starts[firsts], np.append(indptr[firsts], indptr[-1])
        columns = read_spans(self.folder / COLUMNS, column_type(self.shape[1]), *spans)
        values = read_spans(self.folder / VALUES, self.kind, *spans)
        return as_csr(values.astype(np.float32, copy=False), columns, indptr, self.shape[1])

    def pick(self, rows: Indices) -> Self:
        return type(self)(self.folder, self.starts[rows], self.sizes[rows], self.shape[1], self.kind)

    def move(self, folder: Path) -> None:
        """Make `folder` its home, from which `load` can read it."""
        for name in (COLUMNS, VALUES):
            (self.folder / name).replace(folder / name)
        self.folder = folder
        np.savez(folder / INDEX, starts=self.starts, sizes=self.sizes, n_columns=self.shape[1], kind=self.kind.str)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / INDEX) as index:
            return cls(folder, index["starts"], index["sizes"], int(index["n_columns"]), np.dtype(str(index["kind"])))


def column_type(n_columns: int) -> np.dtype:
    return np.dtype(np.uint16 if n_columns <= 2**16 else np.int32)


def narrowed(values: NDArray[np.float32]) -> NDArray[Any]:
    largest = values.max(initial=0)
    if not largest < 2**16:
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.min_scalar_type(int(largest)))
    return whole if np.array_equal(whole, values) else values


def widen(path: Path, old: np.dtype, new: np.dtype) -> None:
    wider = path.with_suffix(".wider")
    with path.open("rb") as source, wider.open("wb") as target:
        while len(values := np.fromfile(source, old, VALUES_WIDENED_AT_ONCE)):
            target.write(values.astype(new).data)
    wider.replace(path)


def pack(matrices: Iterable[Matrix], n_columns: int, folder: Path) -> Packed:
    """Write them one below the other."""

    def compact(_: slice, block: csr_array) -> tuple[NDArray[Any], ...]:
        return np.diff(block.indptr), block.indices.astype(column_type(n_columns)), narrowed(block.data)

    kind, all_sizes = np.dtype(np.uint8), list[NDArray[np.integer]]()
    for sizes, columns, values in chain.from_iterable(map_rows(compact, matrix) for matrix in matrices):
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if (wider := np.promote_types(kind, values.dtype)) != kind and all_sizes:
                widen(folder / VALUES, kind, wider)
            kind = wider
            for name, part in ((COLUMNS, columns), (VALUES, values.astype(kind, copy=False))):
                with (folder / name).open("ab") as file:
                    file.write(np.ascontiguousarray(part).data)
        all_sizes.append(sizes)
    sizes = np.concatenate(all_sizes, dtype=np.int32)
    return Packed(folder, starts_of(sizes)[:-1], sizes, n_columns, kind)


def read_spans(path: Path, kind: np.dtype, starts: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray[Any]:
    """An array that has, from each of `edges` to the next, the file's entries from that of `starts` on."""
    found, read = np.empty(edges[-1], kind), read_each
    # Loading Numba only for this would cost more than it saves.
    if "numba" in sys.modules and len(starts) > 1:
        from rarecells.io.matrices.disk.spans import read_each as read
    with path.open("rb", buffering=0) as file:
        n_read = read(file.fileno(), starts * kind.itemsize, edges * kind.itemsize, found.view(np.uint8))
    if n_read != found.nbytes:
        raise InputError(f"{path} is cut short, or cannot be read. Delete its folder and run again.")
    return found


def read_each(file: int, starts: NDArray[np.int64], edges: NDArray[np.int64], found: NDArray[np.uint8]) -> int:
    """In bytes. Returns how many were read."""
    spans = zip(starts.tolist(), edges.tolist(), edges[1:].tolist(), strict=False)
    return sum(os.preadv(file, [found[first:last].data], start) for start, first, last in spans)
