"""The demo's tables on two nodes, with one job killed and two pre-empted, against a run on this machine."""

import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.xdist_group("slurm-demo")

TABLES = [f"results/{folder}/populations.tsv" for folder in ("ciara/demo", "flare/demo", "flare/demo/zoom/stem")]


@pytest.fixture(scope="module")
def runs(on_slurm, snakemake, tmp_path_factory):
    cluster, local = tmp_path_factory.mktemp("a cluster"), tmp_path_factory.mktemp("local")
    flags = *TABLES, "--profile", "slurm", "--slurm-init-seconds-before-status-checks", "2"
    disturbed = [sys.executable, Path(__file__).with_name("disturb.py"), cluster]
    with on_slurm(cluster, *flags, inside=disturbed, program=("rarecells.cli", "demo")) as submitting:
        snakemake(local, None, *TABLES)
    assert submitting.returncode == 0, (cluster / "terminal.txt").read_text()
    return cluster, local


def jobs_of(rule, runs):
    jobs = pd.read_csv(runs[0] / "jobs.txt", sep="|")
    return jobs[jobs["Comment"].str.startswith(f"rule_{rule}_")]


def tables(folder):
    found = (path for pattern in ("*.tsv", "events/*.parquet") for path in (folder / "results").rglob(pattern))
    return {path.relative_to(folder): path.read_bytes() for path in found}


def test_the_tables_are_those_of_a_local_run(runs):
    on_cluster, local = map(tables, runs)
    assert set(map(Path, TABLES)) < set(local) == set(on_cluster)
    assert [path for path in local if on_cluster[path] != local[path]] == []


@pytest.mark.parametrize("log", ["logs/train_model.log", "logs/assign_events.log", "zoom/stem/logs/fit_zoom.log"])
def test_ranks_run_on_both_nodes_with_threads_in_each(log, runs):
    text = (runs[0] / "results/flare/demo" / log).read_text()
    assert "rank 0: Started on node1. Threads: 2." in text
    assert "rank 1: Started on node2. Threads: 2." in text


def test_a_killed_job_is_retried_with_twice_the_memory_and_time(runs):
    jobs = jobs_of("train_model", runs)
    assert jobs["State"].tolist() == ["CANCELLED", "COMPLETED"]
    assert "training samples (trying again)" in (runs[0] / "terminal.txt").read_text()
    memory, minutes = jobs["MinMemory"].str.removesuffix("M").astype(int), jobs["TimeLimit"].str.removesuffix(":00")
    assert memory.iloc[1] == pytest.approx(2 * memory.iloc[0], abs=1)
    assert int(minutes.iloc[1]) == 2 * int(minutes.iloc[0])


@pytest.mark.parametrize("rule", ["assign_events", "fit_zoom"], ids=["site requeues", "site cancels"])
def test_a_preempted_job_starts_again(rule, runs):
    jobs = jobs_of(rule, runs)
    assert jobs["RestartCnt"].iloc[0] == 1
    assert jobs["State"].iloc[-1] == "COMPLETED"


def test_a_second_run_does_nothing_wherever_the_first_ran(runs, snakemake):
    for folder in runs:
        assert "Nothing to be done" in snakemake(folder, None, *TABLES)
