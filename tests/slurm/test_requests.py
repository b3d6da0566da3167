"""What jobs ask Slurm for, as a dry run with the profile shows it."""

import re

import numpy as np
import pytest
from anndata import AnnData
from scipy.sparse import csr_array

from rarecells.workflow.inputs import files_read
from rarecells.workflow.resources import loaded_mb

GIGABYTE = 10**9


def hollow_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.fixture
def requests(snakemake, tmp_path, pytestconfig):
    """By the output's folder and the rule."""
    for name, size in (("small", 1000), ("large", 2 * GIGABYTE)):
        hollow_file(tmp_path / f"{name}.fcs", size)
        hollow_file(tmp_path / f"{name}.mtx", size)
        for names in ("barcodes", "features"):
            (tmp_path / f"{names}.tsv").touch()
        (tmp_path / f"{name}.csv").write_text(f"sample,path\na,{name}.fcs\n")
    flare = {"a": {"samples": "small.csv"}, "b": {"samples": "large.csv"}, "c": {"samples": "large.csv", "ranks": 4}}
    config = {"ciara": {"a": {"input": "large.mtx"}, "b": {"input": "small.mtx"}}, "flare": flare}

    def dry_run(*flags):
        output = snakemake(tmp_path, config, "--dry-run", "--profile", pytestconfig.rootpath / "slurm", *flags)
        jobs = re.findall(r"(?s)rule (\w+):.*?(?:output: results/(\w+/\w+).*?)?resources: (.*?)\n", output)
        return {(folder, rule): dict(re.findall(r"(\w+)=([^,]*)", text)) for rule, folder, text in jobs}

    return dry_run


def test_memory_and_time_follow_the_size_of_each_analysis(requests):
    found = requests()
    for small, large, rule in (("ciara/b", "ciara/a", "quality_control"), ("flare/a", "flare/b", "write_tables")):
        assert int(found[small, rule]["mem_mb"]) < 2000 < 6000 < int(found[large, rule]["mem_mb"])
        assert int(found[small, rule]["runtime"]) < 20 < 60 < int(found[large, rule]["runtime"])
    assert int(found["ciara/a", "call_populations"]["mem_mb"]) == pytest.approx(3500, abs=1)
    alone, spread = found["flare/b", "train_model"], found["flare/c", "train_model"]
    assert not {"mpi", "mem_mb_per_cpu"} & set(alone)
    assert int(spread["mem_mb"]) < int(alone["mem_mb"]) / 2
    assert int(spread["mem_mb_per_cpu"]) * 2 == pytest.approx(int(spread["mem_mb"]), abs=1)


def test_what_the_user_sets_wins(requests):
    found = requests("--default-resources", "runtime=7", "--set-resources", "train_model:mem_mb=777")
    assert {each["runtime"] for each in found.values()} == {"7"}
    assert found["flare/c", "train_model"]["mem_mb"] == "777"
    assert "mem_mb_per_cpu" not in found["flare/c", "train_model"]
    assert int(found["ciara/a", "quality_control"]["mem_mb"]) > 6000


def test_a_compressed_matrix_counts_at_its_size_in_memory(tmp_path):
    counts = csr_array(np.random.default_rng(0).poisson(0.5, (2000, 1000)).astype(np.float32))
    AnnData(counts).write_h5ad(tmp_path / "a.h5ad", compression="gzip")
    assert loaded_mb(tmp_path / "a.h5ad") == pytest.approx((counts.data.nbytes + counts.indices.nbytes) / 1e6)


def test_of_a_pipelines_folder_only_the_counts_are_measured(tmp_path):
    (matrix := tmp_path / "outs" / "filtered_feature_bc_matrix").mkdir(parents=True)
    read = [matrix / name for name in ("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz")]
    for file in (*read, tmp_path / "outs" / "possorted_genome_bam.bam"):
        file.touch()
    assert files_read(tmp_path) == read
