"""Read AnnData and MuData: only the one matrix that is needed, and the tables of cells and features."""

import warnings
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData, OldFormatWarning
from anndata.io import read_elem, sparse_dataset

from rarecells.errors import InputError
from rarecells.io.matrices.formats.hdf5 import read_compressed
from rarecells.io.matrices.formats.layers import choose_layer, shape_of, with_columns_of
from rarecells.io.matrices.source import Source, listed
from rarecells.io.matrices.sparse import canonical, check_numbers, check_size, dense_blocks, gather
from rarecells.io.matrices.stored import Stored
from rarecells.options.counts import CountsOptions

MODALITY_NAMES = {"rna": ("rna", "gex", "gene expression", "gene_expression"), "atac": ("atac", "peaks")}


def named_matrices(main: Any, raw: Any, layers: Any) -> dict[str, Any]:
    found = {"X": main, "raw": raw}
    found = {name: matrix for name, matrix in found.items() if matrix is not None}
    return found | {f"layers/{name}" if name in found else name: layers[name] for name in layers if name is not None}


def from_anndata(adata: AnnData, options: CountsOptions, source: Source) -> Stored:
    adata = adata.to_memory() if adata.isbacked else adata
    check_size(source, *adata.shape)
    matrices = named_matrices(adata.X, adata.raw and adata.raw.X, adata.layers)
    name = choose_layer(matrices, options.layer, source)
    features = with_columns_of(adata.raw.var, adata.var) if name == "raw" and adata.raw else adata.var
    return Stored(canonical(matrices[name], source, overwrite=False), adata.obs.copy(), features.copy())


def read_h5ad(group: h5py.Group, options: CountsOptions, source: Source) -> Stored:
    stored, cells, features = open_h5ad(group, options.layer, source)
    if isinstance(stored, h5py.Group):
        by_cell = sparse_dataset(stored).format == "csr"
        return Stored(read_compressed(stored, shape_of(stored), source, by_cell=by_cell), cells, features)
    check_numbers(stored, source)
    return Stored(gather(dense_blocks(stored), len(features), source.scratch), cells, features)


def open_h5ad(group: h5py.Group, layer: str | None, source: Source) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """The matrix, still on disk, with its cells and features. anndata's own reader would load every layer."""
    raw = "raw." if "raw.X" in group else "raw/"
    main = group["X"] if "X" in group and group["X"].attrs.get("encoding-type") != "null" else None
    matrices = named_matrices(main, group.get(f"{raw}X"), group.get("layers", {}))
    name = choose_layer(matrices, layer, source)
    n_cells, n_features = shape_of(matrices[name])
    check_size(source, n_cells, n_features)
    cells, features = read_frame(group, "obs", n_cells), read_frame(group, "var", n_features)
    if name == "raw" and f"{raw}var" in group:
        features = with_columns_of(read_frame(group, f"{raw}var", n_features), features)
    if (n_cells, n_features) != (len(cells), len(features)):
        raise ValueError(f"{name} is {n_cells:,} × {n_features:,}, but it names {len(cells):,} × {len(features):,}")
    return matrices[name], cells, features


def read_element(element: h5py.Group | h5py.Dataset) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=OldFormatWarning):
            return read_elem(element)
    except Exception as error:  # anndata's error for an unknown encoding has no public class.
        raise ValueError(f"{element.name} is unreadable, or from a newer anndata: {error}") from error


def read_frame(group: h5py.Group, key: str, length: int = 0) -> pd.DataFrame:
    """`length` is for a table that is absent or has no columns."""
    table = read_element(group[key]) if key in group else {}
    if isinstance(table, np.ndarray):
        # Up to anndata 0.6: records that start with the name, and categories in `uns`.
        columns = {name: table[name] for name in table.dtype.names or ()}
        paths = {name: f"uns/{name}_categories" for name in columns}
        categories = {name: read_element(group[path]) for name, path in paths.items() if path in group}
        table = frame_of(columns, next(iter(columns), ""), categories, length)
    elif isinstance(table, dict):
        # SeuratDisk does not always mark a table as one.
        categories = table.pop("__categories", {})
        index = np.ravel(group[key].attrs.get("_index", "_index"))[0] if table else ""
        table = frame_of(table, as_text(index), categories, length)
    texts = {name: column.map(as_text) for name, column in table.items() if column.dtype in (object, "category")}
    names = pd.Index(table.index.to_numpy(object, na_value=""))
    return table.assign(**texts).set_axis(names if names.dtype == "str" else names.map(as_text))


def frame_of(columns: dict[str, Any], index: str, categories: dict[str, Any], length: int) -> pd.DataFrame:
    table = pd.DataFrame({name: np.atleast_1d(values) for name, values in columns.items() if np.ndim(values) < 2})
    for name in table.columns.intersection(list(categories)):
        levels = np.atleast_1d(categories[name])
        if table[name].dtype.kind in "iu" and table[name].max() < len(levels):
            table[name] = pd.Categorical.from_codes(table[name], levels)
    return table.set_index(index) if index in table else table.reindex(range(len(table) or length))


def as_text(value: Any) -> Any:
    """R marks its text as ASCII, which h5py leaves as bytes."""
    return value.decode() if isinstance(value, bytes) else value


def read_h5mu(file: h5py.File, options: CountsOptions, source: Source) -> Stored:
    names = list(file["mod"])
    matching = [name for name in names if name.lower() in MODALITY_NAMES[options.modality]]
    if len(matching) != 1:
        raise InputError(
            f"{source} needs one modality named {options.modality}, but has: {', '.join(names)}. "
            "Change `modality`, or save the one that you want as .h5ad."
        )
    source.note(f'Of the modalities {listed(names)}, "{matching[0]}" is read.')
    matrix, cells, features = read_h5ad(file["mod"][matching[0]], options, source)
    shared = read_frame(file, "obs")
    if len(shared) and shared.index.is_unique:
        cells = cells.join(shared[[name for name in shared if name not in cells and ":" not in name]])
    return Stored(matrix, cells, features)
