"""Control the false discovery rate. SciPy's function comes with all of `scipy.stats`, which takes 0.6 s to load."""

import numpy as np

from rarecells.arrays import Array


def benjamini_hochberg(p_values: Array) -> Array:
    """(tests,): q-values."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = p_values[order] * (len(order) / np.arange(1, len(order) + 1))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
