"""The figures of docs/flare-new-samples.md.

measure.py planted MODEL CASES   CASES has a folder for each case, with samples.tsv and patient.labels.csv.gz
measure.py diluted DATA HOST     real blasts of aml_marrow in one normal marrow; the other three are the controls
measure.py large                 1 in 100,000 of 5 million simulated events
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from harness.simulate import experiments
from rarecells import flare
from rarecells.io.events import open_recording
from rarecells.io.results.fcs_writer import write_fcs

DONORS = ("donor_5", "donor_20", "donor_24", "donor_25")
BLASTS = {
    "patient_7": "CD34_APC > 3000 and 2100 < CD45_KrO < 2800 and `SSC-A` < 1200",
    "patient_26": "CD11b_PB < 1800 and 2100 < CD45_KrO < 2950 and `SSC-A` < 1200",
}
"""Model-labelled gates, which no cytometrist has checked."""
SHARES = (0.03, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0)


def called(result: flare.Result, sample: str, names: list[str] | None = None) -> np.ndarray:
    """The events of the sample's detected populations."""
    found = result.tables["detections"].query("detected and sample == @sample")["population"]
    return result.events(sample)["population"].isin(found[found.isin(names)] if names else found).to_numpy()


def f1(found: np.ndarray, true: np.ndarray) -> float:
    return float(2 * (found & true).sum() / max(found.sum() + true.sum(), 1))


def planted(model: str, cases: str) -> None:
    for sheet in sorted(Path(cases).glob("*/samples.tsv")):
        result = flare.run(sheet, model=model)
        true = (pd.read_csv(sheet.parent / "patient.labels.csv.gz")["truth"] == "clone").to_numpy()
        n_new = result.tables["detections"]["detected"].sum()
        print(f"{sheet.parent.name}\t{true.sum()} planted\t{n_new} new\tF1 {f1(called(result, 'patient'), true):.2f}")


def events_of(path: Path) -> pd.DataFrame:
    recording = open_recording(path, None)
    names = [each.label or each.name for each in recording.channels]
    return pd.DataFrame(recording.read(0, recording.n_events, range(len(names))).T, columns=names)


def diluted(data: str, donor: str) -> None:
    folder, rng = Path(data), np.random.default_rng(0)
    settings = json.loads((folder / "dataset.json").read_text())
    options = {key: settings[key] for key in ("markers", "transform", "compensate")}
    model = flare.run({name: folder / f"{name}.fcs" for name in DONORS if name != donor}, **options).model
    host = events_of(folder / f"{donor}.fcs")
    for patient, gate in BLASTS.items():
        # Half of the patient's file stands for the diagnosis, and the blasts of the other half are diluted.
        events = events_of(folder / f"{patient}.fcs")
        diagnosis, blasts = events[::2].reset_index(drop=True), events[1::2].query(gate)
        with tempfile.TemporaryDirectory() as scratch:

            def run(table: pd.DataFrame, stored: flare.Model, path: Path = Path(scratch, "t.fcs")) -> flare.Result:
                path.unlink(missing_ok=True)
                write_fcs(path, table.to_numpy(), list(table))
                return flare.run({"t": path}, model=stored, compensate=False)

            first = run(diagnosis, model)
            in_gate = diagnosis.eval(gate).groupby(first.events("t")["population"], observed=True).mean()
            named = {
                name: "blasts"
                for name in first.tables["detections"].query("detected")["population"]
                if in_gate[name] > 0.5
            }
            follow_up = first.named(named).follow_up()
            for share in SHARES:
                mixed, size = host.copy(), round(share * len(host))
                rows = rng.choice(len(host), size, replace=False)
                mixed.iloc[rows] = blasts.sample(size, random_state=rng).to_numpy()
                true, line = np.isin(np.arange(len(host)), rows), f"{patient}\t{share:.2%}\t{size} events"
                for way, stored, names in (("blind", model, None), ("followed", follow_up, ["blasts"])):
                    found = called(run(mixed, stored), "t", names)
                    line += f"\t{way} {found.mean():.3%} (F1 {f1(found, true):.2f})"
                print(line, flush=True)


def large() -> None:
    experiment = experiments.random_experiment(9, 12, seed=3, skew=1.5, tail_dof=10)
    shares = np.array([0.3, 0.25, 0.2, 0.1, 0.08, 0.05, 0.015, 0.005])
    for name in "abcd":
        experiment.add(name, [*(50_000 * shares).astype(int), 0])
    model = flare.run(experiment.samples, markers=experiment.markers).model
    values, truth = experiment.panel.sample([*(5e6 * shares).astype(int), 50], np.random.default_rng(1), shift=0.2)
    wall, cpu = time.perf_counter(), time.process_time()
    result = flare.run({"t": values.astype(np.float32)}, model=model, markers=model.markers)
    found = called(result, "t")
    print(result.tables["detections"].T, f"\nF1 {f1(found, truth == len(shares)):.2f}")
    print(f"{time.process_time() - cpu:.0f} CPU seconds, {time.perf_counter() - wall:.0f} s")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (planted, diluted, large)}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        raise SystemExit(__doc__)
    measures[sys.argv[1]](*sys.argv[2:])
