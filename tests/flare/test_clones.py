"""Test samples against controls: verdicts, calibration, follow-up and planting."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rarecells import flare
from rarecells.flare.report.detections import detection_headline, detection_points
from rarecells.flare.results.planting import detection_trials, plant
from rarecells.kernels.clones.controls import error_rate, least_ratio, threshold
from rarecells.kernels.clones.limits import least_events
from rarecells.kernels.clones.search import Search
from rarecells.kernels.clones.shapes import Shapes
from rarecells.kernels.mixture.shared_shape import ShapePrior
from rarecells.options.report import EventPlantingOptions

MARKERS = ["CD3", "CD4", "CD19", "CD20", "PD1"]
T_CELLS, B_CELLS, OTHERS, CLONE = [3, 3, 0, 0, 0], [0, 0, 3, 3, 0], [0, 0, 0, 0, 0], [0, 3, 0, 0, 3]


def donor(seed, n_clone=0, n_b=100):
    """The clone's events come last."""
    centres = np.repeat([T_CELLS, B_CELLS, OTHERS, CLONE], [2000, n_b, 900, n_clone], axis=0)
    return pd.DataFrame(np.random.default_rng(seed).normal(centres, 0.3), columns=MARKERS)


@pytest.fixture(scope="module")
def result():
    samples = {f"c{seed}": donor(seed) for seed in range(3)}
    samples |= {"ill": donor(3, 60), "well": donor(4), "grown": donor(5, n_b=2000)}
    return flare.run(samples, design=pd.DataFrame({"role": ["train"] * 3 + ["test"] * 3}, list(samples)))


def test_each_test_sample_gets_its_verdict(result):
    table = result.tables["detections"]
    ill, well, grown = (table[table["sample"] == name].iloc[-1] for name in ("ill", "well", "grown"))
    assert list(table["detected"]) == [True, False, False, False] and set(table["error_rate"]) == {1 / 4}
    assert (ill["n_events"], ill["fraction"], ill["controls_high"], ill["flags"]) == (60, 60 / 3060, 0, "new")
    assert (ill["gained"], ill["lost"]) == ("PD1", "CD3") and ill["fraction_of_parent"] == pytest.approx(
        60 / 2060, 0.01
    )
    assert "with only 3 controls, up to one normal donor in 4" in ill["note"] and pd.isna(well["note"])
    assert set(result.events("ill")["population"][-60:]) == {ill["population"]}
    assert pd.isna(well["population"]) and well["limit_of_detection"] == 20 / 3000
    assert grown["kind"] == "expanded" and grown["n_events"] == pytest.approx(2000, abs=5)
    assert grown["controls_high"] == pytest.approx(100 / 3000, 0.02)


def test_the_report_opens_with_the_verdict(result, tmp_path):
    page = result.report(tmp_path / "report.html").read_text()
    assert "detected in 1 of 3 test samples" in page and "gained PD1 and lost CD3" in page
    assert "research use only" in page and "up to 25% of normal donors" in page


def test_a_named_clone_is_followed_below_what_a_search_finds(result, tmp_path):
    name = result.tables["detections"]["population"][0]
    result.named({name: "lymphoma"}).follow_up().save(tmp_path / "follow_up.npz")
    later = {"relapse": donor(6, 6), "remission": donor(7)}
    assert not flare.run(later, model=result.model).tables["detections"]["detected"].any()
    table = flare.run(later, model=tmp_path / "follow_up.npz").tables["detections"]
    assert table[["population", "kind"]].dropna().to_numpy().tolist() == [["lymphoma", "followed"]] * 2
    assert list(table["detected"]) == [True, False, False] and list(table["n_events"]) == [6, 0, 0]
    assert list(table["limit_of_detection"][1:]) == [20 / 3000, 3 / 3000]


def test_what_controls_have_of_their_own_raises_the_threshold(result):
    model = flare.run({"a": donor(0), "b": donor(1), "odd": donor(2, 60)}).model
    assert list(model.calibration.scores > 10) == [False, False, True] and result.model.calibration.scores.max() < 3


def test_a_clone_that_one_control_holds_back_is_a_candidate_and_can_be_followed(result):
    model = replace(result.model, calibration=replace(result.model.calibration, scores=np.array([0, 0, 50.0])))
    first = flare.run({"ill": donor(3, 60), "well": donor(4)}, model=model)
    ill, well = first.tables["detections"].itertuples()
    assert ill.detected is pd.NA and (ill.kind, ill.n_events, ill.gained, ill.lost) == ("candidate", 60, "PD1", "CD3")
    assert (
        "but one control scores more" in ill.note and not first.tables["populations"]["flags"].str.contains("new").any()
    )
    assert not well.detected and well.limit_of_detection == 1 and "would probably be missed" in well.note
    assert first.follow_up().followed is None and detection_headline(first.tables["detections"][:1]).startswith(
        "No verdict"
    )
    later = flare.run({"later": donor(6, 6)}, model=first.named({ill.population: "lymphoma"}).follow_up())
    assert later.tables["detections"][["detected", "n_events"]].to_numpy().tolist() == [[True, 6]]


def test_a_clone_that_odd_controls_hide_is_noted(result):
    model = replace(result.model, calibration=replace(result.model.calibration, scores=np.array([0, 49, 50.0])))
    table = flare.run({"ill": donor(3, 60), "well": donor(4)}, model=model).tables["detections"]
    assert (
        not table["detected"].any() and "a control scores more" in table["note"][0] and "scores" not in table["note"][1]
    )
    assert "60 events fit no population" in table["note"][0]
    assert detection_headline(table[:1]) == "No abnormal population is detected in ill, but it needs a closer look. "


def test_a_clone_that_has_replaced_its_normal_cells_is_noted(result):
    replaced = donor(4)
    replaced.loc[2100:, "PD1"] += 1.2
    [row] = flare.run({"replaced": replaced}, model=result.model).tables["detections"].itertuples()
    assert not row.detected and row.note.startswith("common cells have moved on PD1")


def test_a_sample_that_is_one_kind_of_cell_is_noted(result):
    table = flare.run({"all": donor(4)[:2010] + np.array([0, 0, 0, 0, 1])}, model=result.model).tables["detections"]
    assert not table["detected"].any() and "nearly all its events are of one kind" in table["note"][0]


def test_events_that_are_bright_on_every_marker_are_noted_and_are_no_clone(result):
    clumped = donor(4, 60)
    clumped[-60:] += 5 - np.array(CLONE)
    [row] = flare.run({"clumped": clumped}, model=result.model).tables["detections"].itertuples()
    assert not row.detected and "60 events are bright on every marker" in row.note


def test_a_clone_of_few_events_takes_the_form_of_its_normal_cells():
    tilted = np.full((5, 5), 0.08) + 0.02 * np.eye(5)
    normal = Shapes(np.array([T_CELLS, B_CELLS], float), np.stack([tilted, 0.1 * np.eye(5)]), np.array([0.5, 0.5]))
    expected = tilted + np.diag([0, 0, 0, 0, (0.15 * 3) ** 2])
    np.testing.assert_allclose(normal.covariance_at(np.array([3, 3, 0, 0, 3])), expected, atol=0.002)


def test_the_limit_of_detection_is_where_the_search_begins_to_find_clones():
    rng, prior = np.random.default_rng(0), ShapePrior(np.ones(5), np.zeros(5), -10)
    normal = Shapes(np.array([[0.0] * 5, [7.0] * 5]), np.stack([np.eye(5)] * 2), np.full(2, 0.5))
    values = rng.standard_normal((20_000, 5), np.float32)
    values[10_000:] += 7
    search = Search(values, np.ones(20_000), normal, None, prior)
    size = least_events(search, 9, rng)
    assert least_events(search, 1, rng) < size < least_events(search, 50, rng) == 20_000
    for n_events, n_found in ((size // 4, 0), (size, 1)):
        planted = values.copy()
        planted[-n_events:, 0] = values[:n_events, 0]
        planted[-n_events:, 1] = rng.choice(np.sort(values[:, 1])[-400:], n_events)
        assert len(replace(search, values=planted).candidates(9)) == n_found


def test_rare_normal_cells_that_have_become_common_have_lost_no_marker():
    model = flare.run({f"c{seed}": donor(seed, 25) for seed in range(3)}).model
    first = flare.run({"grown": donor(3, 3000)}, model=model)
    _, row = first.tables["detections"].itertuples()
    assert (row.kind, row.detected, row.gained, row.lost) == ("expanded", False, "", "")
    assert row.n_events == 3000 and row.controls_high == pytest.approx(25 / 3025)
    assert not first.tables["populations"]["flags"].str.contains("new").any()
    both = flare.run({"grown": donor(3, 3000), "usual": donor(5, 40)}, model=model).tables["detections"]
    assert both["sample"][both["kind"] == "expanded"].tolist() == ["grown"]
    said = detection_points(both.assign(flags="one-sample,debris-like"), defaultdict(str))
    assert "It may be an artefact: debris." in " ".join(each.text for each in said)
    later = flare.run({"later": donor(4, 50)}, model=first.follow_up()).tables["detections"]
    assert "its limits do not hold" in later["note"][0]


def test_tiny_and_repeated_controls_support_no_error_rate():
    samples = {"a": donor(0), "again": donor(1), "tiny": donor(2)[::300], "well": donor(4)}
    design = pd.DataFrame({"role": ["train"] * 3 + ["test"], "subject": ["a", "a", "b", "c"]}, list(samples))
    [row] = flare.run(samples, design=design).tables["detections"].itertuples()
    assert row.n_controls == 2 and np.isnan(row.error_rate) and "from one subject" in row.note


def test_no_verdict_is_guessed(result):
    uncalibrated = replace(result.model, controls=None, calibration=None)
    [row] = flare.run({"ill": donor(3, 60)}, model=uncalibrated).tables["detections"].itertuples()
    assert row.detected is pd.NA and row.n_events == 60 and row.note.startswith("uncalibrated")
    samples, roles = {"copy": donor(0), "tiny": donor(8)[:5]}, pd.DataFrame({"role": "test"}, ["copy", "tiny"])
    table = flare.run(samples, design=roles, model=result.model).tables["detections"]
    assert table["detected"].isna().all() and table["note"].str.startswith("not tested").all() and len(table) == 2


def test_planted_clones_gain_and_lose_markers(result):
    sample, changes = result.samples[result.place_of("well")], []
    for seed in range(8):
        [moved], [rows] = plant([sample], result.codes("well"), [40], 8, np.random.default_rng(seed))
        change = moved.read(0, 3000).values - sample.read(0, 3000).values
        assert np.array_equal(np.flatnonzero(change.any(axis=1)), np.sort(rows))
        changes += [each for each in change[rows].mean(axis=0) if each]
    assert min(changes) < -2 and max(changes) > 2 and np.abs(changes) == pytest.approx(8 * 0.3, abs=0.4)
    trials = detection_trials(result, 0.03, EventPlantingOptions(sizes=[5, 40], distinctness=[8]), 0, 1)
    assert trials["f1"][0] == 0 and trials["f1"][1] > 0.95


def test_the_threshold_has_the_stated_error_rate():
    for n_controls in (4, 12):
        scores = 10 + np.random.default_rng(0).random((3000, n_controls + 1))
        passed = np.mean([each[0] > threshold(each[1:]) for each in scores])
        assert passed == pytest.approx(error_rate(n_controls), abs=0.02)


def test_a_clone_is_as_large_as_its_events_support():
    ratios = np.array([9.0, 8.5, 7.0, 2.0], np.float32)
    assert least_ratio(ratios, 1e-3) == 7 and least_ratio(ratios, 1e-5) == np.inf


def test_held_out_densities_are_those_of_a_refit():
    values, prior = donor(0)[:20].to_numpy(np.float32), ShapePrior(np.full(5, 0.1), np.zeros(5), -10)
    normal = Shapes(values.mean(axis=0, keepdims=True), np.diag(prior.variances)[None], np.ones(1))
    search, rows = Search(values, np.ones(20), normal, None, prior), np.arange(20)
    refits = [Shapes.around(np.delete(values, row, 0), np.ones(19), prior) for row in rows]
    slow = [refit.log_densities(values[[row]])[0] - refit.log_peaks[0] for row, refit in enumerate(refits)]
    shape = search.shape_of(rows)
    np.testing.assert_allclose(search.held_out(rows, shape) - shape.log_peaks[0], slow, rtol=1e-3)
