"""Put a labelled set in the form that all methods read, with the labels in a file that none of them is given.

A set's folder holds `truth.parquet`, `analysis.json` (the product's config for it), and counts or samples.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from anndata.io import read_elem, write_elem
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from harness.catalogue import DataSet
from harness.scoring.measures import UNLABELLED
from rarecells.errors import InputError, suggest
from rarecells.io.events import Sample, Status, open_samples
from rarecells.io.faults import reading
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.io.results.output import replacing
from rarecells.io.sheets.samples import read_sheet
from rarecells.options.events import EventOptions
from rarecells.options.sheets import CytometryRow
from rarecells.simulate.counts import write_simulated_counts
from rarecells.simulate.cytometry import COFACTOR, Panel, distinct_levels

COUNTS = "counts.h5ad"
UNAVAILABLE = "unavailable.txt"
"""A public set that could not be downloaded has only this file, which says why."""
N_POPULATIONS = 30
Prepared = tuple[pd.Series, dict[str, Any]]


def labels_in(table: pd.DataFrame, column: str, path: Path) -> pd.Series:
    if column not in table:
        raise InputError(f'{path} has no labels under "{column}" (`label_column`). {suggest(column, table)}')
    return table[column].astype("string").fillna(UNLABELLED)


def simulate_cells(data: DataSet, seed: int, folder: Path) -> Prepared:
    rare_sizes = (max(5, data.size // 10_000), max(12, data.size // 1000), max(30, data.size // 100))
    design = {"n_genes": data.n_features, "n_common": 10, "rare_sizes": rare_sizes, "median_depth": data.depth}
    write_simulated_counts(folder / COUNTS, data.size, seed=seed, **design)
    with h5py.File(folder / COUNTS, "a") as file:
        cells = read_elem(file["obs"])
        write_elem(file, "obs", cells[[]])
    return cells["truth"], {"input": COUNTS}


def copy_cells(source: Path, column: str, folder: Path) -> Prepared:
    with reading(source, "counts"):
        adata = read_h5ad(source)
    truth = labels_in(adata.obs, column, source)
    AnnData(csr_matrix(adata.X), adata.obs.filter(["batch"]), adata.var[[]]).write_h5ad(folder / COUNTS)
    return truth, {"input": COUNTS}


def simulate_events(data: DataSet, seed: int, folder: Path) -> Prepared:
    """Skewed, heavy-tailed populations, from a fifth of the events down to one in 5,000."""
    rng = np.random.default_rng(seed)
    panel = Panel.of(distinct_levels(N_POPULATIONS, data.n_features, rng), rng, skew=1, tail_dof=12)
    shares, markers = np.geomspace(1, 1e-3, N_POPULATIONS), [f"M{n + 1}" for n in range(data.n_features)]
    rows, truth = [], []
    for number in range(data.n_samples):
        size = (data.size + number) // data.n_samples
        values, populations = panel.sample(rng.multinomial(size, shares / shares.sum()), rng, shift=0.12)
        write_fcs(folder / f"s{number}.fcs", COFACTOR * np.sinh(values), markers)
        rows.append({"sample": f"s{number}", "path": f"s{number}.fcs", "condition": ("control", "treated")[number % 2]})
        truth.append(populations.astype(np.int8))
    pd.DataFrame(rows).to_csv(folder / "samples.tsv", sep="\t", index=False)
    labels = pd.Categorical.from_codes(np.concatenate(truth), [f"population{n + 1}" for n in range(N_POPULATIONS)])
    return pd.Series(labels), {"samples": "samples.tsv", "transform": {"cofactor": COFACTOR}}


def open_analysis(analysis: dict[str, Any], source: Path) -> list[Sample]:
    options = {key: value for key, value in analysis.items() if key != "samples"}
    files = {row.sample: row.path for row in read_sheet(Path(analysis["samples"]), CytometryRow)}
    return list(open_samples(files, EventOptions.check(options, source=str(source))))


def link_events(source: Path, column: str) -> Prepared:
    description, analysis = source / "dataset.json", {"samples": str((source / "samples.tsv").resolve())}
    if description.exists():
        with reading(description, "JSON"):
            described = json.loads(description.read_text(encoding="utf-8"))
        analysis |= {key: described[key] for key in EventOptions.model_fields if key in described}
    truth = []
    for sample in open_analysis(analysis, description):
        path = source / f"{sample.name}.labels.csv.gz"
        with reading(path, "labels"):
            table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""], skip_blank_lines=False)
        if len(table) != sample.n_events:
            raise InputError(f"{path} has {len(table)} labels for {sample.n_events} events. Give one for each.")
        truth.append(labels_in(table, column, path))
    return pd.concat(truth, ignore_index=True), analysis


def run_flare(source: Path, seed: int) -> tuple[Any, pd.Series]:
    """The default analysis of a labelled folder, through the Python API, and its true labels."""
    from rarecells import flare

    truth, analysis = link_events(source, "truth")
    return flare.run(**analysis, seed=seed), truth.astype(str)


def is_unavailable(folder: Path) -> bool:
    return (folder / UNAVAILABLE).exists()


def prepare(data: DataSet, label_column: str, seed: int, folder: Path) -> None:
    column = "truth" if data.public else label_column
    with replacing(folder) as draft:
        draft.mkdir()
        if data.source and is_unavailable(data.source):
            shutil.copy(data.source / UNAVAILABLE, draft)
            return
        if data.source is None:
            truth, analysis = (simulate_cells if data.kind == "cells" else simulate_events)(data, seed, draft)
        elif data.kind == "cells":
            source = data.source / f"{data.public}.h5ad" if data.public else data.source
            truth, analysis = copy_cells(source, column, draft)
        else:
            truth, analysis = link_events(data.source, column)
        truth.astype("category").to_frame("truth").to_parquet(draft / "truth.parquet")
        (draft / "analysis.json").write_text(json.dumps(analysis))


def read_truth(folder: Path) -> pd.Series:
    return pd.read_parquet(folder / "truth.parquet")["truth"]


def read_cells(folder: Path) -> tuple[AnnData, pd.Series]:
    if is_unavailable(folder):
        raise InputError((folder / UNAVAILABLE).read_text(encoding="utf-8"))
    return read_h5ad(folder / COUNTS), read_truth(folder)


def members_of(truth: pd.Series, labels: list[str], key: str) -> NDArray[np.bool_]:
    """`key` is the option that names the labels."""
    for label in set(labels).difference(known := truth.cat.categories):
        raise InputError(f'benchmark.{key} names "{label}", which no cell of its set has. {suggest(label, known)}')
    return truth.isin(labels).to_numpy()


def read_analysis(folder: Path) -> dict[str, Any]:
    analysis = json.loads((folder / "analysis.json").read_text())
    return analysis | {key: str((folder / analysis[key]).resolve()) for key in analysis.keys() & {"input", "samples"}}


def transformed_events(folder: Path) -> NDArray[np.float32]:
    """(events, markers), compensated and transformed, over all samples. Clean-up is part of FLARE, so none is done."""
    analysis = read_analysis(folder) | {"clean": False, "viability": None}
    blocks = [sample.read(0, sample.n_events) for sample in open_analysis(analysis, folder)]
    return np.concatenate([np.where(block.status[:, None] == Status.KEPT, block.values, 0) for block in blocks])


def with_neighbourhoods(folder: Path) -> AnnData:
    """The counts with the paper's graph, as 0/1 `connectivities`, so that two scorers get the same neighbourhoods."""
    from rarecells import ciara
    from rarecells.kernels.cells.graph.neighbours import neighbourhood_matrix

    adata = read_h5ad(folder / COUNTS)
    adata.obsp["connectivities"] = csr_matrix(
        neighbourhood_matrix(ciara.run(adata, preset="paper", qc=False).neighbours)
    )
    return adata
