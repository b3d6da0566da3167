"""The benchmark's steps. Those that plot import late, so that the others start quickly."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import TypeAdapter

from harness.catalogue import KERNELS, STUDIES, WORKFLOWS, Catalogue, DataSet, Kind
from harness.options import BenchmarkOptions
from harness.public.index import PUBLIC
from harness.running import environments, sets, trials
from rarecells.io.results.output import replacing, write_table


def download_set(name: str, mirror: str, data: Path) -> None:
    """A set that cannot be had leaves a note in its folder, and the benchmark goes on without it."""
    from harness.public.download import UnavailableError, write_set

    try:
        write_set(name, mirror, data)
    except UnavailableError as error:
        note = f"{name} is left out: {error} To try again, add --forcerun {data}"
        logging.getLogger("rarecells").warning(note)
        write_text(note, data / sets.UNAVAILABLE)


def prepare_set(design: str, label_column: str, seed: int, data: Path) -> None:
    sets.prepare(TypeAdapter(DataSet).validate_json(design), label_column, seed, data)


def transform_events(data: Path, events: Path) -> None:
    with replacing(events) as draft:
        np.save(draft, [] if sets.is_unavailable(data) else sets.transformed_events(data))


def add_neighbourhoods(data: Path, counts: Path) -> None:
    with replacing(counts) as draft:
        draft.touch()
        if not sets.is_unavailable(data):
            sets.with_neighbourhoods(data).write_h5ad(draft)


def install_peer(requirements: Path, environment: Path) -> None:
    environments.install(requirements, environment)


def try_script(
    script: Path,
    data: Path,
    source: Path,
    environment: str,
    seed: int,
    n_seeds: int,
    repeats: int,
    timeout: float,
    threads: int,
    trial: Path,
) -> None:
    run = partial(
        trials.run_script, script, source, Path(environment) if environment else None, cores=threads, timeout=timeout
    )
    trials.record_trial(run, data, range(seed, seed + n_seeds), repeats, trial)


def try_workflow(
    method: str,
    python: str,
    snakefile: str,
    kind: Kind,
    data: Path,
    seed: int,
    n_seeds: int,
    repeats: int,
    timeout: float,
    threads: int,
    trial: Path,
) -> None:
    snakemake = [python, "-m", "snakemake", "--snakefile", snakefile]
    run = partial(trials.run_workflow, WORKFLOWS[method], snakemake, kind, data, cores=threads, timeout=timeout)
    trials.record_trial(run, data, range(seed, seed + n_seeds), repeats, trial)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def summarise_accuracy(options: BenchmarkOptions, page: Path, plot: Path, table: Path, types: Path) -> None:
    from harness import pages, plots
    from harness.scoring import results

    catalogue = Catalogue(options)
    found = results.collect(catalogue, page.parent, catalogue.trials("accuracy"))
    write_table(found.trials.dropna(axis="columns", how="all"), table)
    write_table(found.types, types)
    write_text(pages.accuracy_page(catalogue, found), page)
    plots.draw_accuracy(found.trials, plot)


def summarise_speed(options: BenchmarkOptions, page: Path, plot: Path, table: Path, stages: Path) -> None:
    from harness import pages, plots
    from harness.scoring import results

    catalogue = Catalogue(options)
    found = results.collect(catalogue, page.parent, catalogue.trials("speed", "shallow", *KERNELS))
    write_table(found.trials.dropna(axis="columns", how="all"), table)
    write_table(found.stages, stages)
    write_text(pages.speed_page(found), page)
    plots.draw_speed(found.trials, plot)


def summarise_ratios(options: BenchmarkOptions, page: Path) -> None:
    from harness import pages
    from harness.scoring import results

    catalogue = Catalogue(options)
    write_text(pages.speed_page(results.collect(catalogue, page.parent, catalogue.ratio_trials())), page)


def calibrate(options: BenchmarkOptions, seed: int, plot: Path, nulls: Path, spike_ins: Path) -> None:
    import pandas as pd

    from harness.scoring import calibration

    seeds, folder, curves = range(seed, seed + options.n_draws), plot.parent / "sets", []
    for name, spike_in in Catalogue(options).spike_ins.items():
        adata, truth = sets.read_cells(folder / spike_in.set)
        rare, common = (sets.members_of(truth, each, f"spike_ins.{name}") for each in (spike_in.rare, spike_in.common))
        curves.append(calibration.spike_in_runs(adata, rare, common, seeds).assign(name=name))
    template, labels = sets.read_cells(folder / options.null_set)
    null_table = pd.concat(calibration.null_runs(template, labels, size, seeds) for size in options.null_sizes)
    write_table(null_table, nulls)
    write_table(pd.concat(curves), spike_ins)
    calibration.draw_calibration(null_table, pd.concat(curves), plot)


def study_arguments(name: str, data: Path, scratch: Path, flowsom: str) -> Iterator[list[str | Path]]:
    """Those of each run of a study's script."""
    folders = [data / each for each in STUDIES[name]]
    if name == "ciara_accuracy":
        for counts in (folder / f"{folder.name}.h5ad" for folder in folders):
            (scratch / counts.name).symlink_to(counts.resolve())
        yield [scratch]
    elif name == "clones":
        from harness.simulate import clones

        for source in (folder for folder in folders if PUBLIC[folder.name].patients):
            clones.write_cases(source, 0, cases := scratch / source.name)
            clones.train_on_controls(source, 0, cases / "model.npz")
            yield ["planted", cases / "model.npz", cases]
        yield ["diluted", data / "aml_marrow", "donor_25"]
        yield ["large"]
    elif name == "gate_transfer":
        yield [*folders]
    else:
        yield [data] if folders else ["--flowsom", flowsom] if flowsom else []


def run_study(name: str, script: Path, flowsom: str, printed: Path) -> None:
    data = printed.parent / "data"
    if missing := [each for each in STUDIES[name] if sets.is_unavailable(data / each)]:
        write_text(f"Not run: {', '.join(missing)} could not be downloaded.\n", printed)
        return
    with TemporaryDirectory() as scratch:
        runs = study_arguments(name, data, Path(scratch), flowsom)
        said = [subprocess.check_output([sys.executable, script, *each], text=True) for each in runs]
    write_text("\n".join(said), printed)
