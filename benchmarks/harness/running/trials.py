"""Run one method on one set. A trial's folder gets `reading.json`, and the output of each seed that succeeded."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from harness.catalogue import METHODS, Kind, Workflow
from harness.running.environments import without_our_packages
from harness.running.meter import Reading, measure
from harness.running.sets import is_unavailable, read_analysis, read_truth
from harness.scoring.measures import neighbour_recall, rare_types
from rarecells.io.results.output import replacing
from rarecells.io.results.tables import read_table
from rarecells.io.sheets.samples import read_sheet
from rarecells.kernels.cells.graph.neighbours import MOST_FOR_EXACT_SEARCH, unit_rows
from rarecells.options.sheets import CytometryRow

SECONDS_FOR_REPEATS = 40
RECALL_CELLS_PER_TYPE = 100
OUTPUT = "output.npz"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Beside the results, because /tmp may be small or in memory."""
    with TemporaryDirectory(dir=folder.resolve()) as scratch:
        yield Path(scratch)


def record_trial(
    run: Callable[[int, Path], Reading], data: Path, seeds: Sequence[int], repeats: int, folder: Path
) -> None:
    """`run` takes a seed and where to write. The reading of median time is kept, or that of a failure.

    A timed run is repeated only while all of them together have been short.
    """
    with replacing(folder) as draft:
        draft.mkdir()
        readings = [Reading("not downloaded") if is_unavailable(data) else run(seeds[0], draft / OUTPUT)]
        for seed in seeds[1:]:
            if readings[-1].status == "ok":
                readings.append(run(seed, draft / f"output-{seed}.npz"))
        while readings[-1].status == "ok" and len(readings) < repeats:
            if sum(each.seconds for each in readings) >= SECONDS_FOR_REPEATS:
                break
            readings.append(run(seeds[0], draft / OUTPUT))
        failures = [each for each in readings if each.status != "ok"]
        kept = failures[0] if failures else sorted(readings, key=lambda each: each.seconds)[(len(readings) - 1) // 2]
        (draft / "reading.json").write_text(json.dumps(asdict(kept) | {"runs": len(readings)}))


def run_script(
    script: Path, source: Path, environment: Path | None, seed: int, output: Path, cores: int, timeout: float
) -> Reading:
    python = environment.absolute() / "bin" / "python" if environment else Path(sys.executable)
    if not python.exists():
        return Reading("not installed")
    variables = without_our_packages() if environment else dict(os.environ)
    variables["BENCHMARK_SEED"] = str(seed)
    if script.is_relative_to(METHODS / "peers"):
        variables["PYTHONPATH"] = str(METHODS)  # For the stopwatch.
    with scratch_in(output.parent) as scratch:
        command = [python, script.absolute(), source.absolute(), scratch / OUTPUT]
        reading = measure(command, scratch, cores=cores, timeout=timeout, environment=variables)
        if (stages := scratch / "stages.jsonl").exists():
            reading.stages = list(map(json.loads, stages.read_text().splitlines()))
        if (scratch / OUTPUT).exists():
            (scratch / OUTPUT).replace(output)
        elif reading.status == "ok":
            reading.status = "failed"
    return reading


def cell_output(results: Path, truth: pd.Series) -> dict[str, Any]:
    cells, populations = read_table(results / "cells.tsv"), read_table(results / "populations.tsv")
    places = truth.index.get_indexer(cells["cell"])
    is_call = cells["population"].isin(populations["population"][~populations["flags"].str.contains("doublet")])
    labels, called = np.full(len(truth), -1), np.zeros(len(truth), bool)
    groups = cells["population"].mask(cells["population"] == "", "cluster " + cells["cluster"].astype(str))
    labels[places], called[places] = pd.factorize(groups)[0], is_call
    genes = pd.read_parquet(results / "work" / "tables" / "genes.parquet").sort_values(["q_value", "score"])
    output = {"labels": labels, "called": called, "genes": genes["gene"].to_numpy(str)}
    if len(cells) > MOST_FOR_EXACT_SEARCH:
        kept = truth.iloc[places].reset_index(drop=True)
        rare = kept[kept.isin(rare_types(truth))].groupby(kept, observed=True).head(RECALL_CELLS_PER_TYPE).index
        with np.load(results / "work" / "embedding.npz") as embedding:
            directions, neighbours = unit_rows(embedding["components"]), np.load(results / "work" / "neighbours.npy")
        output["rare_recall"] = neighbour_recall(directions, neighbours, rare.to_numpy())
    return output


def event_output(results: Path, sheet: Path) -> dict[str, Any]:
    names, labels = read_table(results / "populations.tsv")["population"], []
    for row in read_sheet(sheet, CytometryRow):
        events = pd.read_parquet(results / "events" / f"{row.sample}.parquet", columns=["population"])
        labels.append(events["population"].astype("category").cat.set_categories(names).cat.codes.to_numpy())
    return {"labels": np.concatenate(labels)}


def run_workflow(
    workflow: Workflow,
    snakemake: list[str],
    kind: Kind,
    data: Path,
    seed: int,
    output: Path,
    cores: int,
    timeout: float,
) -> Reading:
    """`snakemake` is the command up to its Snakefile."""
    method, cores = "ciara" if kind == "cells" else "flare", min(cores, workflow.most_cores or cores)
    analysis = read_analysis(data) | workflow.settings.get(kind, {})
    results = Path("results", method, "trial")
    targets = [] if workflow.with_reports else [str(results / "populations.tsv")]
    # The user's profile would send the jobs to a cluster.
    variables = {name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"}
    with scratch_in(output.parent) as scratch:
        (scratch / "config.json").write_text(json.dumps({"seed": seed, method: {"trial": analysis}}))
        command = [*snakemake, *targets, "--configfile", "config.json", "--cores", str(cores)]
        reading = measure(command, scratch, cores=cores, timeout=timeout, environment=variables)
        if reading.status == "ok" and kind == "cells":
            np.savez(output, **cell_output(scratch / results, read_truth(data)))
        elif reading.status == "ok":
            np.savez(output, **event_output(scratch / results, Path(analysis["samples"])))
    return reading
