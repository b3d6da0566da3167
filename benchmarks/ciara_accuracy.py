"""CIARA's default on real cells: the figures of docs/calls.md and docs/signatures.md.

python benchmarks/ciara_accuracy.py FOLDER [STUDY...]

FOLDER holds the labelled sets of docs/benchmarks.md. Without a study, all are run.
"""

import logging
import sys
import time
from functools import cache
from itertools import product
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from harness.scoring.calibration import null_runs
from harness.scoring.measures import matched_f1, pooled_f1
from rarecells import ciara

SETS = ["gastrula", "jurkat_1kgenes", "baron_mouse1", "pbmc3k", "kang_ifnb", "paul15", "mca_bladder"]
T_CELLS = ["Naive CD4 T", "Memory CD4 T", "CD8 T"]
CD16_LISTS = ["cd16_monocyte", ["FCGR3A", "MS4A7", "CDKN1C", "LST1", "AIF1", "IFITM3", "RHOC", "LILRB2", "HES4"]]
NK_LISTS = ["nk", ["GNLY", "NKG7", "KLRD1", "PRF1", "GZMB", "KLRF1", "NCAM1", "FCGR3A"]]
KANG_HOSTS = [(["CD14 Mono"], 550), (["CD4 Naive T", "CD4 Memory T"], 450)]
RELATIVES = {
    "CD16 monocytes, pbmc3k": ("pbmc3k", "FCGR3A+ Mono", [(["CD14+ Mono"], 350), (T_CELLS, 650)], CD16_LISTS),
    "CD16 monocytes, Kang": ("kang_ifnb", "CD16 Mono", KANG_HOSTS, CD16_LISTS),
    "NK cells, pbmc3k": ("pbmc3k", "NK", [(T_CELLS, 1000)], NK_LISTS),
}


@cache
def load(name):
    return anndata.read_h5ad(Path(sys.argv[1]) / f"{name}.h5ad")


def draw(name, rng, *parts):
    """For each part, (types, n): n random cells of those types, in the order of the parts."""
    truth = load(name).obs["truth"]
    cells = [rng.permutation(np.flatnonzero(truth.isin(types)))[:n] for types, n in parts]
    return load(name)[np.concatenate(cells)].copy()


def groups(result, column):
    return [set(cells["cell"]) for _, cells in result.cells.groupby(column)]


def best_f1(found, cells):
    return max((2 * len(group & set(cells)) / (len(group) + len(cells)) for group in found), default=0)


def subsample(adata, seed):
    return adata[np.sort(np.random.default_rng(seed).permutation(len(adata))[: int(0.9 * len(adata))])].copy()


@cache
def analysed(name, seed):
    """The cells, the populations and the CPU seconds, for a whole set (seed 0) or for 90% of it."""
    adata = subsample(load(name), seed) if seed else load(name)
    start = time.process_time()
    result = ciara.run(adata)
    return result.cells.set_index("cell").reindex(adata.obs_names), result.populations, time.process_time() - start


def accuracy():
    """Each whole set, and the mean over three 90% subsamples, which shows how much of a figure is luck."""
    for name, seed in product(SETS, range(4)):
        cells, calls, seconds = analysed(name, seed)
        called = cells["population"]
        labels = called.mask(called.isin(calls["population"][calls["flags"].str.contains("doublet")])).factorize()[0]
        truth = load(name).obs["truth"][cells.index].astype(str)
        scores = {"type_f1": matched_f1(truth, labels).mean(), "pooled_f1": pooled_f1(truth, labels >= 0)}
        yield {"by": ("90%" if seed else "whole", name), **scores, "calls": labels.max() + 1, "cpu_s": seconds}


def sizes():
    """B cells among 697 naive T cells, as a population or as a cluster."""
    for percent, seed in product([2, 3, 3.5, 4, 5, 6, 8, 10], range(3)):
        n = round(6.97 * percent)
        adata = draw("pbmc3k", np.random.default_rng(seed), (["B"], n), (T_CELLS[:1], 697))
        result = ciara.run(adata)
        f1 = best_f1(groups(result, "population") + groups(result, "cluster"), adata.obs_names[:n])
        yield {"by": (percent,), "f1": f1, "at_least_0.9": f1 >= 0.9}


def designs():
    """F1 of the call for: a type of 1% and 7% in two conditions; a sorted sample; red cells that fail QC."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        adata = draw("pbmc3k", rng, (["B"], 56), (T_CELLS, 1344))
        adata.obs["condition"] = np.repeat(["control", "disease", "control", "disease"], [7, 49, 693, 651])
        yield {"by": ("1% and 7%",), "f1": best_f1(groups(ciara.run(adata), "population"), adata.obs_names[:56])}
        for kind in ("B", "DC", "NK"):
            adata = draw("pbmc3k", rng, ([kind], 30), ([*T_CELLS, "CD14+ Mono"], 1400))
            adata.obs["sample"] = np.repeat(["sorted", "whole"], [30, 1400])
            found = groups(ciara.run(adata, batch_column="sample"), "population")
            yield {"by": (f"sorted {kind}",), "f1": best_f1(found, adata.obs_names[:30])}
        adata = with_haemoglobin(draw("pbmc3k", rng, (T_CELLS, 1200)), 15, 0.97, rng)
        yield {"by": ("red cells",), "f1": best_f1(groups(ciara.run(adata), "population"), adata.obs_names[:15])}


def with_haemoglobin(adata, n_cells, share, rng):
    counts = adata.X.toarray()
    genes = adata.var_names.get_indexer(adata.var_names.intersection(["HBB", "HBA1", "HBA2"]))
    depths = counts[:n_cells].sum(axis=1, keepdims=True)
    counts[:n_cells] = rng.binomial(counts[:n_cells].astype(int), 1 - share)
    counts[:n_cells, genes] += rng.poisson(share * depths / len(genes), (n_cells, len(genes)))
    adata.X = csr_array(counts)
    return adata


def artefacts():
    """Calls that are T cells with 3% haemoglobin, and Kang's types that are called twice."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        result = ciara.run(with_haemoglobin(draw("pbmc3k", rng, (T_CELLS, 1000)), 20, 0.03, rng))
        calls = result.populations[result.populations["population"].isin(result.cells["population"][:20].mode())]
        yield {"by": ("haemoglobin",), "calls": len(calls), "wrong": (calls["flags"] == "").sum()}
    for column in ("batch", "condition"):
        adata = load("kang_ifnb").copy()
        adata.obs = adata.obs.rename(columns={"batch": column})
        cells = ciara.run(adata).cells.set_index("cell")
        types = adata.obs["truth"].astype(str).groupby(cells["population"]).agg(lambda types: types.mode()[0])
        yield {"by": (f"Kang, as {column}",), "calls": len(types), "wrong": types.duplicated().sum()}


def stability():
    """A call survives if a call in a 90% subsample overlaps what is left of it with a Jaccard index over 0.5."""
    for name, seed in product(SETS, range(1, 6)):
        (cells, calls, _), (fewer, *_) = analysed(name, 0), analysed(name, seed)
        found = [set(each.index) for _, each in fewer.groupby("population")]
        for call in calls.dropna(subset="stability").itertuples():
            left = cells.index[cells["population"].isin([call.population])].intersection(fewer.index)
            level = "0.75 or more" if call.stability >= 0.75 else "under 0.75"
            yield {"by": (level,), "stability": call.stability, "survives": best_f1(found, left) > 2 / 3}


def signatures():
    """0, 5 or 10 cells of a close relative among 1,000, asked for by two lists, and sought blind."""
    for (case, (name, rare, common, lists)), n in product(RELATIVES.items(), [0, 5, 10]):
        for seed in range(5 if n else 10):
            adata = draw(name, np.random.default_rng([seed, n]), ([rare], n), *common)
            result, planted = ciara.run(adata), adata.obs_names[:n]
            for signature in lists:
                zoom = result.zoom(signature=signature)
                yield {
                    "by": (n, case),
                    "present": (zoom.tables["matches"]["verdict"] == "present").any(),
                    "undecidable": (zoom.tables["matches"]["verdict"] == "undecidable").any(),
                    "f1": best_f1(groups(zoom, "population"), planted),
                    "blind_f1": best_f1(groups(result, "population"), planted),
                }


def common():
    """Common types of the whole sets, asked for by textbook lists."""
    t_genes = ["CD3D", "CD3E", "CD3G", "CD2", "CD7", "IL7R", "LCK", "CD27"]
    b_genes = ["CD79A", "CD79B", "MS4A1", "CD19", "BANK1", "CD22", "FCER2", "BLK"]
    lists = {r"\bT\b": t_genes, r"^B\b": b_genes, "NK": "nk", "CD16|FCGR3A": "cd16_monocyte"}
    for name in ("pbmc3k", "kang_ifnb"):
        result, truth = ciara.run(load(name)), load(name).obs["truth"]
        for pattern, signature in lists.items():
            found = groups(result.zoom(signature=signature), "population")
            yield {"by": (name, pattern), "f1": best_f1(found, truth.index[truth.str.contains(pattern)])}


def stored():
    """Populations of pbmc3k and Kang, sought where the other set has only 0 or 4 such cells."""
    hosts = {"pbmc3k": [*T_CELLS, "B", "NK"], "kang_ifnb": ["CD4 Naive T", "CD4 Memory T", "CD8 T", "B", "NK"]}
    cases = [("pbmc3k", "Platelet", "kang_ifnb", "Mk"), ("kang_ifnb", "Mk", "pbmc3k", "Platelet")]
    for source, kind, name, rare in [*cases, ("pbmc3k", "DC", "kang_ifnb", "DC")]:
        earlier = ciara.run(load(source))
        cells = earlier.cells.set_index("cell")["population"]
        population = cells[load(source).obs["truth"][cells.index] == kind].mode()[0]
        for n, seed in product([0, 4], range(3)):
            adata = draw(name, np.random.default_rng(seed), ([rare], n), (hosts[name], 1000))
            result, planted = ciara.run(adata), adata.obs_names[:n]
            zoom = result.zoom(stored=earlier, populations=[population])
            yield {
                "by": (n, f"{kind} in {name}"),
                "present": zoom.cells["matches"].any(),
                "f1": best_f1(groups(zoom, "population"), planted),
                "blind_f1": best_f1(groups(result, "population"), planted),
            }


def nulls():
    """Simulated counts with no rare type."""
    for name, n_cells in [("pbmc3k", 1000), ("pbmc3k", 5000), ("kang_ifnb", 2000)]:
        for row in null_runs(load(name), load(name).obs["truth"], n_cells, range(2)).itertuples():
            yield {"by": (name, n_cells), "calls": row.calls}


STUDIES = {
    each.__name__: each for each in (accuracy, sizes, designs, artefacts, stability, signatures, common, stored, nulls)
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    ciara.run(load("jurkat_1kgenes"))  # Loads the compiled code, which no timing should count.
    for study in sys.argv[2:] or STUDIES:
        rows = pd.DataFrame(STUDIES[study]())
        by = pd.DataFrame(rows.pop("by").tolist())
        grouped = rows.groupby([by[level] for level in by])
        print(f"\n{study}: {STUDIES[study].__doc__}")
        print(grouped.mean().assign(n=grouped.size()).round(3).to_string(index_names=False), flush=True)
        if by.shape[1] > 1:
            print(rows.groupby(by[0]).mean().round(3).to_string(index_names=False), flush=True)
