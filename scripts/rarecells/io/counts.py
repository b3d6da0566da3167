"""Read counts in any format into one form.

That form is an AnnData of cells × features with unique names. X is CSR, float32, with sorted indices and no stored
zeros. It holds counts, or the natural log1p of normalised counts if `uns["rarecells"]["normalised"]` is true.
"""

import logging
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from rarecells.errors import InputError
from rarecells.io.delimited import is_table
from rarecells.io.faults import reading
from rarecells.io.matrices.features import of_modality, with_symbols
from rarecells.io.matrices.h5ad import from_anndata, read_h5ad, read_h5mu
from rarecells.io.matrices.loom import read_loom
from rarecells.io.matrices.refusals import refuse_seurat, refuse_unreadable
from rarecells.io.matrices.samples import join_samples
from rarecells.io.matrices.stored import Stored
from rarecells.io.matrices.tenx import join_genomes, matrix_groups, read_tenx
from rarecells.io.matrices.values import counts_or_log
from rarecells.options.counts import CountsOptions
from rarecells.options.sheets import SampleRow

logger = logging.getLogger(__name__)


def read_counts(path: Path | str, options: CountsOptions) -> AnnData:
    """Read a file or a folder. docs/inputs.md lists the formats."""
    path = Path(path)
    with reading(path, "counts"):
        stored = read_folder(path, options) if path.is_dir() else read_file(path, options)
    return checked(stored, options, path)


def as_counts(adata: AnnData, options: CountsOptions, source: str = "adata") -> AnnData:
    """The same form, from an AnnData in memory. `adata` is not changed, though the result may share its matrix."""
    if not isinstance(adata, AnnData):
        raise InputError(f"{source} is a {type(adata).__name__}, not an AnnData. Pass anndata.AnnData({source}).")
    return checked(from_anndata(adata, options, source), options, source)


def read_sample_counts(rows: list[SampleRow], options: CountsOptions) -> AnnData:
    """The samples of a sheet together. Cells are named SAMPLE_CELL, and `obs` gains the sheet's columns."""
    samples = [read_counts(row.path, options) for row in rows]
    by_state = {sample.uns["rarecells"]["normalised"]: row.path for sample, row in zip(samples, rows, strict=True)}
    if len(by_state) > 1:
        raise InputError(f"{by_state[True]} is normalised, but {by_state[False]} holds counts. Give counts for all.")
    return to_anndata(join_samples(samples, rows, options.modality), "the samples", normalised=True in by_state)


def read_folder(folder: Path, options: CountsOptions) -> Stored:
    from rarecells.io.matrices.folders import find_counts

    if (folder / "obs").is_dir():
        raise InputError(f"{folder} is a Zarr store. Convert it: anndata.read_zarr(FOLDER).write_h5ad(FILE)")
    return join_genomes({path.parent.name: read_file(path, options) for path in find_counts(folder)}, folder)


def read_file(path: Path, options: CountsOptions) -> Stored:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if h5py.is_hdf5(path):
        # HDF5 raises these too when its own structures are damaged.
        with reading(path, "HDF5", also=(RuntimeError, TypeError)), h5py.File(path, locking=False) as file:
            return read_hdf5(file, options, path)
    refuse_unreadable(path)
    if is_table(path):
        from rarecells.io.matrices.table import read_count_table

        return read_count_table(path, options.cells_in)
    from rarecells.io.matrices.market import read_market

    return read_market(path)


def read_hdf5(file: h5py.File, options: CountsOptions, path: Path) -> Stored:
    if "mod" in file:
        return read_h5mu(file, options, path)
    if "obs" in file:
        return read_h5ad(file, options, path)
    if matrix_groups(file):
        return read_tenx(file, path)
    if "row_attrs" in file:
        return read_loom(file, options.layer, path)
    refuse_seurat(path)
    raise InputError(
        f"{path} is HDF5, but not a count matrix of Cell Ranger, CellBender, AnnData, MuData or loom. "
        f"It holds: {', '.join(list(file)[:10])}. Give the matrix, such as filtered_feature_bc_matrix.h5."
    )


def checked(stored: Stored, options: CountsOptions, source: object) -> AnnData:
    matrix, cells, features = stored
    if 0 in matrix.shape:
        raise InputError(f"{source} holds {len(cells)} cells and {len(features)} features. Give a matrix with both.")
    features = features.set_axis(features.index.astype(str))
    keep = of_modality(features, options.modality, source)
    if not keep.all():
        matrix, features = matrix[:, np.flatnonzero(keep)], features[keep]
    matrix, normalised = counts_or_log(matrix, options.values, source)
    logger.info("%s: %d cells × %d features.", source, *matrix.shape)
    return to_anndata(Stored(matrix, cells, with_symbols(features)), source, normalised=normalised)


def to_anndata(stored: Stored, source: object, *, normalised: bool) -> AnnData:
    cells = with_unique_names(in_native_order(stored.cells), "cell", source)
    features = with_unique_names(in_native_order(stored.features), "feature", source)
    return AnnData(stored.matrix, cells, features, uns={"rarecells": {"normalised": normalised}})


def in_native_order(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 may hold big-endian numbers, which pandas can keep but neither group nor store."""
    swapped = {name: kind for name, kind in table.dtypes.items() if isinstance(kind, np.dtype) and not kind.isnative}
    return table.astype({name: kind.newbyteorder() for name, kind in swapped.items()}) if swapped else table


def with_unique_names(table: pd.DataFrame, what: str, source: object) -> pd.DataFrame:
    names = pd.Index(table.index.astype(str).to_numpy(object))
    if (is_blank := names == "").any():
        logger.info("%s: %d %ss have no name, and are named by their place.", source, is_blank.sum(), what)
        names = names.where(~is_blank, np.char.add(f"{what}_", np.arange(1, len(names) + 1).astype(str)))
    if not names.is_unique:
        repeats = names[names.duplicated()]
        logger.info("%s: %d %s names repeat, such as %s, and get -1, -2...", source, len(repeats), what, repeats[0])
        names = make_index_unique(names)
    return table.set_axis(names)
