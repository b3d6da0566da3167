"""Each public RNA set, from its source files to counts with the authors' labels in `obs["truth"]`."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from harness.public.r_files import parse_r, read_r, slot, to_python

Files = dict[str, Path]
"""By file name."""
PAUL_LINEAGES = "Ery Ery Ery Ery Ery Ery MEP Mk GMP GMP DC Baso Baso Mo Mo Neu Neu Eos Lymph"
"""Of clusters 1 to 19."""


def counts_of(values: Any, cells: Any, genes: Any, **obs: Any) -> AnnData:
    """values: (cells, genes). Genes that no cell has are left out."""
    matrix = csr_matrix(values)
    matrix = matrix.astype(np.float32 if (matrix.data % 1).any() else np.int32)
    table = pd.DataFrame({key: np.asarray(each, str) for key, each in obs.items()}, np.asarray(cells, str))
    is_seen = matrix.getnnz(axis=0) > 0
    return AnnData(matrix[:, is_seen], table, pd.DataFrame(index=np.asarray(genes, str)[is_seen]))


def from_sparse(matrix: Any) -> tuple[csr_matrix, Any, Any]:
    """R's dgCMatrix of (genes, cells), as values, cells and genes."""
    return csr_matrix((matrix.x, matrix.i, matrix.p), shape=matrix.Dim[::-1]), *matrix.Dimnames[::-1]


def numbered(prefix: str, numbers: Any) -> list[str]:
    return [f"{prefix}{number}" for number in numbers]


def gastrula(files: Files) -> AnnData:
    """Only some genes were published. Their normalised values give each library's size, and OTHERGENES is its rest."""
    raw = read_r(files["raw_counts_human_data.Rda"]).T
    normalised = read_r(files["norm_human_data_ciara.Rda"]).T
    genes = normalised.columns.intersection(raw.columns)
    totals = 1e4 * raw[genes].sum(axis=1) / np.expm1(normalised[genes]).sum(axis=1)
    raw["OTHERGENES"] = totals - raw.sum(axis=1)
    truth = read_r(files["annot_umap.rds"]).set_index("cell_name")["sub_cluster"][raw.index].astype(str)
    in_paper = pd.Series(read_r(files["final_cluster_human_version_sub.Rda"]), raw.index)
    new_types = in_paper.map({"Endoderm_2": "YSE1", "Hemogenic Endothelial Progenitors_4": "MEP1"})
    return counts_of(raw.to_numpy(), raw.index, raw.columns, truth=new_types.fillna(truth))


def jurkat_1kgenes(files: Files) -> AnnData:
    """The source has log2(1 + scaled counts), and a cell's least value stands for one count."""
    scaled = np.exp2(np.loadtxt(files["preprocessedData_jurkat_two_species_1580.txt.gz"])) - 1
    counts = np.rint(scaled / scaled.min(axis=1, keepdims=True, where=scaled > 0, initial=np.inf))
    labels, genes = (np.loadtxt(files[f"{part}_jurkat_two_species_1580.txt"], int) for part in ("labels", "genesSel"))
    # The genes are given as rows of 10x's list for hg19, which pbmc3k has too.
    symbols = read_r(files["pbmc3k.rda"]).Dimnames[0][genes - 1]
    truth = np.where(labels == 1, "293T", "Jurkat")
    return counts_of(counts, numbered("cell", range(len(counts))), symbols, truth=truth)


def baron_mouse1(files: Files) -> AnnData:
    counts, labels = read_r(files["baron_mouse_1.rda"]).T, read_r(files["baron_mouse_1_ground_truth.rda"])
    truth = labels.set_index("cells")["clust_assign"][counts.index]
    return counts_of(counts.to_numpy(np.int32), counts.index, counts.columns, truth=truth)


def pbmc3k(files: Files) -> AnnData:
    """The cells that Seurat's tutorial labels."""
    values, cells, genes = from_sparse(read_r(files["pbmc3k.rda"]))
    truth = read_r(files["pbmc_meta.rda"])["classified"].add_suffix("-1")
    return counts_of(values[pd.Index(cells).get_indexer(truth.index)], truth.index, genes, truth=truth)


def kang_ifnb(files: Files) -> AnnData:
    stored = read_r(files["ifnb_2800.rda"])
    counts = stored["expr"].to_pandas().T
    cells = stored["meta"].loc[counts.index]
    batch = cells["sample"].str.lower()
    return counts_of(counts.to_numpy(), counts.index, counts.columns, truth=cells["cell_type"], batch=batch)


def paul15(files: Files) -> AnnData:
    """A SingleCellExperiment. It holds R code too, so only two of its parts are converted."""
    stored = slot(parse_r(files["se.rda"]), "se")
    [counts] = to_python(slot(stored, "assays", ".xData", ".->data", "listData")).values()
    columns, lineages = to_python(slot(stored, "colData", "listData")), PAUL_LINEAGES.split()
    truth = [f"{number}{lineages[number - 1]}" for number in np.asarray(columns["cluster"], int)]
    return counts_of(*from_sparse(counts), truth=truth, batch=columns["Seq_batch_ID"])


def mca_bladder(files: Files) -> AnnData:
    with h5py.File(files["mouse_bladder_cell_select_2100.h5"]) as file:
        counts, truth = file["X"][:], [f"type{number:02.0f}" for number in file["Y"][:]]
    return counts_of(
        counts, numbered("cell", range(len(counts))), numbered("gene", range(counts.shape[1])), truth=truth
    )


def grun_intestine(files: Files) -> AnnData:
    return counts_of(*from_sparse(read_r(files["intestinalData.RData"])))
