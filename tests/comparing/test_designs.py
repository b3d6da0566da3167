"""Covariates, trends and factors, from the sheet to the table."""

import numpy as np
import pandas as pd
import pytest

from rarecells.comparing.designs import sheet_design
from rarecells.composition import contrasts
from rarecells.errors import InputError
from rarecells.flare.design import check_design
from rarecells.io.sheets.samples import design_rows
from rarecells.io.sheets.variables import as_numbers
from rarecells.options.flare import TableOptions
from rarecells.options.sheets import CytometryRow

TREATED = {"contrasts": [["b", "a"]]}


def design_of(columns, **keys):
    rows = design_rows(pd.DataFrame(columns).rename(index="s{}".format), CytometryRow)
    check_design(rows, options := TableOptions.check(keys), [], needs_training=True, source="sheet.tsv")
    return sheet_design(rows, options)


def compared(design, log_changes, pairs=(), seed=0, spread=0.25):
    """Population 0 is moved by `log_changes`."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, spread, (len(design), 20))
    logs[:, 0] += log_changes
    counts = pd.DataFrame(rng.poisson(500 * np.exp(logs)), design.index)
    return contrasts(counts, pd.Series(100_000, design.index), design, pairs)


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
