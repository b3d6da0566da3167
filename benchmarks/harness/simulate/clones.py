"""Aberrant clones among a donor's real events, as cases for benchmarks/clones/measure.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from harness.public.index import PUBLIC
from rarecells import flare
from rarecells.io.events import open_recording
from rarecells.io.results.fcs_writer import write_fcs

SIZES = (20, 50, 200)
BRIGHTEST_SHARE = 0.02


def write_cases(source: Path, seed: int, cases: Path) -> None:
    """For each patient of a public set: the file as it is, and one for each size of its clone.

    A clone's cells swap a marker's value for that of a cell of another type in the same file, so all values are real.
    """
    rng = np.random.default_rng(seed)
    for patient, clone in PUBLIC[source.name].patients.items():
        recording = open_recording(source / f"{patient}.fcs", None)
        detectors, stains = zip(*((each.name, each.label or each.name) for each in recording.channels), strict=True)
        events = recording.read(0, recording.n_events, range(len(stains)))
        types = pd.read_csv(source / f"{patient}.labels.csv.gz")["truth"].to_numpy()
        for size in (0, *SIZES) if clone else (0,):
            changed, truth = events.copy(), np.full(len(types), "other")
            if size:
                members = rng.choice(np.flatnonzero(types == clone["of"]), size, replace=False)
                truth[members] = "clone"
                for marker, kind in clone["like"].items():
                    values = events[row := stains.index(marker)]
                    lends = values > np.quantile(values, 1 - BRIGHTEST_SHARE) if kind == "brightest" else types == kind
                    changed[row, members] = rng.choice(values[lends], size)
            folder = cases / f"{patient}_{size}"
            write_fcs(folder / "patient.fcs", changed.T, detectors, stains)
            pd.DataFrame({"truth": truth}).to_csv(folder / "patient.labels.csv.gz", index=False)
            (folder / "samples.tsv").write_text("sample\tpath\trole\npatient\tpatient.fcs\ttest\n")


def train_on_controls(source: Path, seed: int, model: Path) -> None:
    """The controls are the set's other samples."""
    paths = {path.stem: path for path in sorted(source.glob("*.fcs")) if path.stem not in PUBLIC[source.name].patients}
    flare.run(paths, seed=seed, **json.loads((source / "dataset.json").read_text())).model.save(model)
