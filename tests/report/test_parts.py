"""The kernels and the wording behind reports and exports."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lxml import html
from sklearn.manifold import trustworthiness

from rarecells.charts import colours
from rarecells.charts.svg import Axis, Panel
from rarecells.ciara.report.answers import note_words
from rarecells.ciara.results.umap import draw_umap
from rarecells.detection import best_f1, rerun_sizes
from rarecells.errors import InputError
from rarecells.flare.report.tree import against_request
from rarecells.interface.warned import logged_warnings
from rarecells.kernels.cells.graph.neighbours import nearest_neighbours
from rarecells.kernels.cells.graph.umap import memberships
from rarecells.kernels.gates import find_gates, passing
from rarecells.options.ciara import GraphOptions
from rarecells.report.changes import change_words
from rarecells.report.detection import Limits
from rarecells.report.prose import Prose

# Machado et al. 2009, at full severity, on linear RGB.
COLOUR_BLINDNESS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("eye", COLOUR_BLINDNESS.values(), ids=COLOUR_BLINDNESS)
def test_ramps_keep_their_order_for_colour_blind_readers(eye):
    for stops in (colours.VIRIDIS[::-1], colours.HEAT, colours.BLUES, colours.GREYS):
        linear = (np.array([colours.channels(stop) for stop in stops]) / 255) ** 2.2
        assert (np.diff((linear @ np.transpose(eye)).clip(0, 1) @ [0.2126, 0.7152, 0.0722]) < 0).all()


def test_a_plot_of_many_points_stays_small_and_shows_a_lone_one():
    x, y = np.random.default_rng(0).normal(0.3, 0.04, (2, 500_000))
    texts = []
    for extra in ([], [0.9]):
        panel = Panel(Axis.linear("x", [0, 1]), Axis.linear("y", [0, 1]), 170, 170)
        panel.dots(np.append(x, extra), np.append(y, extra), colours.BLUE, 1)
        texts.append(str(panel))
    assert texts[0] != texts[1]
    assert len(texts[1]) < 10_000


def test_neighbours_differ_in_colour_where_colours_must_repeat():
    places = np.random.default_rng(0).permutation([(x, y) for x in range(20) for y in (0, 0.1)])
    chosen = np.array(colours.apart_colours(places))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    assert distances[(chosen[:, None] == chosen) & (distances > 0)].min() > 1.5


@pytest.mark.parametrize(
    ("change", "shares", "q_value", "words"),
    [
        (3.68, (0.013, 0.001), 0.002, "13-fold higher in b than in a (mean 1.3% against 0.1%; q = 0.002)"),
        (-1.26, (0.01, 0.024), 0.04, "2.4-fold lower in b than in a (mean 1% against 2.4%; q = 0.04)"),
        (7.7, (0.01, 0), 0.01, "found in b but not in a (mean 1% against 0%; q = 0.01)"),
        (-7.7, (0, 0.01), 0.01, "found in a but not in b (mean 1% against 0%; q = 0.01)"),
        (2, (0.04, 0.01), 0.3, "no clear difference between b and a (mean 4% against 1%; q = 0.3)"),
        (2, (0.04, 0.01), np.nan, "4.0-fold higher in b than in a (mean 4% against 1%; no test is possible)"),
    ],
)
def test_a_change_is_told_in_folds(change, shares, q_value, words):
    row = {"condition": "b", "reference": "a", "variable": "condition", "log2_fold_change": change, "q_value": q_value}
    assert change_words(row | {"fraction_condition": shares[0], "fraction_reference": shares[1]}) == words


def test_a_trend_is_told_from_its_lowest_value_to_its_highest():
    row = {"condition": "dose", "reference": "", "variable": "dose", "log2_fold_change": -2, "q_value": 0.01}
    row |= {"fraction_condition": 0.01, "fraction_reference": 0.04}
    assert change_words(row).startswith(
        "falls with dose, and is 4.0-fold lower at its highest value than at its lowest"
    )
    assert change_words(row | {"q_value": 0.5}) == "no clear trend with dose (q = 0.5)"


def test_prose_links_whole_names_and_keeps_markers_whole():
    prose = Prose({"L1": "a", "L1.2": "b", "<b>": "c", "7": "d"}, ["Alexa Fluor 488-A", "CD4"])
    marked = html.fromstring(f"<p>{prose('7 of L1.2, L12 and <b> are Alexa Fluor 488-A-(hi,lo) CD4+, like L1.')}</p>")
    assert [(each.text, each.get("href")) for each in marked.iter("a")] == [("L1.2", "#b"), ("<b>", "#c"), ("L1", "#a")]
    assert [each.text for each in marked.iter("span")] == ["Alexa Fluor 488-A-(hi,lo)", "CD4+"]
    assert 'href="#d"' in prose("7")
    assert prose("at q = 7e-05.") == 'at <span class="term">q = 7e-05</span>.'


def test_a_note_calls_clusters_by_a_name_that_no_gene_has():
    note = "C3 is a marker of the 528 cells of C2, C3, R2."
    assert note_words(note) == "C3 is a marker of the 528 cells of cluster 2, cluster 3, R2."


def test_a_label_that_reads_against_its_zoom_says_why():
    zoom = SimpleNamespace(tables={"cuts": pd.DataFrame({"marker": ["CD4", "CD8"], "level": ["high", "low"]})})
    assert list(against_request(zoom, "CD4+(lo) CD8- CD44- CD4-PE+")) == []
    [dim, positive] = against_request(zoom, "CD4dim CD8+(lo)")
    assert "CD4 passes your cut, but is below" in dim and "CD8 passes your cut, but is above" in positive


def test_warnings_are_read_from_the_logs_of_an_analysis_and_its_zooms(tmp_path):
    lines = {
        "logs/train_model.log": "10:00:01 train_model, rank 1: Warning: Two\n\tlines.\n10:00:02 train_model: Done.\n",
        "zoom/z/logs/fit_zoom.log": "10:00:03 fit_zoom: a.fcs: Warning: a name\n10:00:04 fit_zoom: Warning: Few.\n",
    }
    for name, text in lines.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert logged_warnings(tmp_path) == ["Two lines.", "Few."]


def test_memberships_sum_to_the_logarithm_of_the_neighbourhood():
    distances = np.sort(np.random.default_rng(0).random((50, 15), np.float32), axis=1)
    np.testing.assert_allclose(memberships(distances).sum(axis=1), 4, rtol=1e-3)


def test_umap_keeps_neighbours_that_its_start_confuses_and_repeats_itself():
    rng = np.random.default_rng(0)
    centres = np.hstack([np.zeros((6, 2)), 12 * np.eye(6)])
    points = (centres.repeat(60, axis=0) + rng.normal(size=(360, 8))).astype(np.float32)
    options, neighbours = GraphOptions.check({"metric": "euclidean"}), nearest_neighbours(points, 5)
    first, second = (draw_umap(points, neighbours, options, 0).places for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert trustworthiness(points, first) > 0.95 > 0.8 > trustworthiness(points, points[:, :2])


def test_gates_find_a_population_that_no_two_markers_set_apart():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 2, (4, 160_000))
    levels[:, levels.all(axis=0) & (rng.random(160_000) > 0.02)] = 0
    values = np.vstack([rng.normal(size=(3, 160_000)), rng.normal(7 * levels)]).astype(np.float32)
    is_member, is_seen = levels.all(axis=0), np.arange(160_000) < 80_000
    gates = find_gates(values, np.flatnonzero(is_member & is_seen), np.flatnonzero(~is_member & is_seen), 4, rng)
    assert sorted(marker for gate in gates for marker in gate) == [3, 4, 5, 6]
    selected = passing(values, gates[0] | gates[1], np.flatnonzero(~is_seen))
    assert is_member[selected].mean() > 0.9
    assert is_member[selected].sum() > 0.9 * is_member[~is_seen].sum()


def test_a_planted_population_is_matched_with_one_call():
    codes = np.array([0, 0, 1, 1, 1, 1, -1, -1])
    assert best_f1(np.array([0, 1, 2]), codes) == pytest.approx(0.8)
    assert best_f1(np.array([6, 7]), codes) == best_f1(np.array([0]), np.full(3, -1)) == 0


def test_sizes_that_cannot_be_rare_are_not_planted():
    assert rerun_sizes([30, 3, 31, 32, 33, 100], 1000, 0.035) == [[3, 30, 31, 32], [33]]
    with pytest.raises(InputError, match="at most 3"):
        rerun_sizes([10], 100, 0.035)


@pytest.mark.parametrize(
    ("n_found", "sentence"),
    [
        ([2, 9, 10], "A population of 6 cells or more, with 30 marker genes, would have been found 9 times in 10."),
        ([9, 8, 10], "A population of 20 cells or more, with 30 marker genes, would have been found 10 times in 10."),
        ([0, 9, 1], "With 30 marker genes, even a population of 20 cells was found 1 time in 10."),
    ],
)
def test_the_limit_is_the_size_from_which_all_were_found(n_found, sentence):
    table = pd.DataFrame({"distinctness": 30, "size": [3, 6, 20], "n_planted": 10, "n_found": n_found})
    assert Limits("cell", table).points(found_any=False) == [("", sentence)]
