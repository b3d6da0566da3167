"""Read arrays from HDF5 files, without trusting the sizes that they claim."""

from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from rarecells.io.matrices.source import Source
from rarecells.io.matrices.sparse import canonical, check_numbers, check_size, gather
from rarecells.kernels.cells.rows import Matrix, Places, Rows, as_csr, in_memory

CHUNKS_CACHED = 4


def read_names(dataset: h5py.Dataset, n_expected: int) -> pd.Index:
    if dataset.shape != (n_expected,):
        raise ValueError(f"{dataset.name} has {dataset.size:,} names, where the matrix needs {n_expected:,}")
    names = dataset.asstr("utf-8")[:] if h5py.check_string_dtype(dataset.dtype) else dataset[:].astype(str)
    return pd.Index(names, dtype=object)


def cached(group: h5py.Group, name: str) -> h5py.Dataset:
    """With room for a few of its chunks. R often writes just one, which would be unpacked again for every block."""
    n_bytes = CHUNKS_CACHED * (group[name].chunks or [0])[0] * group[name].dtype.itemsize
    access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
    access.set_chunk_cache(CHUNKS_CACHED**2 + 1, n_bytes, 1.0)
    return h5py.Dataset(h5py.h5d.open(group.id, name.encode(), access), readonly=True)


class Compressed(Rows):
    """Consecutive rows from an open file, checked as they are read."""

    def __init__(self, group: h5py.Group, n_columns: int) -> None:
        self.data, self.indices, self.indptr = group["data"], group["indices"], group["indptr"].astype(np.int64)[:]
        self.shape = len(self.indptr) - 1, n_columns
        if self.indptr[0] or (np.diff(self.indptr) < 0).any():
            raise ValueError(f"{group.name}/indptr does not rise from 0")

    def __getitem__(self, rows: Places) -> csr_array:
        assert isinstance(rows, slice)
        starts = self.indptr[rows.start : rows.stop + 1]
        data, indices = (each[starts[0] : starts[-1]] for each in (self.data, self.indices))
        # SciPy's compiled code would follow a wrong index out of its array.
        if len(indices) and not 0 <= indices.min() <= indices.max() < self.shape[1]:
            raise ValueError(f"{self.indices.name} must be from 0 to {self.shape[1] - 1}")
        block = as_csr(data.astype(np.float32, copy=False), indices, starts - starts[0], self.shape[1])
        return canonical(block, self.data.name, overwrite=True)


def read_compressed(group: h5py.Group, shape: Any, source: Source, *, by_cell: bool = True) -> Matrix:
    """(cells, features), from the arrays `data`, `indices` and `indptr`."""
    # HDF5 keeps the cache that a dataset was first opened with.
    data, indices, starts = (cached(group, name) for name in ("data", "indices", "indptr"))
    n_cells, n_features = map(int, shape)
    check_size(source, n_cells, n_features, data.size)
    if indices.shape != data.shape or starts.shape != ((n_cells if by_cell else n_features) + 1,):
        raise ValueError(f"the arrays of {group.name} do not fit a matrix of {n_cells:,} × {n_features:,}")
    if starts[-1] != data.size or (data.size and not indices.id.get_storage_size()):
        raise ValueError(f"{group.name} claims {data.size:,} counts, but does not hold them")
    check_numbers(data, source)
    if by_cell:
        return gather([Compressed(group, n_features)], n_features, source.scratch)
    return canonical(in_memory(Compressed(group, n_cells)).T, source, overwrite=True)
