"""Read the HDF5 files of Cell Ranger and CellBender."""

import h5py
import pandas as pd
from scipy.sparse import hstack

from rarecells.errors import InputError
from rarecells.io.matrices.features import feature_table
from rarecells.io.matrices.formats.hdf5 import read_compressed, read_names
from rarecells.io.matrices.source import Source, listed
from rarecells.io.matrices.stored import Stored
from rarecells.kernels.cells.rows import in_memory


def matrix_groups(file: h5py.File) -> list[h5py.Group]:
    """One group since Cell Ranger 3; before, one for each genome."""
    return [group for group in file.values() if isinstance(group, h5py.Group) and {"barcodes", "indptr"} <= set(group)]


def read_group(group: h5py.Group, source: Source) -> Stored:
    n_features, n_cells = group["shape"][:2]
    matrix = read_compressed(group, (n_cells, n_features), source)
    paths = (
        ("features/id", "features/name", "features/feature_type") if "features" in group else ("genes", "gene_names")
    )
    features = feature_table(*(read_names(group[path], n_features) for path in paths if path in group))
    return Stored(matrix, pd.DataFrame(index=read_names(group["barcodes"], n_cells)), features)


def read_tenx(file: h5py.File, source: Source) -> Stored:
    return join_genomes({group.name[1:]: read_group(group, source) for group in matrix_groups(file)}, source)


def join_genomes(genomes: dict[str, Stored], source: Source) -> Stored:
    """The genomes side by side. A barcode that one of them does not list has no counts in it."""
    first, *others = parts = list(genomes.values())
    if not others:
        return first
    if not all(part.cells.index.is_unique for part in parts):
        raise InputError(f"{source} repeats barcodes, so its genomes cannot be matched. Export it again.")
    source.note(f"The genes of all genomes are read: {listed(genomes)}.")
    barcodes = first.cells.index.append([part.cells.index for part in others]).unique()
    matrices = []
    for part in parts:
        matrix = in_memory(part.matrix)
        matrix.resize(len(part.cells) + 1, len(part.features))
        matrices.append(matrix[part.cells.index.get_indexer(barcodes)])
    features = pd.concat([part.features.assign(genome=name) for name, part in genomes.items()])
    return Stored(hstack(matrices, format="csr"), pd.DataFrame(index=barcodes), features)
