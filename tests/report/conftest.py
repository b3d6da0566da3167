"""One run of both methods, on small data whose names try to be markup and formulas."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rarecells.io.results.fcs_writer import write_fcs
from rarecells.simulate.counts import simulate_counts

SCRIPT, FORMULA = "</script><script>window.broken=1</script>", "=1+1"
SAMPLES = ["<script>", FORMULA, "NA", "007"]
DETECTORS, STAINS = ["FSC-A", "B1-A", "B2-A", "R1-A", "R2-A"], ["", "CD3", FORMULA, "<b>CD34", "CD90"]
SPILLOVER = np.array([[1, 0.2, 0, 0], [0.05, 1, 0.1, 0], [0, 0, 1, 0.15], [0, 0, 0.02, 1]])
LEVELS = np.array([[4, 0, 0, 0], [0, 4, 0, 0], [0, 0, 4, 0], [0, 0, 4, 4], [4, 4, 0, 4]])


def write_cells(path):
    cells = simulate_counts(600, n_genes=600, n_common=3, rare_sizes=[14], median_depth=2000)
    is_rare = (cells.obs.pop("truth") == "rare1").to_numpy()
    detected = cells.X > 0
    best = np.argsort(detected[~is_rare].mean(axis=0) - detected[is_rare].mean(axis=0))[:2]
    cells.var_names = cells.var_names.to_series().replace(
        dict(zip(cells.var_names[best], [SCRIPT, FORMULA], strict=True))
    )
    cells.obs_names = [f"<img src=x onerror='window.broken=1'>{number}" for number in range(cells.n_obs)]
    cells.obs["donor"] = np.resize(SAMPLES[:2], cells.n_obs)
    cells.write_h5ad(path)


def write_events(folder):
    """The fourth population is rare, and so is the fifth, which rises with treatment."""
    rng, spill = np.random.default_rng(0), ",".join(["4", *DETECTORS[1:], *map(str, SPILLOVER.ravel())])
    for number in range(len(SAMPLES)):
        kinds = rng.permutation(np.repeat(range(5), [1500, 1000, 500, 25, 80 if number % 2 else 10]))
        stains = 150 * np.sinh(rng.normal(LEVELS[kinds] + 0.5, 0.35))
        events = np.column_stack([rng.uniform(0, 1e5, len(kinds)), stains @ SPILLOVER])
        write_fcs(folder / f"{number}.fcs", events, DETECTORS, STAINS, {"$SPILLOVER": spill, "OPERATOR": "Zoë | A/B"})
    paths = [f"{number}.fcs" for number in range(len(SAMPLES))]
    sheet = pd.DataFrame({"sample": SAMPLES, "path": paths, "condition": ["control", "<i>treated"] * 2})
    (folder / "sheet.tsv").write_text(sheet.to_csv(sep="\t", index=False) + "#lost\t4.fcs\tcontrol\n")


@pytest.fixture(scope="session")
def run(tmp_path_factory, snakemake):
    folder = tmp_path_factory.mktemp("report")
    write_cells(folder / "cells.h5ad")
    write_events(folder)
    events = {
        "samples": "sheet.tsv",
        "transform": {"kind": "asinh", "cofactor": 150},
        "gate": {"FSC-A": [5000, 95000]},
        "contrasts": [["<i>treated", "control"]],
        "zoom": {"stem": {"signature": {"<b>CD34": "high"}}},
        "detection_limit": {"sizes": [2, 80], "distinctness": [8], "repeats": 1},
    }
    cells = {"input": "cells.h5ad", "batch_column": "donor", "map_cells": 200}
    cells["detection_limit"] = {"sizes": [2, 12], "distinctness": [30], "repeats": 1}
    config = {"ciara": {"cells": cells}, "flare": {"events": events}}
    snakemake(folder, config)
    folders = {"cells": folder / "results/ciara/cells", "events": folder / "results/flare/events"}
    return SimpleNamespace(
        folder=folder, config=config, samples=SAMPLES, script=SCRIPT, formula=FORMULA, spillover=SPILLOVER, **folders
    )


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    programs = (os.environ.get("RARECELLS_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, programs)), None)):
        pytest.skip("no Chromium on PATH; install it, or set RARECELLS_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
