from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from anndata import read_h5ad
from scipy.sparse import csr_array

from rarecells import ciara, flare
from rarecells.comparing.designs import cell_design
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import read_table
from rarecells.options.downstream import CompositionOptions
from rarecells.report.states import change_words, state_points, state_sections

STIMULATED = {"contrasts": [["stim", "ctrl"]]}
DESIGN = pd.DataFrame({"condition": ["ctrl", "stim"] * 4, "donor": np.repeat(list("wxyz"), 2)}, list("abcdefgh"))


@pytest.fixture(scope="module")
def stimulated(tmp_path_factory):
    """pS6 rises by 2 in the B cells, and CD45, which the model shifts as staining, by 0.8 in all cells."""
    rng, is_b, samples = np.random.default_rng(0), np.arange(400) < 100, {}
    for name, is_on in (DESIGN["condition"] == "stim").items():
        means = np.column_stack([4 * is_b, 4 * ~is_b, np.full(400, 3 + 0.8 * is_on), 2 * is_on * is_b, np.ones(400)])
        samples[name] = pd.DataFrame(
            rng.normal(means + rng.normal(0, 0.05, 5), 0.4), columns=[*"BT", "CD45", "pS6", "pErk"]
        )
    panel = tmp_path_factory.mktemp("states") / "panel.tsv"
    panel.write_text("channel\tuse\nB\ttype\nT\ttype\nCD45\ttype\npS6\tstate\npErk\tstate\n")
    return flare.run(samples, design=DESIGN, panel=panel, **STIMULATED)


def test_markers_that_respond_are_changes_of_state(stimulated):
    b_cells, t_cells = stimulated.events("a")["population"][[0, 399]]
    changed = stimulated.tables["states"].query("q_value <= 0.05").set_index(["population", "marker"])["difference"]
    expected = {(b_cells, "pS6"): 2, (b_cells, "CD45"): 0.8, (t_cells, "CD45"): 0.8}
    assert changed.to_dict() == pytest.approx(expected, abs=0.15)
    assert stimulated.tables["states_tested"]["n_tested"].tolist() == [5, 5]


def test_the_largest_change_is_said_first_and_drawn(stimulated):
    b_cells = stimulated.events("a")["population"][0]
    overall, first = state_points(stimulated.tables, {b_cells: "B cells"})
    assert overall.lead == "stim against ctrl: marker levels changed within 2 of 2 tested populations."
    assert " ".join(first).startswith("• pS6 in B cells rises by 2")
    assert "define the populations changed too (CD45)" in overall.text
    [section] = state_sections(stimulated.tables)
    assert str(section.figures[0].drawing).count("<circle") == 8


def test_a_marker_that_one_file_lacks_and_unusual_columns(stimulated, tmp_path):
    samples = {
        each.name: pd.DataFrame(each.read_channels(0, 400), columns=each.channels) for each in stimulated.samples
    }
    samples["a"].pop("pS6")
    design = DESIGN.assign(**{"condition": None, "site": ["01", "02"] * 4, "mg/kg": np.repeat([1, 2, 3, 4.5], 2)})
    result = flare.run(samples, design=design, model=stimulated.model, factors="site", covariates="mg/kg")
    first = result.tables["states"].query("marker == 'pS6'").iloc[0]
    assert first["difference"] == pytest.approx(2, abs=0.2) and first["q_value"] < 0.05
    assert first["n_samples_lacking"] == 1

    result.write(tmp_path / "tables")
    [section] = state_sections({path.stem: read_table(path) for path in tmp_path.glob("tables/state*.tsv")})
    assert str(section.figures[0].drawing).count("<circle") == 7
    result.to_anndata().write_h5ad(tmp_path / "events.h5ad")
    assert read_h5ad(tmp_path / "events.h5ad").obs["covariate_mg_kg"].max() == 4.5


def test_medians_are_not_quoted_against_an_adjusted_difference():
    assert change_words({"difference": 0.5, "median_reference": 1.6, "median_condition": 1.3}) == "rises by 0.5"


def test_a_library_of_cases_and_controls_is_a_sample_for_each_donor():
    cells = pd.DataFrame({"sample": list("LLMM"), "donor": list("wxyz"), "condition": ["ctrl", "stim"] * 2})
    table = cell_design(cells, CompositionOptions.check(STIMULATED)).table
    assert table["condition"].to_dict() == {"L, w": "ctrl", "L, x": "stim", "M, y": "ctrl", "M, z": "stim"}


def counted_cells(split):
    """Four types in eight samples. Genes 0 to 4 rise eightfold in type 0, which has two clusters if `split`."""
    rng, types, samples = np.random.default_rng(0), np.arange(960) % 4, np.repeat(DESIGN.index, 120)
    cells = DESIGN.loc[samples].rename_axis("sample").reset_index()
    means = rng.lognormal(0, 1, (4, 300))[types] * rng.lognormal(0, 0.1, (8, 300)).repeat(120, axis=0)
    has_responded = (cells["condition"] == "stim") & (types == 0)
    means[has_responded, :5] *= 8
    genes = pd.DataFrame(index=[f"g{number}" for number in range(300)])
    table = pd.DataFrame({"cluster": np.where(has_responded & split, "4", types.astype(str)), "population": None})
    expression = Expression(csr_array(rng.poisson(means).astype(np.float32)), np.ones(960, np.float32), cells, genes)
    return SimpleNamespace(expression=expression, tables={"cells": table})


@pytest.mark.parametrize("split", [False, True])
def test_genes_that_respond_are_found_even_if_they_split_their_cluster(split):
    states = ciara.measure_states(counted_cells(split), **STIMULATED)["states"]
    changed = states.query("q_value <= 0.001")
    assert set(changed["gene"]) == {f"g{number}" for number in range(5)}
    assert changed["log2_fold_change"].tolist() == pytest.approx([3] * 5, abs=0.5)
    [groups] = {frozenset([row.population, row.joined_with]) - {""} for row in changed.itertuples()}
    assert groups == ({"0", "4"} if split else {"0"})


def test_without_replicates_there_are_changes_but_no_test():
    calls = counted_cells(False)
    calls.expression.cells.pop("donor")
    found = ciara.measure_states(calls, sample_column="condition", **STIMULATED)
    assert found["states"]["q_value"].isna().all() and set(found["states"]["gene"][:5]) == {f"g{n}" for n in range(5)}
    assert "at least 2 biological replicates" in next(state_points(found.tables)).text
