import json
from dataclasses import asdict
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

from harness import steps
from harness.catalogue import Catalogue, DataSet
from harness.options import BenchmarkOptions
from harness.running import environments, sets
from harness.running.meter import Reading
from harness.running.trials import run_script
from harness.scoring.results import read_output
from rarecells.errors import InputError
from rarecells.simulate.counts import simulate_counts
from rarecells.workflow.plan import make_plan

ROOT = Path(__file__).resolve().parents[2]
ONE_CLUSTER = "import sys, numpy; numpy.savez(sys.argv[2], labels=numpy.zeros(len(numpy.load(sys.argv[1])), int))"


def labelled_samples(folder):
    sets.prepare(DataSet("events", "accuracy", None, 6000, 6, 2), "truth", 0, folder)
    for number, labels in enumerate(np.split(sets.read_truth(folder).to_numpy(), 2)):
        pd.DataFrame({"truth": labels}).to_csv(folder / f"s{number}.labels.csv.gz", index=False)
    (folder / "dataset.json").write_text('{"transform": {"cofactor": 150}, "notes": "any text"}')


def prepare_all(catalogue, folder, *purposes):
    for name in (name for purpose in purposes for name in catalogue.names(purpose)):
        if not (folder / "sets" / name).exists():
            sets.prepare(catalogue.sets[name], "truth", 0, folder / "sets" / name)


@pytest.mark.thorough
def test_a_users_sets_and_methods_are_scored_beside_the_product(tmp_path, snakemake):
    simulate_counts(500, n_genes=1000, rare_sizes=[10]).write_h5ad(tmp_path / "my cells.h5ad")
    labelled_samples(tmp_path / "panel")
    (tmp_path / "one.py").write_text(ONE_CLUSTER)
    (tmp_path / "broken.py").write_text("raise RuntimeError")
    options = {
        "peers": [],
        "public": [],
        "sets": {"my cells": str(tmp_path / "my cells.h5ad"), "panel": str(tmp_path / "panel")},
        "methods": {"one": {"task": "events", "script": "one.py"}, "broken": {"task": "cells", "script": "broken.py"}},
    }
    trials = ["my cells/rarecells", "my cells/broken", "panel/rarecells", "panel/one"]
    snakemake(tmp_path, {"benchmark": options}, *(f"results/benchmark/trials/{trial}" for trial in trials))

    folder, checked = tmp_path / "results" / "benchmark", BenchmarkOptions.check(options)
    prepare_all(Catalogue(checked), folder, "accuracy")
    steps.summarise_accuracy(checked, *(folder / name for name in ("a.md", "a.png", "a.tsv", "types.tsv")))
    table = pd.read_csv(folder / "a.tsv", sep="\t").set_index(["set", "method"])
    assert table.loc[("my cells", "rarecells"), ["type_f1", "mcc", "calls", "enriched"]].tolist() == [1, 1, 1, 1]
    assert table["type_f1"]["panel", "rarecells"] > 0.5 > 0.01 > table["type_f1"]["panel", "one"]
    assert "| my cells | 1.00 / 1.00 / 1.00 / 1 | not run | failed |" in (folder / "a.md").read_text()
    assert anndata.read_h5ad(folder / "sets" / "my cells" / "counts.h5ad").obs.columns.empty
    stages = json.loads((folder / "trials" / "my cells" / "rarecells" / "reading.json").read_text())["stages"]
    assert {"quality_control", "call_populations"} <= {stage["stage"] for stage in stages}


def test_one_target_plans_every_part(tmp_path, snakemake):
    plan = snakemake(tmp_path, {"benchmark": {}}, "benchmark", "--dry-run")
    for output in (
        "accuracy.png",
        "speed.png",
        "calibration.png",
        "scaling.txt",
        "cells_100000/scranpy",
        "data/hipc_dc",
    ):
        assert output in plan


def test_the_speed_page_divides_the_right_runs_and_shows_a_timeout(tmp_path):
    options = BenchmarkOptions.check(
        {"cell_sizes": [1000, 10_000], "event_sizes": [1000], "shallow_sizes": [], "public": []}
    )
    stage = {"stage": "build_knn", "seconds": 1.5, "cpu_seconds": 1, "peak_gib": 0.25}
    readings = {
        "cells_1000/rarecells": Reading(seconds=2, cpu_seconds=2, peak_gib=1, stages=[stage]),
        "cells_1000/scanpy": Reading(seconds=10, cpu_seconds=8, peak_gib=3),
        "cells_1000/scranpy": Reading(seconds=6, cpu_seconds=4, peak_gib=1),
        "cells_10000/rarecells": Reading(seconds=14, cpu_seconds=12, peak_gib=2),
        "cells_10000/scanpy": Reading("timed out"),
    }
    for name, data in Catalogue(options).sets.items():
        (tmp_path / "sets" / name).mkdir(parents=True)
        truth = np.arange(data.size) < 10
        pd.DataFrame({"truth": np.where(truth, "rare", "common")}).to_parquet(
            tmp_path / "sets" / name / "truth.parquet"
        )
        for trial in (each for each in readings if each.startswith(f"{name}/")):
            (folder := tmp_path / "trials" / trial).mkdir(parents=True)
            (folder / "reading.json").write_text(json.dumps(asdict(readings[trial]) | {"runs": 1}))
            np.savez(folder / "output.npz", labels=truth.astype(int))
    steps.summarise_speed(options, *(tmp_path / name for name in ("s.md", "s.png", "s.tsv", "stages.tsv")))
    page = (tmp_path / "s.md").read_text()
    assert "| 1,000 cells: scanpy ÷ ours | 5.00 | 4.00 | 3.00 |" in page
    assert "| 10,000 cells: ours ÷ ours on a tenth | 7.00 | 6.00 | 2.00 |" in page
    assert "| 10,000 cells: scanpy ÷ ours | timed out |" in page
    assert "| build_knn | 1.50 (0.25) |" in page
    assert "| 1 of 1 |" in page
    steps.summarise_ratios(options, tmp_path / "r.md")
    assert "| 1,000 cells: scranpy ÷ ours | 3.00 | 2.00 | 1.00 |" in (tmp_path / "r.md").read_text()
    assert "scanpy" not in (tmp_path / "r.md").read_text()


def test_calibration_writes_its_runs(tmp_path):
    options = BenchmarkOptions.check({"n_draws": 1, "null_sizes": [1000]})
    sets.prepare(DataSet("cells", "accuracy", None, 1100, 400), "truth", 0, tmp_path / "sets" / "simulated_cells")
    steps.calibrate(options, 0, *(tmp_path / name for name in ("c.png", "nulls.tsv", "spike_ins.tsv")))
    assert len(pd.read_csv(tmp_path / "nulls.tsv", sep="\t")) == 3
    assert pd.read_csv(tmp_path / "spike_ins.tsv", sep="\t")["f1"].iloc[-1] >= 0.8


def test_a_peer_that_cannot_be_installed_is_shown_as_such(tmp_path, monkeypatch):
    (tmp_path / "uv").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "uv").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "pins.txt").write_text("numpy==2.6.0")
    environments.install(tmp_path / "pins.txt", tmp_path / "peer")
    assert (
        run_script(tmp_path / "a.py", tmp_path, tmp_path / "peer", 0, tmp_path / "output.npz", 1, 60).status
        == "not installed"
    )


def test_every_built_in_method_has_its_script_and_exact_pins():
    for script in Catalogue(BenchmarkOptions()).scripts.values():
        compile(script.path.read_text(encoding="utf-8"), script.path, "exec")
        pins = script.requirements.read_text().splitlines()[1:] if script.requirements else []
        assert all("==" in pin for pin in pins)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"peers": ["flowsome"]}, 'Did you mean "FlowSOM"'),
        ({"sets": {"mine": "missing.h5ad"}}, "benchmark.sets.mine names missing.h5ad, which does not exist"),
        ({"methods": {"scanpy": {"task": "cells", "script": "a.py"}}}, "a built-in set or method has"),
        ({"public": ["pbmc"]}, 'Did you mean "pbmc3k"'),
        ({"n_draw": 1}, 'config.yaml: benchmark.n_draw is not a known key. Did you mean "n_draws"'),
        ({"methods": {"a": {"task": "cells", "scrpt": "a.py"}}}, 'Did you mean "script"'),
        ({"null_set": "simulated_events"}, "no sequencing set"),
    ],
)
def test_a_bad_config_is_refused_before_any_job(options, message):
    with pytest.raises(InputError, match=message):
        make_plan({"benchmark": options}, [ROOT / "benchmarks" / "config.yaml"], ROOT / "config" / "config.yaml")


def test_missing_or_miscounted_labels_are_refused(tmp_path):
    labelled_samples(tmp_path / "panel")
    panel = DataSet("events", "accuracy", tmp_path / "panel")
    with pytest.raises(InputError, match='no labels under "gate"'):
        sets.prepare(panel, "gate", 0, tmp_path / "set")
    pd.DataFrame({"truth": ["a"]}).to_csv(tmp_path / "panel" / "s1.labels.csv.gz", index=False)
    with pytest.raises(InputError, match="1 labels for 3000 events"):
        sets.prepare(panel, "truth", 0, tmp_path / "set")
    assert not (tmp_path / "set").exists()
    np.savez(tmp_path / "output.npz", labels=[0, 1])
    with pytest.raises(InputError, match="as 3 integers"):
        read_output(tmp_path / "output.npz", 3)


def test_a_users_file_in_a_folder_that_is_to_be_replaced_stops_the_run(tmp_path, snakemake):
    folder, logs = tmp_path / "results/benchmark/sets/simulated_cells", tmp_path / "results/benchmark/logs"
    for path in (folder / "truth.parquet", folder / "notes.txt", logs / "simulated_cells/prepare_set.log"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    said = snakemake(tmp_path, {"benchmark": {}}, folder.relative_to(tmp_path), "--force", succeeds=False)
    assert "notes.txt was not written by rarecells" in said
    assert (folder / "notes.txt").exists()
