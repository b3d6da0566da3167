"""Join the samples of a sheet into one matrix."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from rarecells.errors import InputError
from rarecells.io.matrices.disk.attached import matrix_of
from rarecells.io.matrices.features import PLACEHOLDER, are_positions, mostly
from rarecells.io.matrices.identity import identities, match_features
from rarecells.io.matrices.source import Source, listed
from rarecells.io.matrices.sparse import gather, n_detecting
from rarecells.io.matrices.stored import Stored
from rarecells.io.sheets.cell_columns import labelled_cells
from rarecells.kernels.cells.rows import Matrix, Places, as_csr, changed
from rarecells.options.sheets import SampleRow

MIN_SHARED = {"rna": 0.25, "atac": 0.5}
COMMON_GENE = 0.1
"""A gene in more than this share of all cells is too common to be missing from a sample for want of counts."""


def join_samples(samples: list[AnnData], rows: list[SampleRow], modality: str, source: Source) -> Stored:
    """It empties `samples`, so that the counts are never held twice."""
    cells = pd.concat([labelled_cells(sample.obs, row) for sample, row in zip(samples, rows, strict=True)])
    places = feature_places([sample.var for sample in samples], rows, modality, source)
    features = pd.concat([sample.var for sample in samples]).iloc[
        np.unique(np.concatenate(places), return_index=True)[1]
    ]
    flags = {name for sample in samples for name, column in sample.var.items() if column.dtype.kind == "b"}
    features = features.assign(**{name: features[name].eq(True).fillna(False).astype(bool) for name in flags})
    matrices = list(map(matrix_of, samples))
    is_numbered = [sample.uns.get("rarecells", {}).get("numbered", False) for sample in samples]
    samples.clear()
    keep = comparable_features(matrices, places, is_numbered, features.index, source)
    moved = (moved_columns(matrices.pop(0), own, keep) for own in places)
    matrix = gather(moved, int(keep.sum()), source.scratch)
    return Stored(matrix, one_type_per_column(cells), one_type_per_column(features[keep]))


def one_type_per_column(table: pd.DataFrame) -> pd.DataFrame:
    """A column that is text in one sample, and numbers or absent in another, becomes categories."""
    mixed = [name for name, column in table.items() if column.dtype == object]
    return table.assign(**{name: table[name].map(str, na_action="ignore").astype("category") for name in mixed})


def feature_places(
    tables: list[pd.DataFrame], rows: list[SampleRow], modality: str, source: Source
) -> list[np.ndarray]:
    """Each sample's features among those of all samples, which are numbered as they first appear."""
    known, *others = samples = [identities(table) for table in tables]
    for row, own in zip(rows, samples, strict=True):
        names = pd.Index(own["name"])
        if others and (mostly(names, PLACEHOLDER) or (names.str.isdecimal().all() and are_positions(names))):
            raise InputError(
                f"{row.path} only numbers its features ({listed(names[:3])}...), so they cannot be matched with "
                "those of the other samples. Save it with the names or ids of its genes."
            )
    places = [np.arange(len(known))]
    ways: dict[str, list[str]] = {}
    renamed: dict[str, str] = {}
    for row, own in zip(rows[1:], others, strict=True):
        found, by_id, ids_contradict = match_features(own, known)
        is_new = found < 0
        if (n_shared := (~is_new).sum()) < MIN_SHARED[modality] * min(len(own), len(samples[0])):
            raise InputError(
                f"{row.path} and {rows[0].path} share only {n_shared:,} features (such as {own['name'][is_new].iloc[0]}"
                ", which is in one alone). Count all samples against one reference or set of peaks, with one kind of "
                "name."
            )
        if ids_contradict:
            own = own.assign(id=own["name"])
        way = (
            "id, and else by name" if by_id else "name" + ", as the same id stands for different genes" * ids_contradict
        )
        ways.setdefault(way, []).append(row.sample)
        found[is_new] = len(known) + np.arange(is_new.sum())
        known = pd.concat([known, own[is_new]], ignore_index=True)
        # A gene that had an id or a name alone gains the other, for the samples to come.
        has_both, had_both = (own["id"] != own["name"]).to_numpy(), (known["id"] != known["name"]).to_numpy()[found]
        known.iloc[found[has_both & ~had_both]] = own[has_both & ~had_both].to_numpy()
        pairs = zip(own["name"][has_both], known["name"].to_numpy()[found[has_both]], strict=True)
        renamed |= {name: first for name, first in pairs if name != first}
        places.append(found)
    for way, names_of_samples in ways.items():
        source.note(f"The features of {listed(names_of_samples)} are matched with those of {rows[0].sample} by {way}.")
    if renamed:
        changes = (f"{name} as {first}" for name, first in renamed.items())
        source.note(f"Genes whose name differs between samples go by the first: {listed(changes)}.")
    return places


def comparable_features(
    matrices: list[Matrix], places: list[np.ndarray], is_numbered: list[bool], names: pd.Index, source: Source
) -> np.ndarray:
    """All but the common features that a sample does not list.

    Filters drop the genes that a sample hardly detects, and these include the markers of another sample's rare cells,
    so they count as zero. A common gene is missing for another reason, and zeros would set the sample apart.
    But a sample that numbers its own genes, and detects each, has listed what it saw: it has none of the others.
    """
    is_partial = np.bincount(np.concatenate(places)) < len(places)
    if not is_partial.any():
        return ~is_partial
    n_cells = np.zeros(len(names), np.int64)
    is_unknown = np.zeros(len(names), bool)
    for matrix, own, numbers_its_genes in zip(matrices, places, is_numbered, strict=True):
        n_own = n_detecting(matrix)
        n_cells[own] += n_own
        if not (numbers_its_genes and np.all(n_own)):
            is_unknown |= np.bincount(own, minlength=len(names)) == 0
    drop = is_unknown & (n_cells > COMMON_GENE * sum(matrix.shape[0] for matrix in matrices))
    for chosen, fate in (
        (is_partial & ~drop, "count as zero where they are missing"),
        (drop, "are common, and are left out, since zeros would set a sample apart"),
    ):
        if chosen.any():
            source.note(
                f"Of the features that not every sample lists, {chosen.sum():,} {fate}: {listed(names[chosen])}."
            )
    return ~drop


def moved_columns(matrix: Matrix, places: np.ndarray, keep: np.ndarray) -> Matrix:
    if keep.all() and np.array_equal(places, np.arange(len(keep))):
        return matrix
    kept = np.flatnonzero(keep[places])
    columns, n_columns = (np.cumsum(keep) - 1)[places[kept]], int(keep.sum())

    def move(_: Places, block: csr_array) -> csr_array:
        block = block[:, kept]
        moved = as_csr(block.data, columns[block.indices], block.indptr, n_columns)
        moved.sort_indices()
        return moved

    return changed(matrix, move, n_columns)
