import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import binom, false_discovery_control

from rarecells.kernels.cells.genes import evidence
from rarecells.kernels.cells.genes.evidence import (
    Group,
    column_sums,
    compare,
    log_bayes_factors,
    q_values_from_log_factors,
)
from rarecells.kernels.cells.genes.seeds import find_seeds
from rarecells.kernels.cells.genes.top_cells import top_cells


@pytest.mark.parametrize(("total", "share"), [(1, 0.5), (7, 0.03), (60, 0.25)])
def test_a_genes_bayes_factor_has_mean_one_without_a_difference(total, share):
    inside = np.arange(total + 1.0)
    assert binom.pmf(inside, total, share) @ np.exp(log_bayes_factors(inside, total - inside, share)) == pytest.approx(
        1
    )


def test_the_evidence_is_the_mixture_over_shares_of_markers():
    means = np.ones((60, 300))
    means[:20, :10] = 30
    values = csr_array(np.log1p(np.random.default_rng(0).poisson(means)).astype(np.float32))
    found = compare(*(Group(len(cells), column_sums(values, cells), 0.7) for cells in np.split(np.arange(60), [20])))
    totals = [np.logaddexp(np.log(1 - s), np.log(s) + found.gene_log_factors).sum() for s in evidence.MARKER_SHARES]
    assert found.log_factor == pytest.approx(np.logaddexp.reduce(totals) - np.log(len(totals)))
    assert set(found.best_genes(10)) == set(range(10))


def test_q_values_are_benjamini_hochbergs_on_the_inverse_factors():
    log_factors = np.random.default_rng(0).exponential(4, 200)
    np.testing.assert_allclose(q_values_from_log_factors(log_factors), false_discovery_control(np.exp(-log_factors)))


def test_the_best_seed_is_the_cells_that_share_their_top_genes():
    rng = np.random.default_rng(0)
    dense = rng.poisson(0.2, (3000, 500)).astype(np.float32)
    dense[np.ix_([5, 700, 1500, 2999], range(12))] += 6
    scale = rng.uniform(0.9, 1.1, 3000).astype(np.float32)
    top = top_cells(csr_array(dense), scale, 20)
    np.testing.assert_array_equal(top, np.argsort(-dense * np.sqrt(scale)[:, None], axis=0)[:20].T)
    assert find_seeds(top, 3000, 5)[0].tolist() == [5, 700, 1500, 2999]
