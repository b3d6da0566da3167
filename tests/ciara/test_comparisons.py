"""Matching by markers, multi-omics and composition."""

from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

from downstream_data import plotted_text, population_of
from rarecells import ciara
from rarecells.ciara.report.page import replicate_notes
from rarecells.errors import InputError
from rarecells.io.sheets.gene_lists import read_marker_lists
from rarecells.kernels.cells.genes.overlaps import overlaps
from rarecells.options.downstream import CompositionOptions
from rarecells.simulate.counts import simulate_counts

pytestmark = pytest.mark.xdist_group("comparisons")


def mouse(cells):
    return anndata.AnnData(cells.X, cells.obs, pd.DataFrame(index="m_" + cells.var_names))[:, ::-1].copy()


@pytest.fixture(scope="module")
def halves():
    """Both have rare1. Only the first has rare2, and only the second rare3."""
    adata = simulate_counts(1600, n_genes=600, rare_sizes=[24, 24, 24])
    first, second = adata[:800], adata[800:]
    return first[first.obs["truth"] != "rare3"].copy(), second[second.obs["truth"] != "rare2"].copy()


@pytest.fixture(scope="module")
def first(halves):
    return ciara.run(halves[0], qc=False)


@pytest.fixture(scope="module")
def empty():
    return ciara.run(simulate_counts(200, n_genes=600, n_common=1), qc=False)


def pairs(table, column):
    return table.loc[table[column], ["population", "other"]].to_numpy().tolist()


def test_overlaps_are_fishers_one_sided_test():
    rng = np.random.default_rng(0)
    left, right = ([rng.choice(60, size, replace=False) for size in sizes] for sizes in ([0, 5, 30], [1, 20, 60]))
    found = overlaps(left, right, 60)
    for row, column in np.ndindex(3, 3):
        both, first, second = len(set(left[row]) & set(right[column])), len(left[row]), len(right[column])
        table = [[both, first - both], [second - both, 60 - first - second + both]]
        assert np.exp(found.log_p_value[row, column]) == pytest.approx(fisher_exact(table, "greater").pvalue)
        assert found.jaccard[row, column] == pytest.approx(both / (first + second - both))


def test_only_the_type_in_both_analyses_is_matched_over_the_genes_that_both_measured(first, halves):
    second = ciara.run(halves[1][:, 100:].copy(), qc=False)
    found = ciara.compare(first, second)
    assert pairs(found["matches"], "matched") == [[population_of(first, "rare1"), population_of(second, "rare1")]]
    detected = [np.asarray(half.X.sum(axis=0)).ravel()[100:] > 0 for half in halves]
    assert set(found["matches"]["n_genes"]) == {np.sum(detected[0] & detected[1])}
    assert {"R1", "R2"} <= plotted_text(found)


def test_species_are_matched_by_one_to_one_orthologs_in_any_column_order(first, halves, tmp_path):
    second = ciara.run(mouse(halves[1]), qc=False)
    with pytest.raises(InputError, match=r"share only 0 genes.*`orthologs`"):
        ciara.compare(first, second)
    rows = ["Mouse gene;Type;Human gene", *(f"m_{gene};ortholog;{gene}" for gene in halves[0].var_names)]
    (path := tmp_path / "orthologs.csv").write_text("\n".join(rows))
    matches = ciara.compare(first, second, orthologs=path)["matches"]
    assert pairs(matches, "matched") == [[population_of(first, "rare1"), population_of(second, "rare1")]]

    best = matches["shared_markers"][matches["matched"]].item().split(", ")[0]
    path.write_text("\n".join([*rows, f"m_undetected;ortholog;{best}"]))
    fewer = ciara.compare(first, second, orthologs=path)["matches"]
    assert fewer["n_genes"][0] == matches["n_genes"][0] - 1
    assert best not in fewer["shared_markers"][fewer["matched"]].item().split(", ")


def test_genes_named_by_id_are_paired_by_their_symbols(first, halves):
    var = pd.DataFrame({"symbol": halves[1].var_names}, [f"ENSG{number:011}.2" for number in range(600)])
    second = ciara.run(anndata.AnnData(halves[1].X, halves[1].obs, var), qc=False)
    assert ciara.compare(first, second)["matches"]["matched"].sum() == 1


def test_a_list_of_markers_names_its_population(first):
    name = population_of(first, "rare2")
    markers = first.markers["gene"][first.markers["population"] == name]
    lists = {"$tuft^$": [*markers[:5].str.upper(), "absent"], "one gene": markers[:1], "unknown": ["absent"]}
    found = ciara.suggest_names(first, lists)
    [row] = found["suggested_names"].query("suggested").itertuples()
    assert (row.population, row.name, row.n_listed, row.n_shared) == (name, "$tuft^$", 5, 5)
    assert "$tuft^$" in plotted_text(found)
    with pytest.raises(InputError, match="no gene that the data detect"):
        ciara.suggest_names(first, {"unknown": ["absent"]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("long.tsv", "name\tgene\nT cell\tCD3D\nT cell\tCD3E\n001\tNA\n"),
        ("excel.csv", '\ufeffMy markers\r\n\r\nGenes;Cell type\r\n"CD3D, CD3E";T cell\r\nNA;001\r\n'),
        ("unquoted.csv", "name,markers\nT cell,CD3D,CD3E\n001,NA\n"),
        ("sets.gmt", "T cell\tabout\tCD3D\tCD3E\n001\t\tNA\n"),
    ],
)
def test_marker_lists_are_read_as_people_write_them(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_marker_lists(tmp_path / name) == {"T cell": ["CD3D", "CD3E"], "001": ["NA"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [("T,CD3D\n", "no header"), ("name,gene\n", "lists no gene"), ("name,gene\nT,CD3D\n,CD3E\n", "line 3 has a gene")],
)
def test_a_faulty_marker_list_is_refused(text, message, tmp_path):
    (tmp_path / "lists.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_marker_lists(tmp_path / "lists.csv")


def test_a_second_modality_confirms_only_the_population_that_it_sees(first, halves):
    hidden = first.markers["gene"][first.markers["population"] == population_of(first, "rare2")]
    other = halves[0][:9:-1, ~halves[0].var_names.isin(hidden)].copy()
    second = ciara.run(other, qc=False)
    found = ciara.compare_modalities(first, second)
    populations, overlap = found["populations"], found["overlap"].set_index("candidates")
    assert pairs(populations, "confirmed") == [[population_of(first, "rare1"), population_of(second, "rare1")]]
    assert set(populations["population"]) == set(first.populations["population"])
    cells = [each.cells.set_index("cell").loc[other.obs_names] for each in (first, second)]
    rare = pd.crosstab(*(each["population"].notna() for each in cells))
    assert np.log(overlap.loc["rare", "p_value"]) == pytest.approx(np.log(fisher_exact(rare, "greater").pvalue))
    assert overlap.loc["localized", "n_shared"] == np.all([each["n_localized"] > 0 for each in cells], axis=0).sum()
    assert "by chance" in plotted_text(found)


def test_modalities_without_a_common_cell_are_refused(first, halves):
    with pytest.raises(InputError, match="share no cell"):
        ciara.compare_modalities(first, ciara.run(halves[1][:100].copy(), qc=False))


def test_an_analysis_without_populations_gives_empty_tables_and_says_so(first, empty):
    for found in (
        ciara.compare(first, empty),
        ciara.compare(empty, first),
        ciara.suggest_names(empty, {"a": ["gene1"]}),
    ):
        assert all(table.empty for table in found.tables.values())
        assert any("no populations" in text for text in plotted_text(found))
    found = ciara.compare_modalities(empty, empty)
    assert found["populations"].empty
    assert "No two populations share a cell." in plotted_text(found)


@pytest.fixture(scope="module")
def experiment():
    """rare1 has 15 cells in each treated sample, and none in the controls."""
    cells = simulate_counts(2000, n_genes=400, rare_sizes=[60])
    cells = cells[np.argsort(cells.obs["truth"] != "rare1", kind="stable")].copy()
    numbers = np.concatenate([np.arange(60) % 4, np.arange(1940) % 8])
    cells.obs = cells.obs.assign(
        mouse=[f"m{n}" for n in numbers], condition=np.where(numbers < 4, "treated", "control")
    )
    return ciara.run(cells, qc=False)


def test_composition_finds_the_population_that_a_treatment_brings(experiment):
    found = ciara.measure_composition(experiment, sample_column="mouse", contrasts=[["treated", "control"]])
    [change] = found["contrasts"].query("q_value <= 0.05").itertuples()
    assert (change.population, change.rare, change.n_condition) == (population_of(experiment, "rare1"), True, 4)
    assert change.log2_fold_change > 3
    abundance = found["abundance"]
    totals = abundance.groupby("sample")["n_cells"].sum()
    assert totals.to_dict() == experiment.expression.cells["mouse"].value_counts().to_dict()
    for row in abundance[abundance["rare"]].itertuples():
        assert (row.low, row.high) == pytest.approx(binomtest(row.n_cells, totals[row.sample]).proportion_ci())
    assert {"treated", "m7"} <= plotted_text(found)


def test_cells_are_never_taken_for_replicates(experiment):
    found = ciara.measure_composition(experiment, sample_column="condition", contrasts=[["treated", "control"]])
    assert found["contrasts"]["q_value"].isna().all()
    assert found["contrasts"]["note"].str.contains("at least 2 biological replicates").all()


def with_columns(result, **columns):
    cells = result.expression.cells.rename(columns={"mouse": "sample"})
    cells = cells.assign(**{name: cells["sample"].map(labels) for name, labels in columns.items()})
    return replace(result, expression=replace(result.expression, cell_table=cells))


@pytest.mark.parametrize(("heading", "named"), [("Donor ID", None), ("cage", "cage")])
def test_libraries_of_one_donor_are_one_replicate(heading, named, experiment):
    result = with_columns(experiment, **{heading: lambda sample: int(sample[1]) // 4, "lane": lambda sample: sample})
    keys = {"subject_column": named, "contrasts": [["treated", "control"]]}
    table = ciara.measure_composition(result, **keys)["contrasts"]
    assert table["q_value"].isna().all() and (table["n_condition"] == 1).all()
    said = " ".join(replicate_notes(result.expression, CompositionOptions.check(keys), None))
    assert f'"{heading}": 2 subjects in 8 samples' in said and said.endswith('design: "lane".')


@pytest.mark.parametrize("libraries", [[], ["sample"]])
def test_pooled_donors_are_the_replicates(libraries, experiment):
    cells = with_columns(experiment).expression.cells[["condition", *libraries]].assign(donor=np.arange(2000) % 3)
    result = replace(experiment, expression=replace(experiment.expression, cell_table=cells))
    table = ciara.measure_composition(result, contrasts=[["treated", "control"]])["contrasts"]
    assert (table["n_condition"] == 3).all() and table["q_value"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'sample_column names "sample"'),
        ({"sample_column": "mouse", "condition_column": "truth"}, 'values of "truth", but needs one'),
        ({"sample_column": "mouse", "contrasts": [["treatd", "control"]]}, 'Did you mean "treated"'),
        ({"sample_column": "mouse", "contrasts": [["control", "control"]]}, "with itself"),
    ],
)
def test_a_faulty_design_is_refused(options, message, experiment):
    with pytest.raises(InputError, match=message):
        ciara.measure_composition(experiment, **options)


def test_kang_populations_are_matched_across_the_interferon_treatment(shared):
    cells = anndata.read_h5ad(shared / "rna/kang_ifnb.h5ad")
    results = [ciara.run(cells[cells.obs["batch"] == batch].copy(), qc=False) for batch in ("ctrl", "stim")]
    types = [
        cells.obs["truth"][result.cells["cell"]]
        .groupby(result.cells["population"].to_numpy())
        .agg(lambda x: x.mode()[0])
        for result in results
    ]
    matched = [(types[0][own], types[1][other]) for own, other in pairs(ciara.compare(*results)["matches"], "matched")]
    assert all(own == other for own, other in matched)
    assert {own for own, _ in matched} == set(types[0]) & set(types[1]) >= {"pDC", "Mk", "B Activated"}
