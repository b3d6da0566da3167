"""Follow the manual's worked examples, on simulated stand-ins whose answers are known, and on the real sets."""

import os
import re
import shutil

import pytest

from .manual import GUIDE, Reader, read_table
from .stand_ins import N_BLASTS, N_NK_CELLS, N_PDCS, N_TREGS, write_stand_in

PAGES = ["sample.md", "count.md", "patient.md", "conditions.md", "cluster.md"]
"""In the order of the README, since a page may go on in the folder of an earlier one."""
FLARE = "results/flare/cytometry"
TABLES_ONLY = {
    "tregs": [f"{FLARE}/populations.tsv", f"{FLARE}/zoom/tregs/populations.tsv"],
    "marrow": [f"{FLARE}/populations.tsv"],
    "antigen": [f"{FLARE}/populations.tsv"],
}
"""To save time. The first page's runs write both kinds of report."""


@pytest.fixture(scope="module")
def follow(warm_start):
    variables = os.environ | warm_start | {"RARECELLS_ALSO_WARM": "rarecells.cli", "SLURM_CONF": os.devnull}

    def follow_all(folder, get_set, targets):
        # tests/slurm submits real jobs.
        flags = {page: ["--dry-run"] if page == "cluster.md" else ["--cores", "1"] for page in PAGES}
        return {page: Reader(folder, get_set, variables, flags[page], targets).follow(page) for page in PAGES}

    return follow_all


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("guide")


@pytest.fixture(scope="module")
def readers(follow, home):
    return follow(home, write_stand_in, TABLES_ONLY)


@pytest.fixture
def table(readers, home):
    return lambda path: read_table(home / path)


def test_every_page_is_followed():
    assert {path.name for path in GUIDE.glob("*.md")} == set(PAGES)


def test_the_search_finds_the_rare_cells_and_events(table):
    assert table("blood/results/ciara/cells/populations.tsv")["n_cells"].tolist() == [str(N_PDCS)]
    findings = table(f"mouse/{FLARE}/populations.tsv").query("finding == 'true'")
    assert findings[["n_events", "suggested_name"]].to_numpy().tolist() == [[str(N_NK_CELLS), "NK cell"]]


def test_the_zooms_count_the_cells_that_were_asked_for(table, readers):
    tregs = table(f"tregs/{FLARE}/zoom/tregs/matches.tsv")
    assert tregs[["n_events", "verdict"]].to_numpy().tolist() == [[str(N_TREGS), "present"]] * 18
    assert (
        f"zoom tregs: present in 18 of 18 samples, with {18 * N_TREGS} events."
        in readers["count.md"].quoted_output[1][1]
    )
    pdcs = table("blood/results/ciara/cells/zoom/pdc/matches.tsv")
    assert pdcs[["n_cells", "verdict"]].to_numpy().tolist() == [[str(N_PDCS), "present"]]


def test_only_the_patient_with_blasts_has_a_detection(table):
    found = table(f"marrow/{FLARE}/detections.tsv")[["sample", "detected", "n_events", "gained"]]
    assert found.to_numpy()[:, :3].tolist() == [["patient_7", "true", str(N_BLASTS)], ["patient_26", "false", "0"]]
    assert "CD34_APC" in found["gained"][0]


def test_the_marker_that_responds_is_the_strongest_change(table):
    strongest = (
        table(f"antigen/{FLARE}/states.tsv").sort_values("difference", key=lambda each: -each.astype(float)).iloc[0]
    )
    assert strongest[["condition", "marker", "use"]].tolist() == ["OVA", "CD69", "state"]
    assert float(strongest["difference"]) == pytest.approx(4, abs=0.1)
    assert float(strongest["q_value"]) < 0.05


def test_the_cluster_takes_the_profile_and_plans_the_steps(readers, home):
    assert readers["cluster.md"].misquotations() == []
    assert str(home / "on_cluster/slurm/profile.yaml") in readers["cluster.md"].printed


@pytest.mark.parametrize("page", PAGES)
def test_what_a_page_names_is_there(page, readers, home):
    for quoted, written in readers[page].quoted_tables:
        assert set(quoted) <= set(written)
    made = [path.as_posix() for path in home.rglob("*")]
    for name in re.findall(r"`([\w/]+\.(?:tsv|html|yaml))`", (GUIDE / page).read_text(encoding="utf-8")):
        assert any(path.endswith(f"/{name}") for path in made), name


@pytest.mark.thorough
def test_the_pages_quote_what_the_real_sets_give(follow, shared, tmp_path):
    def copy_set(name, folder):
        if (counts := shared / "rna" / f"{name}.h5ad").exists():
            folder.mkdir()
            shutil.copy(counts, folder)
        else:
            shutil.copytree(shared / "cytometry" / name, folder)

    wrong = {page: reader.misquotations() for page, reader in follow(tmp_path, copy_set, {}).items()}
    assert wrong == {page: [] for page in PAGES}
