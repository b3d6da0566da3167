import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from rarecells.composition import abundance, contrasts

SHARES = np.array([0.4, 0.3, 0.15, 0.08, 0.04, 0.018, 0.002, 0.01])


def study(design, rng, *, fold=1.0, spread=0.25, subject_spread=0.0, batch_fold=1.0):
    """The last population changes by `fold` under "b", and by `batch_fold` in batch "2"."""
    design = pd.DataFrame(design)
    design.index = [f"s{number}" for number in design.index]
    own, rows = {}, []
    for name, row in design.iterrows():
        subject = row.get("subject", name)
        shares = SHARES * own.setdefault(subject, rng.lognormal(0, subject_spread, 8))
        shares *= own.setdefault((subject, row["condition"]), rng.lognormal(0, spread, 8))
        shares[-1] *= (fold if row["condition"] == "b" else 1) * (batch_fold if row.get("batch") == "2" else 1)
        rows.append(rng.multinomial(50_000, shares / shares.sum()))
    counts = pd.DataFrame(rows, design.index, list("ABCDEFGT"))
    return contrasts(counts, counts.sum(axis=1), design, [("b", "a")]).set_index("population")


def test_intervals_are_exact_and_absence_has_an_upper_limit():
    counts = pd.DataFrame({"P": [0, 7, 0], "Q": [1000, 43, 0]}, index=["x", "y", "empty"])
    table = abundance(counts, counts.sum(axis=1), count_column="n").set_index(["sample", "population"])
    assert tuple(table.loc[("y", "P"), ["low", "high"]]) == pytest.approx(binomtest(7, 50).proportion_ci())
    assert tuple(table.loc[("x", "P"), ["fraction", "low", "high"]]) == pytest.approx((0, 0, 0.00368), abs=1e-5)
    assert np.isnan(table.loc[("empty", "P"), "fraction"]) and table.loc[("empty", "P"), "high"] == 1


def test_a_sevenfold_rise_comes_first():
    table = study({"condition": list("aaabbb")}, np.random.default_rng(0), fold=7)
    assert table.index[0] == "T" and table.loc["T", "q_value"] < 0.01
    assert table.loc["T", "log2_fold_change"] == pytest.approx(np.log2(7), abs=0.6)


@pytest.mark.parametrize(("n_replicates", "spread"), [(1, 0.25), (4, 0.25), (4, 0.8)])
def test_no_difference_seldom_gives_a_discovery(n_replicates, spread):
    rng = np.random.default_rng(0)
    design = {"subject": list("123456") * n_replicates, "condition": list("aaabbb") * n_replicates}
    assert np.mean([study(design, rng, spread=spread)["q_value"].min() <= 0.05 for _ in range(100)]) <= 0.05


def test_pairing_finds_what_differences_between_subjects_hide():
    design = {"subject": list("12341234"), "condition": list("aaaabbbb")}
    table = study(design, np.random.default_rng(0), fold=2.5, spread=0.1, subject_spread=1.2)
    assert list(table.index[table["q_value"] <= 0.05]) == ["T"]


def test_batch_is_adjusted_for():
    design = {"condition": list("aaaaabbbbb"), "batch": list("1111212222")}
    table = study(design, np.random.default_rng(0), spread=0.1, batch_fold=8)
    assert abs(table.loc["T", "log2_fold_change"]) < 0.5 and table["q_value"].min() > 0.05


@pytest.mark.parametrize(
    ("design", "reason"),
    [
        ({"condition": list("ab")}, "at least 2 biological replicates"),
        ({"condition": list("aaabbb"), "subject": list("111222")}, "at least 2 biological replicates"),
        ({"condition": list("aaabbb"), "batch": list("111222")}, "confounded with batch"),
        ({"condition": list("aabb"), "batch": list("1213")}, "too few replicates are left"),
    ],
)
def test_without_a_test_there_is_still_a_fold_change(design, reason):
    table = study(design, np.random.default_rng(0), fold=8, spread=0.05)
    assert table["q_value"].isna().all() and table["note"].str.contains(reason).all()
    assert table.index[0] == "T" and table.loc["T", "log2_fold_change"] == pytest.approx(3, abs=0.4)


def compare(counts, totals, conditions, subjects=None):
    design = pd.DataFrame({"condition": list(conditions), "subject": subjects})
    totals = pd.Series(np.broadcast_to(totals, len(design)))
    return contrasts(pd.DataFrame(counts), totals, design, [("b", "a")]).set_index("population").sort_index()


@pytest.mark.parametrize(
    ("sizes", "depths", "spreads"),
    [
        ((30, 30), (5_000, 200_000), (0.3, 0.3)),
        ((3, 12), (100_000, 100_000), (1, 0.3)),
        ((4, 8), (100_000, 100_000), (0.8, 0.4)),
        ((20, 20), (100_000, 100_000), (1, 0.3)),
    ],
)
def test_unequal_depth_or_spread_is_no_change(sizes, depths, spreads):
    rng, totals, tables = np.random.default_rng(0), np.repeat(depths, sizes), []
    for _ in range(40):
        shares = np.geomspace(5e-5, 0.1, 20) * rng.lognormal(0, np.repeat(spreads, sizes), (20, len(totals))).T
        tables.append(compare(rng.poisson(shares * totals[:, None]), totals, np.repeat(["b", "a"], sizes)))
    assert np.mean([table["q_value"].min() <= 0.05 for table in tables]) <= 0.05
    if spreads[0] == spreads[1]:
        assert abs(np.mean([table["log2_fold_change"][0] for table in tables])) < 0.3


def test_a_few_variable_populations_among_steady_ones_are_no_change():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        shares = 0.02 * rng.lognormal(0, np.repeat([0.1, 0.8], [22, 8]), (6, 30))
        alarms += compare(rng.poisson(shares * 100_000), 100_000, "bbbaaa", list("xyzxyz"))["q_value"].min() <= 0.05
    assert alarms <= 5


@pytest.mark.parametrize("n_carriers", [1, 2])
def test_what_a_few_replicates_carry_is_no_change(n_carriers):
    assert compare(5000 * (np.arange(24) < n_carriers), 50_000, "b" * 12 + "a" * 12)["q_value"][0] > 0.05


@pytest.mark.parametrize(("others", "note"), [([50, 800], "only the pairs"), ([50, 800, 900, 40, 100, 700], "^$")])
def test_unpaired_subjects_do_not_spoil_the_pairs(others, note):
    before = np.array([100, 200, 50, 400, 150, 300])
    conditions, subjects = "b" * 6 + "a" * 6 + "ba" * (len(others) // 2), [*range(6), *range(6 + len(others))]
    table = compare([*2 * before, *before, *others], 50_000, conditions, subjects)
    assert table["log2_fold_change"][0] == pytest.approx(1, abs=0.05) and table["q_value"][0] < 1e-4
    assert table["note"].str.contains(note).all()
