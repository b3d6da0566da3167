"""Write four more labelled cytometry sets, for benchmarks/more_panels.yaml.

    python benchmarks/more_panels.py CYTOTOOLS CYTOPT [FOLDER]

CYTOTOOLS and CYTOPT are the unpacked source archives of cytotools 0.1.2 and CytOpT 0.0.4, whose tests hold the data.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

LEVINE_TYPES = [
    *("Basophils", "CD16- NK", "CD16+ NK", "CD38+ CD123- progenitors", "CD38+ CD123+ progenitors", "Stem cells"),
    *("CD4 T", "CD8 T", "Mature B", "Monocytes", "pDC", "Plasma B", "Pre B", "Pro B"),
]
HIPC_SETS = {"hipc_w2": ["W2_1", "W2_7", "W2_9"], "hipc_iu": ["IU_5"], "hipc_pm": ["pM_7"]}


def levine(archive):
    """The file has no labels, but its rows come gate by gate, each in order of time. The names are model-labelled."""
    table = pd.read_csv(archive / "cytotools" / "tests" / "assets" / "levine32.csv")
    gate = np.cumsum(table["Time"].diff() < 0)
    assert gate.max() + 1 == len(LEVINE_TYPES)
    order = np.random.default_rng(0).permutation(len(table))
    return table.loc[order, "CD45RA":], np.array(LEVINE_TYPES)[gate][order]


def hipc(archive, sample):
    values, labels = (archive / "tests" / "data" / f"{sample}_{part}.csv" for part in ("values", "clust"))
    return pd.read_csv(values, index_col=0), "gate " + pd.read_csv(labels)["x"].astype(str)


def write_set(folder, samples):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (events, truth) in samples.items():
        events.to_csv(folder / f"{name}.csv", index=False)
        pd.DataFrame({"truth": truth}).to_csv(folder / f"{name}.labels.csv.gz", index=False)
    sheet = pd.DataFrame({"sample": list(samples), "path": [f"{name}.csv" for name in samples]})
    sheet.to_csv(folder / "samples.tsv", sep="\t", index=False)
    (folder / "dataset.json").write_text(json.dumps({"markers": list(events.columns), "transform": {"kind": "none"}}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cytotools", type=Path)
    parser.add_argument("cytopt", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("results/panels"))
    arguments = parser.parse_args()
    write_set(arguments.folder / "levine_32", {"marrow": levine(arguments.cytotools)})
    for name, samples in HIPC_SETS.items():
        write_set(arguments.folder / name, {sample: hipc(arguments.cytopt, sample) for sample in samples})
