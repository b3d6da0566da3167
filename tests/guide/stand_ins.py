"""Tiny simulated sets, with the file names and markers of the public sets that the manual uses."""

import numpy as np
import yaml

from harness.public.index import PUBLIC
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.locations import WORKFLOW
from rarecells.simulate.counts import simulate_counts

N_PDCS, N_NK_CELLS, N_TREGS, N_BLASTS = 6, 25, 10, 60
"""In each sample that has them."""
ICU, WARD = (2, 3, 5, 6, 12, 13, 15, 25), (1, 4, 11, 12, 16, 19, 24, 25, 27, 29)
DETECTORS = {"CD8": "Alexa Fluor 488-A", "Va2": "PE-A", "CD69": "7-AAD-A", "CD44": "Alexa Fluor 647-A"}
DETECTORS |= {"CD4": "Alexa Fluor 700-A", "CD11c": "APC-Cy7-A"}
OTHER_DETECTORS = ["PE-Texas Red-A", "PE-Cy7-A", "Alexa Fluor 405-A", "Alexa Fluor 430-A", "Qdot 605-A"]


def write_tube(path, markers, sizes, rng, detectors=None):
    """sizes: the number of events for each list of bright markers."""
    assert {name for kind in sizes for name in kind.split()} <= set(markers)
    bright = np.repeat([np.isin(markers, kind.split()) for kind in sizes], list(sizes.values()), axis=0)
    events = 150 * np.sinh(rng.permutation(rng.normal(4.0 * bright, 0.3)))
    write_fcs(path, events, [(detectors or {}).get(name, name) for name in markers])


def pbmc3k(folder, rng):
    cells = simulate_counts(300, n_genes=600, n_common=3, rare_sizes=[N_PDCS], median_depth=2000)
    is_rare, detected = (cells.obs.pop("truth") == "rare1").to_numpy(), (cells.X > 0).toarray()
    order = np.argsort(detected[~is_rare].mean(axis=0) - detected[is_rare].mean(axis=0))
    known = yaml.safe_load((WORKFLOW / "resources" / "cell_types.yaml").read_text())
    names, genes = cells.var_names.to_numpy(copy=True), known["pdc"]["genes"]
    names[order[: len(genes)]] = genes
    cells.var_names = names
    cells.write_h5ad(folder / "pbmc3k.h5ad")


def flowsom_68983(folder, rng):
    sizes = {"CD19": 700, "CD3 TCRb CD4": 400, "CD3 TCRb CD8": 300, "NK1/1": N_NK_CELLS}
    write_tube(folder / "68983.fcs", PUBLIC["flowsom_68983"].markers, sizes, rng)


def covid_tcell(folder, rng):
    sizes = {"CD3 CD4": 60, "CD3 CD8": 30, "CD19": 15, "CD14": 15, "CD3 CD4 CD25 FOXP3": N_TREGS}
    for name in (*(f"ICU_{number:03}" for number in ICU), *(f"W_{number:03}" for number in WARD)):
        write_tube(folder / f"{name}.fcs", PUBLIC["covid_tcell"].markers, sizes, rng)


def aml_marrow(folder, rng):
    normal = {"CD45_KrO CD7_PE": 300, "CD16_FITC CD11b_PB CD13_PC5_5": 300, "CD45_KrO CD64_PC7 CD14_APC_A700": 200}
    for name in ("donor_5", "donor_20", "donor_24", "donor_25", "patient_7", "patient_26"):
        blasts = {"CD34_APC CD13_PC5_5": N_BLASTS * (name == "patient_7")}
        write_tube(folder / f"{name}.fcs", PUBLIC["aml_marrow"].markers, normal | blasts, rng)


def activation(folder, rng):
    """The antigen turns CD69 on in the CD4 T cells alone."""
    for number in (1, 2, 7, 8, 17, 18, 23, 24):
        helpers = "Va2 CD4" + " CD69" * (number in (7, 8, 23, 24))
        sizes = {helpers: 150, "Va2 CD8": 150, "CD11c CD44": 100}
        write_tube(folder / f"Activation_{number}.fcs", [*DETECTORS, *OTHER_DETECTORS], sizes, rng, DETECTORS)


def write_stand_in(name, folder):
    assert name in PUBLIC
    folder.mkdir()
    writers = {each.__name__: each for each in (pbmc3k, flowsom_68983, covid_tcell, aml_marrow, activation)}
    writers[name](folder, np.random.default_rng(0))
