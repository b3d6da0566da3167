"""Read counts in any format into one form.

That form is an AnnData of cells × features with unique names. X is CSR, float32, with sorted indices and no stored
zeros. It holds counts, or the natural log1p of normalised counts if `uns["rarecells"]["normalised"]` is true.
`uns["rarecells"]["choices"]` says in words what was decided in reading it. Where a `scratch` folder is given, a large
matrix is kept there in place of X, and `matrix_of` gives either.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from rarecells.errors import InputError
from rarecells.io.faults import reading
from rarecells.io.matrices.disk.attached import attach, matrix_of
from rarecells.io.matrices.features import identified, note_dates, numbering_columns, of_modality
from rarecells.io.matrices.formats.folders import find_counts, pipeline_samples
from rarecells.io.matrices.formats.h5ad import from_anndata, open_h5ad, read_h5ad, read_h5mu
from rarecells.io.matrices.formats.loom import read_loom
from rarecells.io.matrices.formats.refusals import refuse_seurat, refuse_unreadable
from rarecells.io.matrices.formats.tenx import join_genomes, matrix_groups, read_tenx
from rarecells.io.matrices.samples import join_samples
from rarecells.io.matrices.source import Source, listed
from rarecells.io.matrices.sparse import keep_columns, spill
from rarecells.io.matrices.stored import Stored
from rarecells.io.matrices.tags import LARGEST_PANEL, antibody_panel
from rarecells.io.matrices.values import counts_or_log
from rarecells.io.text.delimited import is_table
from rarecells.kernels.cells.rows import Rows, fits
from rarecells.options.counts import CountsOptions
from rarecells.options.sheets import SampleRow

logger = logging.getLogger(__name__)


def read_counts(path: Path | str, options: CountsOptions, scratch: Path | None = None) -> AnnData:
    """Read a file or a folder. docs/inputs.md lists the formats."""
    path = Path(path)
    logger.debug("Reading %s", path)
    source = Source(path, scratch=scratch)
    with reading(path, "counts"):
        if path.is_dir() and len(folders := pipeline_samples(path)) > 1:
            return read_run(folders, options, source)
        stored = read_stored(path, options, source)
    return checked(stored, options, source)


def as_counts(adata: AnnData, options: CountsOptions, source: str = "adata") -> AnnData:
    """The same form, from an AnnData in memory. `adata` is not changed, though the result may share its matrix."""
    if not isinstance(adata, AnnData):
        maker = "anndata.read_h5ad" if isinstance(adata, str | Path) else "anndata.AnnData"
        raise InputError(f"{source} is a {type(adata).__name__}, not an AnnData. Pass {maker}({source}).")
    origin = Source(source)
    return checked(from_anndata(adata, options, origin), options, origin)


def read_sample_counts(rows: list[SampleRow], options: CountsOptions, scratch: Path | None = None) -> AnnData:
    """The samples of a sheet together. Cells are named SAMPLE_CELL, and `obs` gains the sheet's columns."""
    samples = list(read_each(rows, options, scratch))
    by_state = {sample.uns["rarecells"]["normalised"]: row.path for sample, row in zip(samples, rows, strict=True)}
    if len(by_state) > 1:
        raise InputError(f"{by_state[True]} is normalised, but {by_state[False]} holds counts. Give counts for all.")
    source = Source("the samples", choices_by_sample(samples, rows), scratch)
    return to_anndata(join_samples(samples, rows, options.modality, source), source, normalised=True in by_state)


def read_each(rows: list[SampleRow], options: CountsOptions, scratch: Path | None) -> Iterator[AnnData]:
    """Once the samples are together too large to hold, each goes to `scratch`."""
    n_entries = 0
    for row in rows:
        sample = read_counts(row.path, options, scratch)
        n_entries += (matrix := matrix_of(sample)).nnz
        if scratch and not fits(n_entries) and not isinstance(matrix, Rows):
            attach(sample, spill([matrix], sample.n_vars, scratch))
        yield sample


def choices_by_sample(samples: list[AnnData], rows: list[SampleRow]) -> list[str]:
    """Each choice once, after the samples that it was made for."""
    made_for: dict[str, list[str]] = {}
    for sample, row in zip(samples, rows, strict=True):
        for choice in sample.uns["rarecells"]["choices"]:
            made_for.setdefault(choice, []).append(row.sample)
    return [
        f"{'All samples' if len(names) == len(rows) else listed(names)}: {text}" for text, names in made_for.items()
    ]


def read_run(folders: list[Path], options: CountsOptions, source: Source) -> AnnData:
    """The samples of one run of a pipeline. They share its barcodes, so the cells keep their own names."""
    counts = read_sample_counts(
        [SampleRow.model_construct(sample=each.name, path=each) for each in folders], options, source.scratch
    )
    source.note(f"The run's samples are read together, and not its pool: {listed(each.name for each in folders)}.")
    names = pd.Index([name[len(sample) + 1 :] for name, sample in counts.obs["sample"].items()])
    if names.is_unique:
        counts.obs_names = names
    counts.uns["rarecells"]["choices"][:0] = source.choices
    return counts


def describe_counts(path: Path) -> tuple[pd.DataFrame, int, str]:
    """The cells, the number of features and the likely modality. AnnData gives them without its matrix."""
    source = Source(path)
    with reading(path, "counts"):
        if path.suffix.lower() == ".h5ad" and h5py.is_hdf5(path):
            with open_hdf5(path) as file:
                _, cells, features = open_h5ad(file, None, source)
        else:
            _, cells, features = read_stored(path, CountsOptions(), source)
    features = features.set_axis(features.index.astype(str))
    try:
        is_kept = of_modality(features, modality := "rna", source)
    except InputError:
        is_kept = of_modality(features, modality := "atac", source)
    return cells, int(is_kept.sum()), modality


def read_stored(path: Path, options: CountsOptions, source: Source) -> Stored:
    """One sample, from a file or a folder."""
    if not path.is_dir():
        return read_file(path, options, source)
    if (path / "obs").is_dir():
        raise InputError(f"{path} is a Zarr store. Convert it: anndata.read_zarr(FOLDER).write_h5ad(FILE)")
    files = find_counts((pipeline_samples(path) or [path])[0])
    source.note(f"The counts are those of {listed(file.relative_to(path) for file in files)}.")
    genomes = {file.parent.name: read_file(file, options, replace(source, name=file)) for file in files}
    return join_genomes(genomes, source)


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    # HDF5 raises these too when its own structures are damaged.
    with reading(path, "HDF5", also=(RuntimeError, TypeError)), h5py.File(path, locking=False) as file:
        yield file


def read_file(path: Path, options: CountsOptions, source: Source) -> Stored:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            return read_hdf5(file, options, source)
    refuse_unreadable(path)
    if is_table(path):
        from rarecells.io.matrices.formats.table import read_count_table

        return read_count_table(path, options.cells_in, source)
    from rarecells.io.matrices.formats.market import read_market

    return read_market(path)


def read_hdf5(file: h5py.File, options: CountsOptions, source: Source) -> Stored:
    if "mod" in file:
        return read_h5mu(file, options, source)
    if "obs" in file:
        return read_h5ad(file, options, source)
    if matrix_groups(file):
        return read_tenx(file, source)
    if "row_attrs" in file:
        return read_loom(file, options.layer, source)
    refuse_seurat(Path(file.filename))
    raise InputError(
        f"{source} is HDF5, but not a count matrix of Cell Ranger, CellBender, AnnData, MuData or loom. "
        f"It holds: {', '.join(list(file)[:10])}. Give the matrix, such as filtered_feature_bc_matrix.h5."
    )


def checked(stored: Stored, options: CountsOptions, source: Source) -> AnnData:
    matrix, cells, features = stored
    if 0 in matrix.shape:
        raise InputError(f"{source} holds {len(cells)} cells and {len(features)} features. Give a matrix with both.")
    features = features.set_axis(features.index.astype(str))
    keep = of_modality(features, options.modality, source)
    matrix, features = keep_columns(matrix, keep), features[keep]
    if (is_antibody := antibody_panel(matrix, features.index)).any():
        names = listed(features.index[is_antibody], most=LARGEST_PANEL)
        source.note(f"Going by their names, place and counts, these are antibodies, and are left out: {names}.")
        matrix, features = keep_columns(matrix, ~is_antibody), features[~is_antibody]
    matrix, normalised = counts_or_log(matrix, options.values, source)
    logger.info("%s: %d cells × %d features.", source, *matrix.shape)
    is_numbered = bool(numbering_columns(features))
    features = identified(features, source)
    note_dates(features, source)
    counts = to_anndata(Stored(matrix, cells, features), source, normalised=normalised)
    counts.uns["rarecells"]["numbered"] = is_numbered
    return counts


def to_anndata(stored: Stored, source: Source, *, normalised: bool) -> AnnData:
    cells = with_unique_names(in_native_order(stored.cells), "cell", source)
    features = with_unique_names(in_native_order(stored.features), "feature", source)
    record = {"normalised": normalised, "choices": source.choices}
    return attach(AnnData(None, cells, features, uns={"rarecells": record}), stored.matrix)


def in_native_order(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 may hold big-endian numbers, which pandas can keep but neither group nor store."""
    swapped = {name: kind for name, kind in table.dtypes.items() if isinstance(kind, np.dtype) and not kind.isnative}
    return table.astype({name: kind.newbyteorder() for name, kind in swapped.items()}) if swapped else table


def with_unique_names(table: pd.DataFrame, what: str, source: Source) -> pd.DataFrame:
    names = pd.Index(table.index.astype(str).to_numpy(object))
    if (is_blank := names == "").any():
        source.note(f"{what.capitalize()}s with no name ({is_blank.sum():,}) are named by their place.")
        names = names.where(~is_blank, np.char.add(f"{what}_", np.arange(1, len(names) + 1).astype(str)))
    if not names.is_unique:
        repeats = listed(names[names.duplicated()].unique())
        source.note(f"These {what} names repeat. Each {what} is kept, and the later ones get -1, -2...: {repeats}.")
        names = make_index_unique(names)
    return table.set_axis(names)
