import numpy as np
import pytest
from scipy.stats import false_discovery_control

from rarecells.kernels.false_discovery import benjamini_hochberg


@pytest.mark.parametrize("n_tests", [0, 1, 2, 500])
def test_q_values_are_scipys_to_the_bit(n_tests):
    p_values = np.random.default_rng(0).beta(0.3, 1, n_tests).round(3)
    np.testing.assert_array_equal(benjamini_hochberg(p_values), false_discovery_control(p_values))
