"""A CIARA result as a new AnnData, and as columns of the user's own."""

import logging
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from rarecells import __version__
from rarecells.arrays import Indices
from rarecells.ciara.results.data import ResultData
from rarecells.ciara.results.umap import Umap
from rarecells.errors import InputError
from rarecells.interface import annotation
from rarecells.interface.annotation import FEWEST_COMPARED, LEAST_AGREEMENT, as_names, in_rows, places_among
from rarecells.io.counts import with_unique_names
from rarecells.io.matrices.source import Source, listed
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import with_plain_text
from rarecells.kernels.cells.graph.neighbours import neighbourhood_matrix
from rarecells.kernels.cells.graph.umap import connectivities, edge_matrix
from rarecells.kernels.cells.rows import blocks_of, index_type

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
GENES_COMPARED = 30


def cell_fields(result: ResultData) -> pd.DataFrame:
    cells = result.cells
    labels = {"cluster": cells["cluster"], "population": cells["population"]}
    labels["group"] = cells["population"].fillna(cells["cluster"])
    fields = {name: pd.Categorical(column.to_numpy(object, na_value=None)) for name, column in labels.items()}
    return pd.DataFrame(fields | {"n_localized": cells["n_localized"].to_numpy()}, result.expression.cells.index)


def gene_fields(result: ResultData) -> pd.DataFrame:
    names, tested = result.expression.genes.index, result.genes.set_index("gene")
    return in_rows(tested[["score", "q_value", "localized"]], tested.index.get_indexer(names)).set_axis(names)


def to_anndata(result: ResultData, umap: Umap) -> AnnData:
    adata = without_values(result, umap)
    adata.X = csr_matrix(result.expression.log_normalised())
    return adata


def write_h5ad(result: ResultData, umap: Umap, path: Path) -> None:
    """`to_anndata` as a file, with X written a block at a time."""
    without_values(result, umap).write_h5ad(path)
    values = result.expression.log_values()
    with h5py.File(path, "a", locking=False) as file:
        file.pop("X", None)
        group, kind = file.create_group("X"), index_type(values.nnz)
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": values.shape})
        group["indptr"] = values.indptr.astype(kind)
        data, indices = (
            group.create_dataset(name, values.nnz, own) for name, own in (("data", "f4"), ("indices", kind))
        )
        start = 0
        for block in blocks_of(values):
            stored, start = slice(start, start + block.nnz), start + block.nnz
            data[stored], indices[stored] = block.data, block.indices


def without_values(result: ResultData, umap: Umap) -> AnnData:
    expression = result.expression
    is_variable = np.isin(np.arange(len(expression.genes)), result.embedding.variable_genes)
    record = {name: with_plain_text(result.tables[name]) for name in ("populations", "markers")}
    record["choices"] = with_plain_text(pd.DataFrame({"choice": result.choices}, dtype=object))
    graph = {"n_neighbors": umap.others.shape[1] + 1, "method": "umap", "metric": result.options.metric}
    return AnnData(
        obs=expression.cells.assign(**cell_fields(result).add_prefix("ciara_")),
        var=expression.genes.assign(highly_variable=is_variable, **gene_fields(result).add_prefix("ciara_")),
        obsm={"X_pca": result.embedding.components, "X_umap": umap.places},
        obsp={
            "connectivities": csr_matrix(connectivities(umap.others, umap.distances)),
            "distances": csr_matrix(edge_matrix(umap.others, umap.distances)),
            "ciara_neighbourhoods": csr_matrix(neighbourhood_matrix(result.neighbours)),
        },
        uns={
            "log1p": {"base": None},
            "neighbors": {"connectivities_key": "connectivities", "distances_key": "distances", "params": graph},
            "ciara": {"format_version": FORMAT_VERSION, "version": __version__, **record},
        },
    )


def made_unique(names: pd.Index, what: str) -> pd.Index:
    """As they are in reading counts."""
    return as_names(with_unique_names(pd.DataFrame(index=names), what, Source("adata")).index)


def is_unclear(names: pd.Index, given: pd.Index) -> np.ndarray:
    """Whether each name is blank or repeats, here or in the input, and so tells a row only in the input's order."""
    return names.isin(given) & (names.isin(["", *given[given.duplicated()]]) | names.duplicated(keep=False))


def names_of_cells(whole: ResultData, adata: AnnData, given: pd.Index) -> pd.Index:
    """The name that the result has for each row of `adata`. given: the input's."""
    names, known = as_names(adata.obs_names), made_unique(given, "cell")
    if names.equals(given):
        return known
    if names.equals(known) or names.equals(as_names(whole.expression.cells.index)):
        return names
    if len(unclear := names[is_unclear(names, given)].unique()):
        raise InputError(
            f'Cell names such as "{unclear[0]}" repeat or are blank, and adata is no longer in the order that was '
            "analysed. Annotate it before you subset or reorder it, or give each cell its own name before `run`."
        )
    if (is_renamed := not names.isin(known).any()) and len(names) != len(known):
        raise InputError(
            f"adata has no cell of this result: its names are like {listed(names[:2])}, and the result's like "
            f"{listed(known[:2])}. Give the object that was analysed, or a part of it."
        )
    return known if is_renamed else names


def places_of_genes(result: ResultData, adata: AnnData, given: pd.Index) -> Indices:
    """Each column of `adata` among the result's genes, or −1. given: the input's names."""
    names, genes = as_names(adata.var_names), as_names(result.expression.genes.index)
    if names.equals(given) and made_unique(given, "feature").equals(genes):
        return np.arange(len(genes))
    if (unclear := is_unclear(names, given) & (not names.equals(genes))).any():
        logger.warning(
            "These feature names repeat or are blank, and get no values: %s.", listed(names[unclear].unique())
        )
    return np.where(unclear, -1, places_among(genes, names))


def gene_values(expression: Expression, genes: Indices, cells: Indices) -> list[pd.DataFrame]:
    """As counts, and normalised: the user's object may hold either."""
    counts = pd.DataFrame(expression.counts[cells][:, genes].toarray(), columns=expression.genes.index[genes])
    return [counts, counts.mul(expression.scale[cells], axis=0)]


def has_own_names(whole: ResultData, adata: AnnData) -> bool:
    """Whether names alone will do, as for another modality: most of the smaller side match, and are no mere numbers."""
    names = as_names(adata.obs_names)
    n_shared = names.isin(whole.cells["cell"]).sum()
    are_numbers = len(names) >= FEWEST_COMPARED and names.str.isdecimal().all()
    return bool(2 * n_shared > min(len(names), len(whole.cells)) and not are_numbers)


def check_values(whole: ResultData, adata: AnnData, names: pd.Index, genes: Indices) -> None:
    """genes: those of the result that `adata` has. The most telling are detected in half the cells."""
    expression, genes = whole.expression, genes[genes >= 0]
    shares = expression.n_detected[genes] / len(whole.cells)
    genes = genes[np.argsort(np.abs(shares - 0.5), kind="stable")[:GENES_COMPARED]]
    places, features = places_among(expression.cells.index, names), expression.genes.index[genes]
    read = partial(gene_values, expression, genes)
    agreement = annotation.agreement(adata, places, read, dict(zip(features, features, strict=True)))
    if not (agreement >= LEAST_AGREEMENT or (np.isnan(agreement) and has_own_names(whole, adata))):
        raise InputError(
            "adata does not hold the cells of this result: its values or its names differ. Give the object that was "
            'analysed, or a part of it. To go by name alone, join `result.cells.set_index("cell")` to its `obs`.'
        )


def annotate(result: ResultData, adata: AnnData) -> None:
    annotation.require_anndata(adata)
    whole, removed = result.whole or result, result.tables["removed_cells"]
    given_cells, given_genes = whole.input_names or (whole.expression.cells.index, whole.expression.genes.index)
    names = names_of_cells(whole, adata, as_names(given_cells))
    genes = places_of_genes(result, adata, as_names(given_genes))
    check_values(whole, adata, names, genes)
    outcomes = pd.concat([pd.Series("passed", whole.cells["cell"]), removed.set_index("cell")["reason"]])
    outcomes = pd.Categorical(outcomes.reindex(names).to_numpy(object, na_value=None))
    annotation.count_unknown(outcomes.isna(), "cells")
    obs = in_rows(cell_fields(result), places_among(result.expression.cells.index, names))
    annotation.add_columns(adata, "obs", obs if result.name else obs.assign(qc=outcomes), "ciara", result.name)
    annotation.add_columns(adata, "var", in_rows(gene_fields(result), genes), "ciara", result.name)
