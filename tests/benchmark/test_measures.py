import runpy
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef

from harness.scoring import measures
from harness.scoring.markers import marker_enrichment, true_markers
from rarecells.simulate.counts import simulate_counts

SIZES = {"common": 700, "between": 40, "unlabelled": 174, "doublet": 20, "a": 30, "b": 22, "c": 12, "pair": 2}


def noisy_calls(seed):
    """Rare types mixed over four groups, with most other cells in none."""
    rng = np.random.default_rng(seed)
    truth = pd.Series(np.repeat(list(SIZES), list(SIZES.values())))
    chance = np.where(truth.isin(["a", "b", "c"]), 0.9, 0.05)
    return truth, np.where(rng.random(len(truth)) < chance, rng.integers(0, 4, len(truth)), -1)


def test_a_rare_type_has_three_members_and_at_most_three_percent():
    assert measures.rare_types(noisy_calls(0)[0]) == ["a", "b", "c"]


@pytest.mark.parametrize("seed", range(3))
def test_the_measures_equal_their_plain_definitions(seed):
    truth, labels = noisy_calls(seed)
    known = truth != "unlabelled"

    def every_pair(score):
        return np.array([[score(truth[known] == name, labels[known] == group) for group in range(4)] for name in "abc"])

    f1 = every_pair(f1_score)
    best = max(f1[range(3), groups].sum() for groups in permutations(range(4), 3))
    assert measures.matched_f1(truth, labels).sum() == pytest.approx(best)
    np.testing.assert_allclose(measures.best_mcc(truth, labels), every_pair(matthews_corrcoef).max(axis=1))
    counted = known & (truth != "between")
    pooled = f1_score(truth[counted].isin(list("abc")), labels[counted] >= 0)
    assert measures.pooled_f1(truth, labels >= 0) == pytest.approx(pooled)


@pytest.mark.parametrize("seed", range(5))
def test_the_measures_agree_with_the_reference_scorer(shared, seed):
    scorer, (truth, labels) = runpy.run_path(str(shared.parent / "score.py")), noisy_calls(seed)
    labels = np.minimum(labels, seed)
    called = pd.Series(labels).where(labels >= 0)
    assert measures.matched_f1(truth, labels).to_dict() == pytest.approx(scorer["f1_by_type"](truth, called))
    assert measures.pooled_f1(truth, labels >= 0) == pytest.approx(scorer["pooled_f1"](truth, called))


def test_a_group_that_is_mostly_excluded_is_an_artefact():
    truth = pd.Series(["excluded", "excluded", "a", "excluded", "a", "excluded"])
    assert measures.n_artefacts(truth, np.array([0, 0, 0, 1, 1, -1])) == 1


def test_calling_nothing_scores_zero():
    truth, nothing = noisy_calls(0)[0], np.full(1000, -1)
    assert measures.matched_f1(truth, nothing).tolist() == measures.best_mcc(truth, nothing).tolist() == [0, 0, 0]
    assert measures.pooled_f1(truth, nothing >= 0) == 0


def test_only_small_clusters_count_as_calls():
    labels = np.repeat([0, 1, 2, -1], [87, 6, 5, 2])
    assert (measures.small_groups(labels) == (labels == 2)).all()


def test_recall_counts_the_exact_neighbours_that_a_graph_has():
    angles = np.array([0, 0.1, 0.3, 2, 2.1])
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    neighbours = np.array([[0, 1, 2], [1, 0, 4]])
    assert measures.neighbour_recall(directions, neighbours, np.array([0, 1])) == 0.75


def test_only_a_ranking_that_leads_with_markers_is_enriched():
    adata = simulate_counts(600, n_genes=500, rare_sizes=[15])
    markers = true_markers(adata, adata.obs["truth"])
    assert 25 <= markers["rare1"].sum() <= 35
    best = markers.sort_values("rare1", ascending=False).index.tolist()
    good, bad = (marker_enrichment(markers, ranking).loc["rare1"] for ranking in (best, best[::-1]))
    assert good["marker_fold"] == pytest.approx(5, rel=0.02)
    assert good["marker_p_value"] < 1e-10
    assert bad["marker_fold"] == 0
