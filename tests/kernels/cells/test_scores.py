from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import fisher_exact, mannwhitneyu

from rarecells.kernels.cells import blocks
from rarecells.kernels.cells.columns import cells_per_gene, take_columns
from rarecells.kernels.cells.genes.binarise import above, cells_above, median_cuts, widest_range_cuts
from rarecells.kernels.cells.genes.localization import best_neighbourhood_counts, smallest_p_values
from rarecells.kernels.cells.genes.rank_sum import rank_sum_test
from rarecells.kernels.cells.graph.neighbours import nearest_neighbours

seeds = st.integers(0, 10_000)


def random_counts(rng, n_cells, n_genes):
    dense = rng.poisson(rng.gamma(0.7, 1.5, n_genes), (n_cells, n_genes)).astype(np.float32)
    return dense, rng.choice([0.5, 1, 2], n_cells).astype(np.float32)


@given(seeds, st.integers(6, 16), st.integers(2, 6))
def test_scores_equal_a_loop_over_fishers_test(seed, n_cells, k):
    rng = np.random.default_rng(seed)
    high = rng.random((n_cells, 3)) < rng.random(3)
    neighbours = nearest_neighbours(rng.normal(size=(n_cells, 2)), k)

    def p_value(gene, neighbourhood):
        inside = np.isin(np.arange(n_cells), neighbourhood)
        table = [[np.sum(a & b) for b in (inside, ~inside)] for a in (gene, ~gene)]
        return fisher_exact(table, alternative="greater").pvalue

    expected = [min(p_value(gene, neighbourhood) for neighbourhood in neighbours) for gene in high.T]
    np.testing.assert_allclose(smallest_p_values(neighbours, csr_array(high)), expected, rtol=1e-9)


@given(seeds, st.integers(2, 30))
def test_high_means_above_the_median(seed, n_cells):
    dense, scale = random_counts(np.random.default_rng(seed), n_cells, 12)
    values, counts = dense * scale[:, None], csr_array(dense)
    found = above(counts, scale, median_cuts(counts, scale, cells_per_gene(counts))).toarray()
    np.testing.assert_array_equal(found, values > np.median(values, axis=0))


@given(seeds, st.integers(1, 12), st.integers(1, 5), st.sampled_from([np.int32, np.int64]))
def test_columns_are_taken_and_counted_as_by_scipy_on_any_number_of_threads(seed, n_cells, threads, index_type):
    rng = np.random.default_rng(seed)
    dense, scale = random_counts(rng, n_cells, 9)
    counts, genes = csr_array(dense), rng.permutation(9)[: rng.integers(10)]
    counts.indices, counts.indptr = counts.indices.astype(index_type), counts.indptr.astype(index_type)
    with patch.multiple(blocks, ENTRIES_WORTH_A_THREAD=1, n_threads=lambda: threads):
        np.testing.assert_array_equal(take_columns(counts, genes).toarray(), dense[:, genes])
        np.testing.assert_array_equal(cells_per_gene(counts), (dense > 0).sum(axis=0))
        np.testing.assert_array_equal(cells_above(counts, scale, 1), (dense * scale[:, None] > 1).sum(axis=0))


@given(seeds, st.sampled_from([0.003, 0.3]))
def test_the_fullest_neighbourhoods_of_sparse_and_of_dense_genes(seed, density):
    rng = np.random.default_rng(seed)
    high, neighbours = rng.random((80, 200)) < density, nearest_neighbours(rng.normal(size=(80, 2)), 5)
    found = best_neighbourhood_counts(neighbours, csr_array(high))
    np.testing.assert_array_equal(found, high[neighbours].sum(axis=1).max(axis=0))


def test_extended_binarisation_takes_the_top_cells_of_the_widest_genes():
    dense = np.ones((50, 10), np.float32)
    dense[:, 7] = np.arange(1, 51)
    counts, scale = csr_array(dense), np.ones(50, np.float32)
    genes, cuts = widest_range_cuts(counts, scale, 0.1, 4)
    assert genes.tolist() == [7]
    assert above(counts[:, genes], scale, cuts).nonzero()[0].tolist() == [46, 47, 48, 49]


@given(seeds)
def test_rank_sum_test_equals_scipys(seed):
    rng = np.random.default_rng(seed)
    dense, scale = random_counts(rng, 40, 6)
    dense[0] += 1
    clusters, values = np.arange(40) % 3, dense * scale[:, None]
    expected = [
        mannwhitneyu(values[clusters == c], values[clusters != c], method="asymptotic").pvalue for c in range(3)
    ]
    np.testing.assert_allclose(rank_sum_test(csr_array(dense), scale, clusters).p_value, expected, rtol=1e-6)
