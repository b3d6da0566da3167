import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import linregress

from rarecells.kernels.changes import Changes
from rarecells.kernels.pseudobulk import library_sizes, summed_counts
from rarecells.kernels.regression import Stratum, fit_effects


def test_a_lone_feature_without_noise_gets_about_students_test():
    tested, values = np.repeat([0.0, 1.0], 4), np.array([0.1, 0.5, 0.2, 0.4, 0.9, 0.6, 1.2, 0.7])
    fit = fit_effects(values[:, None], np.ones(8), np.zeros(1), Stratum(np.arange(8), tested, np.ones((8, 1)), False))
    changes, reference = Changes([fit], [np.zeros(1)]), linregress(tested, values)
    assert changes.effects[0] == pytest.approx(reference.slope)
    assert reference.pvalue <= changes.p_values()[0] <= 1.25 * reference.pvalue


def test_each_spread_gives_weighted_least_squares():
    rng = np.random.default_rng(0)
    tested, noise, units = np.tile([0.0, 1.0], 5), rng.uniform(0.1, 2, 10), np.array([0.01, 1, 5])
    nuisance, values = np.column_stack([np.ones(10), rng.normal(size=10)]), rng.normal(size=(10, 3))
    fit = fit_effects(values, noise, units, Stratum(np.arange(10), tested, nuisance, False))
    for feature, unit in enumerate(units):
        scaled = np.column_stack([nuisance, tested, values[:, feature]]) / np.sqrt(1e-4 + unit * noise)[:, None]
        assert fit.effects[feature, 0] == pytest.approx(np.linalg.lstsq(scaled[:, :3], scaled[:, 3])[0][2])
        assert fit.errors[feature, 0] ** 2 == pytest.approx(np.linalg.inv(scaled[:, :3].T @ scaled[:, :3])[2, 2])


def test_sums_know_a_gene_that_one_cell_holds():
    rng = np.random.default_rng(0)
    counts, samples = rng.poisson(rng.uniform(1, 3, (400, 1)), (400, 200)), np.arange(400) % 2
    counts[:, 0] = 100 * (np.arange(400) == 7)
    sums, clumping = summed_counts(csr_array(counts), np.arange(400), samples, 2)
    assert (sums == [counts[::2].sum(axis=0), counts[1::2].sum(axis=0)]).all()
    assert clumping[0] == pytest.approx(100, rel=0.05) and clumping[1:].max() < 1.3


def test_a_few_induced_genes_do_not_make_the_rest_fall():
    sums = np.full((2, 100), 50.0)
    sums[1, :5] = 2000
    assert np.divide(*library_sizes(sums)) == pytest.approx(1)
