"""No file of the user's is removed, replaced or read as a result, and no result outlives what it was made from."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from datetime import UTC, datetime
from pathlib import Path

import anndata
import numpy as np
import pytest
import yaml

from projects import contents, results, rules_run, save_counts, save_sample, save_sheet, write_project
from rarecells import flare
from rarecells.errors import InputError
from rarecells.io.results.unrecorded import recognised

pytestmark = pytest.mark.xdist_group("upkeep")

F = Path("results/flare/f")
TABLES = str(F / "populations.tsv")
RELEASED = Path(__file__).parent / "data" / "results-dd8eb91.tar.xz"
NOTES = [
    *(F / name for name in ("notes.tsv", "fcs/mine.fcs", "fcs/samples/mine.fcs", "sorting/plan.tsv", "work/9.npy")),
    *(F / name for name in ("events/a copy.parquet", "figures/poster.svg", "zoom/z/notes.tsv", "logs/mine.log")),
    *(Path("results/ciara/c", name) for name in ("figures/poster.svg", "work/tables/mine.parquet")),
    Path("results/runs/2-notes.json"),
]


@pytest.fixture(scope="module")
def first_run(snakemake, tmp_path_factory):
    """Warm processes all hash text alike, so only beside a cold run would they show a result that depends on it."""
    config = write_project(folder := tmp_path_factory.mktemp("first"))
    snakemake(folder, config, cold=True)
    return folder


@pytest.fixture
def project(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "project")


@pytest.fixture
def config(tmp_path):
    return write_project(tmp_path)


def add_notes(folder):
    for path in NOTES:
        (folder / path).write_bytes(b'\xff"mine\t\t\n\t\t\t\t')
    return {str(path): (folder / path).read_bytes() for path in NOTES}


def refusal(snakemake, folder, config, *arguments):
    """What a run says that must stop before it changes anything."""
    before = contents(folder) | {"config.yaml": None}
    output = snakemake(folder, config, *arguments, succeeds=False)
    assert contents(folder) | {"config.yaml": None} == before
    assert not rules_run(output)
    assert "Traceback" not in output
    return output


def test_raw_files_inside_the_results_stay(snakemake, tmp_path):
    (raw := tmp_path / "flare/f/fcs").mkdir(parents=True)
    save_sample(raw / "a.fcs", 0)
    save_sheet(tmp_path / "sheet.tsv", "a", "flare/f/fcs")
    (figures := tmp_path / "flare/f/figures").mkdir()
    (figures / "populations.svg").write_text("mine")
    before = contents(tmp_path)
    snakemake(tmp_path, {"outdir": ".", "flare": {"f": {"samples": "sheet.tsv"}}})
    assert before.items() <= contents(tmp_path).items()
    assert (raw / "samples/a.fcs").exists()
    assert (figures / "populations_.svg").exists()


@pytest.mark.parametrize("flag", ["--no-hooks", "--dry-run"])
def test_a_sheet_in_the_place_of_a_result_is_refused(snakemake, tmp_path, config, flag):
    (tmp_path / F).mkdir(parents=True)
    save_sheet(tmp_path / F / "samples.tsv", "ab", "../../..")
    config["flare"]["f"]["samples"] = str(F / "samples.tsv")
    assert f"{F}/samples.tsv is an input" in refusal(snakemake, tmp_path, config, flag)


@pytest.mark.parametrize("name", ["report.html", "events/b.parquet", "fcs", "logs/train_model.log", "zoom/z/cuts.tsv"])
def test_any_other_file_in_the_way_is_refused(snakemake, tmp_path, config, name):
    (tmp_path / F / name).parent.mkdir(parents=True)
    (tmp_path / F / name).write_text("mine")
    assert f"{F / name} " in refusal(snakemake, tmp_path, config)


def test_an_analysis_does_not_replace_its_own_input(snakemake, project, config):
    save_sheet(project / "sheet.tsv", "ab", F / "fcs/samples")
    assert f"{F}/fcs/samples/a.fcs is an input" in refusal(snakemake, project, config)


def test_an_edited_result_is_neither_replaced_nor_read(snakemake, project, config):
    with (project / F / "abundance.tsv").open("a") as table:
        table.write("my own row\n")
    assert "Nothing to be done" in snakemake(project, config)
    for change in ({"rare_fraction": 0.1}, {"max_gates": 1}):
        changed = {"flare": {"f": config["flare"]["f"] | change}}
        assert "abundance.tsv was changed after rarecells wrote it" in refusal(snakemake, project, changed)


def test_the_users_files_among_the_results_are_kept_and_not_read(snakemake, first_run, project, config):
    notes = add_notes(project)
    shutil.copytree(project / F / "zoom/z", project / F / "zoom/z before")
    before = results(project)
    snakemake(project, config, "--forceall")
    assert results(project) == before
    assert notes.items() <= contents(project).items()


def test_dates_alone_change_nothing(snakemake, project, config):
    for name in ("a.fcs", "sheet.tsv", "counts.h5ad"):
        os.utime(project / name, (time.time() + 3 * 3600,) * 2)
    for number, name in enumerate(results(project / "results")):
        os.utime(project / "results" / name, (time.time() + 3600 - number,) * 2)
    shutil.rmtree(project / ".snakemake")
    assert "Nothing to be done" in snakemake(project, config)


@pytest.mark.parametrize("hours", [-1000, pytest.param(3, marks=pytest.mark.thorough)])
def test_other_content_reruns_whatever_its_date_and_takes_away_all_that_came_of_the_old(
    snakemake, project, config, hours
):
    old = results(project)
    save_sample(project / "b.fcs", 5)
    save_counts(project / "counts.h5ad", 5)
    for name in ("b.fcs", "counts.h5ad"):
        os.utime(project / name, (time.time() + 3600 * hours,) * 2)
    shutil.rmtree(project / ".snakemake")
    assert rules_run(snakemake(project, config, TABLES)) == {"train_model", "assign_events", "write_tables"}
    assert results(project)[TABLES] != old[TABLES]
    assert {path.name for path in (project / F).iterdir() if path.suffix != ".tsv"} == {
        *(".rarecells", "events", "logs", "fit.npz", "work")
    }
    assert "quality_control" in rules_run(snakemake(project, config, "--dry-run"))


def test_a_removed_zoom_or_export_goes_even_if_nothing_is_to_be_done(snakemake, project, config):
    config["flare"]["f"] |= {"zoom": {}, "export_fcs": False}
    before = contents(project / "results")
    snakemake(project, config, TABLES, "--dry-run")
    assert contents(project / "results") == before
    assert "Nothing to be done" in snakemake(project, config, TABLES)
    assert not {"zoom", "fcs", "sorting", "report.html"} & {path.name for path in (project / F).iterdir()}


def test_a_deleted_file_is_written_again(snakemake, first_run, project, config):
    (project / F / "fcs/samples/a.fcs").unlink()
    shutil.rmtree(project / F / "sorting")
    assert rules_run(snakemake(project, config)) == {"export_fcs", "plan_sorting", "report_events", "all"}
    assert results(project) == results(first_run)


def test_a_model_may_lie_in_the_folder_of_an_analysis_that_is_gone(snakemake, project):
    before = contents(project / "results")
    config = {"flare": {"g": {"samples": "sheet.tsv", "model": str(F / "model.npz")}}}
    assert rules_run(snakemake(project, config, "results/flare/g/populations.tsv")) == {"assign_events", "write_tables"}
    assert before.items() <= contents(project / "results").items()


def test_an_analysis_may_go_on_with_its_own_model(snakemake, project, config):
    model = (project / F / "model.npz").read_bytes()
    config["flare"]["f"]["model"] = str(F / "model.npz")
    assert rules_run(snakemake(project, config, TABLES)) == {"assign_events", "write_tables"}
    assert (project / F / "model.npz").read_bytes() == model


def test_an_analysis_waits_for_the_model_of_another_however_it_is_spelt(snakemake, project, config):
    config["flare"]["f"]["max_rounds"] = 2
    config["flare"]["g"] = {"samples": "sheet.tsv", "model": str(project / F / "model.npz")}
    assert "train_model" in rules_run(snakemake(project, config, "results/flare/g/populations.tsv", "--dry-run"))


def test_a_model_that_the_user_put_in_the_place_of_another_is_noticed(snakemake, project, config):
    config["flare"]["g"] = {"samples": "sheet.tsv", "model": str(F / "model.npz")}
    snakemake(project, config, "results/flare/g/work/model.npz")
    flare.run(project / "sheet.tsv", seed=1).model.save(project / F / "model.npz")
    os.utime(project / F / "model.npz", (0, 0))
    assert rules_run(snakemake(project, config, "results/flare/g/work/model.npz", "--dry-run")) == {"assign_events"}


def test_what_was_made_while_a_sheet_changed_is_removed(tmp_path, config):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "rarecells.cli", "run", F / "model.npz"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        next(line for line in run.stdout if "FLARE f: Fit" in line)
        save_sheet(tmp_path / "sheet.tsv", "a")
        assert "sheet.tsv changed during the run" in run.stdout.read().splitlines()[-1]
    assert run.returncode
    assert not (tmp_path / F / "model.npz").exists()


def test_only_its_own_log_makes_a_plainly_named_file_a_result(tmp_path):
    for name, content in {"trials/1.parquet": "PAR1", "work/scores.npz": "PK", "plots/compare_a.svg": "<?xml"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)
    assert recognised(tmp_path) == set()
    (tmp_path / "logs").mkdir()
    for job in ("score_genes", "compare_b", "plant_cells.0"):
        (tmp_path / f"logs/{job}.log").write_text("12:00:00 step: Started on node.")
    assert {path.name for path in recognised(tmp_path) if path.suffix != ".log"} == {"scores.npz"}


@pytest.fixture
def released(tmp_path, config):
    """The project, with what commit dd8eb91 wrote for it."""
    with tarfile.open(RELEASED) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_released_results_are_replaced_but_not_the_users_files_among_them(snakemake, first_run, released, config):
    notes = add_notes(released)
    shutil.copy(released / F / "figures/populations.svg", released / F / "figures/for the poster.svg")
    shutil.copytree(released / F / "zoom/z", released / F / "zoom/z before")
    notes |= {name: content for name, content in results(released).items() if "poster" in name or "before" in name}
    snakemake(released, config)
    assert notes.items() <= contents(released).items()
    assert {name: content for name, content in results(released).items() if name not in notes} == results(first_run)


def test_a_released_table_with_a_column_of_the_users_is_theirs(snakemake, released, config):
    header, *rows = (released / TABLES).read_text().splitlines()
    (released / TABLES).write_text(f"{header}\tname\n" + "".join(f"{row}\tT cells\n" for row in rows))
    assert f"{TABLES} was not written by rarecells" in refusal(snakemake, released, config)


def test_a_released_table_that_is_newer_than_its_run_was_edited(released):
    (record,) = (released / "results/runs").iterdir()
    record.write_text(json.dumps({"ended": f"{datetime.now(UTC):%FT%TZ}"}))
    assert released / TABLES in recognised(released / F)
    os.utime(released / TABLES, (time.time() + 1,) * 2)
    assert released / TABLES not in recognised(released / F)


def test_released_files_open_whole(released):
    flare.Model.load(released / F / "model.npz").save(released / "again.npz")
    with np.load(released / F / "model.npz") as stored, np.load(released / "again.npz") as again:
        for name in set(stored) - {"format_version", "description", "thresholds"}:
            np.testing.assert_equal(again.get(name, stored[name][:0] if stored[name].ndim else None), stored[name])
    applied = flare.run(released / "sheet.tsv", model=released / F / "model.npz").tables["populations"]
    _, *rows = (line.split("\t") for line in (released / TABLES).read_text().splitlines())
    assert [[name, str(size)] for name, size in applied[["population", "n_events"]].to_numpy()] == [r[:2] for r in rows]
    cells = anndata.read_h5ad(released / "results/ciara/c/result.h5ad")
    assert (cells.n_obs, cells.uns["ciara"]["format_version"]) == (120, 1)


def test_the_api_replaces_only_its_own_files(released):
    save_sheet(released / "samples.tsv", "a")
    result, before = flare.run(released / "samples.tsv"), contents(released)
    for write in (result.write, lambda folder: result.model.save(folder / "samples.tsv")):
        with pytest.raises(InputError, match=r"samples\.tsv"):
            write(released)
    assert contents(released) == before

    (released / F / "events/mine.parquet").write_text("mine")
    result.write(released / F)
    assert set(contents(released / F / "events")) == {"a.parquet", "mine.parquet"}
    flare.run(released / "sheet.tsv").write(released / F)
    assert set(contents(released / F / "events")) == {"a.parquet", "b.parquet", "mine.parquet"}
    result.write(released / F)
    assert set(contents(released / F / "events")) == {"a.parquet", "mine.parquet"}
