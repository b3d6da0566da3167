"""Covariates, trends and factors, from the sheet to the table."""

import numpy as np
import pandas as pd
import pytest

from rarecells.comparing.designs import sheet_design
from rarecells.comparing.questions import Question
from rarecells.composition import contrasts
from rarecells.errors import InputError
from rarecells.flare.design import check_design
from rarecells.io.sheets.samples import design_rows
from rarecells.io.sheets.variables import as_numbers
from rarecells.options.flare import TableOptions
from rarecells.options.sheets import CytometryRow
from rarecells.report.replicates import comparison

TREATED = {"contrasts": [["b", "a"]]}


def design_of(columns, **keys):
    rows = design_rows(pd.DataFrame(columns).rename(index="s{}".format), CytometryRow)
    check_design(rows, options := TableOptions.check(keys), [], needs_training=True, source="sheet.tsv")
    return sheet_design(rows, options)


def compared(design, log_changes, pairs=(), seed=0, spread=0.25, depths=1):
    """Population 0 is moved by `log_changes`."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, spread, (len(design), 20))
    logs[:, 0] += log_changes
    counts = pd.DataFrame(rng.poisson(500 * np.exp(logs) * np.reshape(depths, (-1, 1))), design.index)
    return contrasts(counts, pd.Series(100_000 * depths, design.index), design, pairs)


def changes_of_first(table):
    """As natural logs, by question."""
    return (table.query("population == 0").set_index("condition")["log2_fold_change"] * np.log(2)).to_dict()


def test_a_trend_is_found_where_no_pair_of_doses_differs():
    doses = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 2)
    design = design_of({"dose": doses, "condition": [f"{dose} mg" for dose in doses]}, trends=["Dose"])
    pairs = [(name, "0.0 mg") for name in design["condition"].unique()[1:]]
    tables = [compared(design, np.repeat(np.linspace(0, 0.9, 8), 2), pairs, seed) for seed in range(5)]
    found = pd.concat(tables).query("q_value <= 0.05")
    trends = found.query("condition == 'dose' and reference == ''")
    assert trends["population"].tolist() == [0] * 5 and len(found) - len(trends) <= 1
    assert trends["log2_fold_change"].mean() == pytest.approx(0.9 / np.log(2), abs=0.2)


def test_subjects_that_each_drift_their_own_way_are_no_trend():
    design = design_of({"day": np.tile(range(12), 4), "mouse": np.repeat(list("wxyz"), 12)}, trends="day")
    days = np.tile(np.linspace(0, 1, 12), 4)
    assert compared(design, days * np.repeat([3, -1, 2, 0], 12))["q_value"].min() > 0.05
    assert compared(design, days + np.repeat([3, -1, 2, 0], 12)).query("q_value <= 0.05")["population"].tolist() == [0]


def test_a_few_long_series_do_not_pass_for_many_subjects():
    mice, days = np.repeat(range(5), [8, 8, 3, 2, 2]), np.array([*range(8), *range(8), 0, 1, 2, 0, 1, 0, 7])
    design, rng = design_of({"day": days, "mouse": mice}, trends="day"), np.random.default_rng(0)
    p_values = []
    for _ in range(5):
        logs = rng.normal(0, 0.2, (len(days), 200)) + rng.normal(0, 0.15, (5, 200))[mice] * days[:, None]
        counts = pd.DataFrame(rng.poisson(300 * np.exp(logs)), design.index)
        p_values += list(contrasts(counts, pd.Series(10**6, design.index), design, [])["p_value"])
    # Of 1,000 exact p-values, 5% fall below 0.05, give or take 1.4%.
    assert np.mean(np.array(p_values) <= 0.05) == pytest.approx(0.05, abs=0.014)


def test_more_cells_from_one_tissue_are_no_change():
    columns = {"condition": np.repeat(list("ab"), 10), "mouse": np.repeat(range(10), 2), "tissue": list("xy") * 10}
    design, depths = design_of(columns, covariates="tissue", **TREATED), np.array([1, 0.1] * 5 + [0.1, 1] * 5)
    table = compared(design, np.tile([0, 2], 10), [("b", "a")], depths=depths)
    assert changes_of_first(table) == pytest.approx({"b": 0}, abs=0.3) and table["q_value"].min() > 0.05


def test_a_drug_is_not_adjusted_for_its_own_dose():
    columns = {"condition": np.repeat(list("abbcc"), 3), "dose": np.repeat([0, 1, 10, 1, 10], 3)}
    design = design_of(columns, trends="dose", **TREATED)
    table = compared(design, np.repeat([0, 0.7, 1.4, 0.7, 1.4], 3), [("b", "a")], spread=0.1)
    assert changes_of_first(table) == pytest.approx({"b": 1.1, "dose": 1.4}, abs=0.25)
    assert comparison(design, Question("condition", "b", "a")).endswith("cannot be told apart from that of dose.")


def test_a_trend_is_tested_beside_conditions_that_name_their_day():
    design = design_of(
        {"condition": np.repeat(["a1", "a7", "b1", "b7"], 3), "day": np.repeat([1, 7] * 2, 3)}, trends="day"
    )
    assert changes_of_first(compared(design, design["trend_day"] == 7)) == pytest.approx({"day": 1}, abs=0.3)


def test_a_trend_ends_at_the_last_dose_with_events():
    design = design_of({"dose": np.repeat([0, 1, 2, 3], 3)}, trends="dose")
    table = compared(design, design["trend_dose"], spread=0.1, depths=np.repeat([1, 0], 6))
    assert changes_of_first(table) == pytest.approx({"dose": 1}, abs=0.25)


def test_a_test_sample_may_have_no_dose():
    design = design_of({"dose": [*"001122", ""], "role": ["train"] * 6 + ["test"]}, trends="dose")
    table = compared(design, np.array([0, 0, 0.5, 0.5, 1, 1, 5]), spread=0.1)
    assert changes_of_first(table) == pytest.approx({"dose": 1}, abs=0.25)


def test_a_contrast_that_a_factor_repeats_is_asked_once():
    design = design_of({"condition": list("aabbcc")}, factors="condition", **TREATED)
    table = compared(design, 0, [("b", "a")]).query("population == 0")
    assert sorted(table["condition"] + table["reference"]) == ["ba", "ca", "cb"]


def test_batches_can_be_compared():
    design = design_of({"batch": list("xxxyyy")}, factors="batch")
    assert changes_of_first(compared(design, np.repeat([0, 1], 3), spread=0.1)) == pytest.approx({"y": 1}, abs=0.25)


def test_a_covariate_that_undoes_the_pairing_is_announced(caplog):
    ages = [30, 31, 40, 41, 50, 51, 60, 61]
    design_of({"condition": list("ab") * 4, "donor": list("wwxxyyzz"), "age": ages}, covariates="age", **TREATED)
    assert (
        "tested as unpaired: the pairs allow no test of their own, as condition is confounded with age" in caplog.text
    )


def test_a_covariate_explains_what_looks_like_a_change():
    columns = {
        "condition": list("aaaaaaaabbbbbbbb"),
        "sex": list("FFFFFFfMFMMMMMMm"),
        "age": np.tile([30, 41, 55, 62], 4),
    }
    changes = 2 * (np.char.lower(columns["sex"]) == "m") + 0.02 * columns["age"]
    plain, adjusted = (
        compared(design_of(columns, covariates=names, **TREATED), changes, [("b", "a")])
        .query("population == 0")
        .iloc[0]
        for names in ([], ["sex", "age"])
    )
    assert plain["log2_fold_change"] > 1.5 and abs(adjusted["log2_fold_change"]) < 0.5 and adjusted["q_value"] > 0.5


def test_a_factor_compares_every_two_groups_within_subjects():
    columns = {"tissue": ["blood", "spleen", "liver"] * 4, "donor": np.repeat(list("wxyz"), 3)}
    table = compared(design_of(columns, factors=["tissue"]), np.tile([0, 0, 1.5], 4) + np.repeat([0, 2, -1, 1], 3))
    found = table.query("q_value <= 0.05")[["variable", "condition", "reference", "population"]]
    assert sorted(map(tuple, found.to_numpy())) == [("tissue", "liver", "blood", 0), ("tissue", "liver", "spleen", 0)]


def test_a_trend_is_adjusted_for_a_condition_that_it_does_not_restate():
    ages = [20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75]
    design = design_of({"condition": list("aaaababbabbb"), "age": ages}, trends=["age"])
    assert (
        abs(compared(design, 3 * (design["condition"] == "b")).query("population == 0")["log2_fold_change"].item())
        < 0.7
    )


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["0", "0,5 mg", "10mg", "1e2 MG"], [0, 0.5, 10, 100]),
        (["day -1", "Day 0", "day7"], [-1, 0, 7]),
        (["day-1", "day-7"], [1, 7]),
        (["1 week", "2 weeks"], [1, 2]),
    ],
)
def test_numbers_as_people_type_them(labels, numbers):
    assert as_numbers(labels, "dose", "sheet") == numbers


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"sex": list("FFFMMM")}, {"covariates": ["sex"]}, "condition is confounded with sex"),
        ({"sex": list("FMFMFM")}, {"covariates": ["sx"]}, 'no column "sx" for `covariates`. Did you mean "sex"'),
        ({"age": [1, 2, "NA", 4, 5, 6]}, {"covariates": ["age"]}, 'no value for the sample "s2"'),
        ({"age": [1, 2, ">80", 4, 5, 6]}, {"covariates": ["age"]}, '">80" in the column "age" is no number'),
        ({"dose": ["0", "1 uM", "10 nM"] * 2}, {"trends": ["dose"]}, "differ in their unit"),
        ({"dose": ["0", "1,000", "10"] * 2}, {"trends": ["dose"]}, "thousands or decimals"),
        ({"dose": ["0,5", "1.000", "10"] * 2}, {"trends": ["dose"]}, "thousands or decimals"),
        ({"dose": [1, 2, 3] * 2, "batch": list("xyzxyz")}, {"trends": ["dose"]}, "dose is confounded with batch"),
        ({"day": range(6), "subject": "one"}, {"trends": ["day"]}, "a trend needs two or more values, and 4 subjects"),
        ({"site": "here"}, {"factors": ["site"]}, "needs 2 to 8 groups"),
    ],
)
def test_a_design_that_cannot_answer_is_refused(columns, keys, message):
    with pytest.raises(InputError, match=f"^sheet.tsv.*{message}"):
        design_of({"condition": list("aaabbb")} | columns, **keys, **TREATED)


def test_a_contrast_with_no_test_is_announced(caplog):
    design_of({"condition": list("aabb"), "batch": list("1122")}, **TREATED)
    assert "for b against a, no test is possible: condition is confounded with batch" in caplog.text
