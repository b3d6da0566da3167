"""Clean-up, on files in which each artefact is planted, and on real ones."""

import json

import numpy as np
import pandas as pd
import pytest

from flare_helpers import best_match, populations
from rarecells import flare
from rarecells.errors import InputError
from rarecells.flare.report.cleanup import cleanup_section
from rarecells.io.cytometry.cleanup.dye import is_dye
from rarecells.io.cytometry.cleanup.tables import cleanup_cautions
from rarecells.io.cytometry.recording import Channel
from rarecells.io.events import Status, open_samples
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.kernels.cleanup.groups import sums_of_two
from rarecells.options.events import EventOptions
from rarecells.options.flare import FlareOptions

MARKERS = ["CD3", "CD19", "CD14", "CD56", "CD34", "CD61"]
# Events, positive markers, forward and side scatter, area over height, and the dye in asinh units.
CELLS = {
    "T": (4000, "CD3", 70e3, 20e3, 1.1, 0.5),
    "B": (1500, "CD19", 65e3, 18e3, 1.1, 0.5),
    "NK": (600, "CD56", 75e3, 25e3, 1.1, 0.5),
    "NKT": (40, "CD3 CD56", 75e3, 25e3, 1.1, 0.5),
    "monocytes": (1500, "CD14", 130e3, 70e3, 1.2, 2.6),
}
ODD_CELLS = {"small": (40, "CD61", 15e3, 8e3, 1.0, 0.5), "large": (40, "CD34", 170e3, 60e3, 2.0, 0.5)}
ARTEFACTS = {
    "debris": (1500, "", 14e3, 8e3, 1.0, 0.3),
    "dead": (700, "CD19 CD56", 50e3, 30e3, 1.1, 5.0),
    "doublet": (200, "CD3 CD19", 135e3, 38e3, 1.9, 0.8),
    "off_scale": (100, "CD3 CD14", 900e3, 150e3, 2.0, 2.6),
}


def simulated(kinds, times=1):
    """Events in the order of time, and the kind of each."""
    rng = np.random.default_rng(0)
    kind = rng.permutation(np.repeat(list(kinds), [times * each[0] for each in kinds.values()]))
    _, positive, forward, side, width, dye = pd.DataFrame(kinds).T.loc[kind].T.to_numpy()
    levels = [[marker in each.split() for marker in MARKERS] for each in positive]
    events = pd.DataFrame(150 * np.sinh(rng.normal(0.5 + 3.5 * np.array(levels), 0.3)), columns=MARKERS)
    area = forward.astype(float) * rng.lognormal(0, np.where(kind == "debris", 0.35, 0.1))
    events["FSC-A"] = area.clip(None, 262_143)
    events["FSC-H"] = (area / width.astype(float) * rng.lognormal(0, 0.03, len(kind))).clip(None, 262_143)
    events["SSC-A"] = side.astype(float) * rng.lognormal(0, 0.15, len(kind))
    events["Zombie NIR-A"] = 150 * np.sinh(rng.normal(dye.astype(float), 0.3))
    return events.assign(Time=np.sort(rng.uniform(0, 100, len(kind)))), kind


def opened(folder, events, markers=MARKERS, **options):
    write_fcs(folder / "a.fcs", events, events.columns)
    return open_samples({"a": folder / "a.fcs"}, EventOptions.check({"markers": markers} | options))[0]


def statuses(sample):
    return sample.read(0, sample.n_events).status


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    events, kind = simulated(CELLS | ODD_CELLS | ARTEFACTS)
    paths = {"a": opened(tmp_path_factory.mktemp("raw"), events).recording.path}
    return flare.run(paths, markers=MARKERS), kind, paths


def test_each_artefact_gets_its_status_and_cells_stay(raw):
    result, kind, _ = raw
    shares = pd.crosstab(kind, result.events("a")["status"], normalize="index")
    assert all(shares.loc[name, name] > 0.95 for name in ARTEFACTS)
    assert (shares.loc[[*CELLS, *ODD_CELLS], "assigned"] > 0.94).all()


def test_small_and_large_cells_with_markers_of_their_own_form_unflagged_populations(raw):
    result, kind, _ = raw
    flags = result.populations.set_index("population")["flags"]
    for name in ("small", "large", "NKT", "monocytes"):
        population, score = best_match(kind == name, populations(result))
        assert score > 0.9 and flags[population] == ""
    kept = result.tables["cleanup_groups"].query("kept")
    assert kept[["step", "markers", "n_events"]].to_numpy().tolist() == [
        ["debris", "CD61", 40],
        ["doublet", "CD34", 40],
    ]


def test_removed_events_are_counted_and_leave_the_fractions(raw):
    result, *_ = raw
    counts, steps = result.events("a")["status"].value_counts(), result.tables["cleanup"].set_index("step")
    for name in ARTEFACTS:
        assert result.tables["samples"][f"n_{name}"][0] == steps["n_events"][name] == counts[name]
    assert steps["note"]["unstable_flow"] == "the signals are steady"
    assert 30e3 < float(steps["cut"]["debris"].removeprefix("below ")) < 50e3
    left = counts["assigned"] + counts["outlier"]
    np.testing.assert_allclose(result.populations["fraction"], result.populations["n_events"] / left)
    drawing = str(cleanup_section(result).figures[0].drawing)
    assert all(f"{counts[name]:,} removed" in drawing for name in ARTEFACTS)


def test_a_model_hands_on_its_setting_and_the_paper_does_not_clean(raw):
    result, kind, paths = raw
    uncleaned = flare.run(paths, markers=MARKERS, clean=False)
    flags = uncleaned.populations.set_index("population")["flags"]
    for name in ("debris", "dead", "doublet"):
        assert flags[best_match(kind == name, populations(uncleaned))[0]] == f"{name}-like"
    assert uncleaned.tables["samples"]["n_gated"][0] == len(kind)
    assert "was off" in cleanup_section(uncleaned).text
    for model, given, expected in ((uncleaned, None, False), (uncleaned, True, True), (result, None, True)):
        assert model.model.reading(EventOptions(clean=given), source="").clean is expected
    assert FlareOptions.check({"preset": "paper"}).clean is False


def test_clean_cells_are_left_alone(tmp_path):
    assert np.mean(statuses(opened(tmp_path, simulated(CELLS)[0])) != Status.KEPT) < 0.001


def test_lymphocytes_that_the_threshold_cuts_are_no_debris_beside_granulocytes(tmp_path):
    events, _ = simulated({"T": (2000, "", 70e3, 20e3, 1.1, 0.5), "granulocytes": (6000, "", 140e3, 140e3, 1.3, 2)})
    assert np.mean(statuses(opened(tmp_path, events[events["FSC-A"] > 68e3])) != Status.KEPT) < 0.001


def test_lymphocytes_beside_far_larger_cells_stay_and_their_debris_goes(tmp_path):
    sizes = {"T": 40e3, "B": 40e3, "NK": 42e3, "monocytes": 170e3, "debris": 7e3}
    events, kind = simulated(
        {name: (*(each := (CELLS | ARTEFACTS)[name])[:2], size, *each[3:]) for name, size in sizes.items()}
    )
    sample = opened(tmp_path, events)
    assert sample.cleanup.step(Status.DEBRIS).border.limits[0] < 35e3
    assert np.mean((statuses(sample) == Status.DEBRIS) != (kind == "debris")) < 0.01


def test_a_clog_in_a_long_file_is_removed_alike_in_any_range(tmp_path):
    events, _ = simulated(CELLS, times=9)
    events.loc[30_000:33_000, MARKERS] *= 0.2
    sample = opened(tmp_path, events)
    whole = statuses(sample)
    clog = np.flatnonzero(whole == Status.UNSTABLE_FLOW)
    assert abs(clog[0] - 30_000) < 350 and abs(clog[-1] - 33_000) < 350 and len(clog) == np.ptp(clog) + 1
    assert sample.cleanup.step(Status.UNSTABLE_FLOW).stretches == [[clog[0], clog[-1] + 1]]
    parts = [sample.read(start, stop).status for start, stop in ((0, 7), (7, 31_001), (31_001, len(events)))]
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    by_type = opened(tmp_path, events.sort_values("CD3")).cleanup.step(Status.UNSTABLE_FLOW)
    assert by_type.why_not == "the events are not in the order of time"


def test_a_sample_without_the_others_cut_is_named_and_its_debris_is_flagged(tmp_path):
    events, kind = simulated(CELLS | {"debris": (1500, "CD61", 14e3, 8e3, 1.0, 0.3)})
    events = events.drop(columns="Zombie NIR-A").rename(columns={"CD34": "APC-A"})
    plain = events.assign(CD61=events["CD61"].where(kind != "debris", 70))
    paths = {name: tmp_path / f"{name}.fcs" for name in ("whole", "tiny")}
    write_fcs(paths["whole"], plain[:3000], events.columns)
    write_fcs(paths["tiny"], events[:290], events.columns)
    result = flare.run(paths, panel=[{"channel": name, "use": "type"} for name in events.columns[:6]])
    is_debris = kind[:290] == "debris"
    dead, unnamed, uneven = cleanup_cautions(result.tables["cleanup"], result.samples)
    assert dead.startswith("Dead cells were not removed") and "no stain's name: APC-A." in unnamed
    assert f"tiny ({is_debris.mean():.0%})" in uneven and "set a `gate` on FSC-A" in uneven
    population = result.events("tiny")["population"][is_debris].mode()[0]
    assert "debris-like" in result.populations.set_index("population")["flags"][population]


@pytest.mark.parametrize("stored", ["on a log axis", "after a gate"])
def test_unstained_cells_are_not_taken_for_dead(tmp_path, stored):
    rng, (events, _) = np.random.default_rng(0), simulated({"T": CELLS["T"], "B": CELLS["B"]}, times=3)
    is_dead = np.arange(len(events)) % 4 == 0
    if stored == "on a log axis":
        events["Zombie NIR-A"] = np.where(is_dead, 5000, 30) * rng.normal(1, np.where(is_dead, 0.1, 0.8))
        stains = [*MARKERS, "Zombie NIR-A"]
        events[stains] = np.log10(events[stains].clip(1))
    else:
        events["Zombie NIR-A"] = 150 * np.sinh(
            np.where(is_dead, 3.5 * rng.power(2, len(events)), rng.normal(0, 0.3, len(events)))
        )
        is_dead[:] = False
    assert np.mean((statuses(opened(tmp_path, events)) == Status.DEAD) != is_dead) < 0.001


@pytest.mark.parametrize(("live", "is_transformed"), [(2, False), (40, False), (2, True), (40, True)])
def test_mass_cytometry(tmp_path, live, is_transformed):
    rng = np.random.default_rng(0)
    # Events, DNA, event length, cisplatin and cerium.
    kinds = {
        Status.KEPT: (5000, 400, 20, live, 0.2),
        Status.DEBRIS: (500, 20, 16, 0.2, 0.2),
        Status.DOUBLET: (300, 800, 36, live, 0.2),
        Status.DEAD: (300, 400, 20, 1500, 0.2),
        Status.BEAD: (100, 1, 20, 1, 1500),
        "dividing": (100, 800, 20, live, 0.2),
    }
    kind = rng.permutation(np.repeat(range(len(kinds)), [each[0] for each in kinds.values()]))
    means = np.array([[*each[1:], 100] for each in kinds.values()])[kind]
    values = rng.poisson(means * rng.lognormal(0, 0.08, means.shape)).astype(float)
    values[:, 1] = means[:, 1] * rng.lognormal(0, 0.08, len(kind))
    events = pd.DataFrame(values, columns=["DNA1_Ir191", "Event_length", "Cisplatin_Pt195", "Ce140Di", "CD45_Y89"])
    if is_transformed:
        events = np.arcsinh(events / 5).assign(Event_length=values[:, 1])
        # On this scale, the debris is a whole peak, as small cells are.
        kinds = {"small" if key == Status.DEBRIS else key: each for key, each in kinds.items()}
    status = statuses(opened(tmp_path, events, ["CD45_Y89"], transform="none" if is_transformed else "asinh"))
    for number, expected in enumerate(kinds):
        assert np.mean(status[kind == number] == (Status.KEPT if isinstance(expected, str) else expected)) > 0.95


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("AmCyan-A", "l/d", True),
        ("BV510-A", "Live/Dead Aqua", True),
        ("FL3-A", "7-AAD", True),
        ("PI", "", True),
        ("Pt195Di", "195Pt_Cisplatin", True),
        ("7-AAD-A", "", False),
        ("DAPI-A", "DAPI-A", False),
        ("DAPI-A", "CD4", False),
        ("PE-A", "PI3K", False),
        ("BV510-A", "CD14/CD19/Dead", False),
    ],
)
def test_a_dye_is_known_by_its_stain_and_not_by_its_detector(name, label, expected):
    assert is_dye(Channel(name, label)) == expected


def test_a_dye_that_the_file_lacks_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match=r'`viability` names "DAPI", which .*a\.fcs lacks'):
        opened(tmp_path, simulated(CELLS)[0], viability="DAPI")


@pytest.mark.parametrize(("size", "expected"), [(0.6, True), (0.05, False), (np.nan, False)])
def test_two_types_markers_make_a_doublet_only_in_larger_events(size, expected):
    positive, sizes = np.array([[1, 0], [0, 1], [1, 1]], bool), np.array([[0], [0], [size]])
    found = sums_of_two(positive, ~positive, np.array([900, 800, 20]), sizes, np.log([1.25]))
    assert found.tolist() == [False, False, expected]


@pytest.mark.parametrize(
    ("name", "options"),
    [("activation", {"viability": "Alexa Fluor 405-A"}), ("hipc_dc", {}), ("nilsson_rare", {}), ("navios_blood", {})],
)
def test_real_files_lose_what_their_authors_excluded(shared, name, options):
    folder = shared / "cytometry" / name
    described, sheet = json.loads((folder / "dataset.json").read_text()), pd.read_csv(folder / "samples.tsv", sep="\t")
    reading = EventOptions.check({key: described[key] for key in ("markers", "transform", "compensate")} | options)
    samples = open_samples({row.sample: folder / row.path for row in sheet.itertuples()}, reading)
    truth = np.concatenate([pd.read_csv(folder / f"{sample.name}.labels.csv.gz")["truth"] for sample in samples])
    lost = pd.Series(np.concatenate(list(map(statuses, samples))) != Status.KEPT).groupby(truth).mean()
    assert lost.get("excluded", 1) > 0.85 and lost.drop("excluded", errors="ignore").max() < 0.02
