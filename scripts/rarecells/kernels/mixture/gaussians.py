"""Gaussians as rows of coefficients on an event's quadratic features: 1, x, and the upper triangle of xxᵀ."""

from collections.abc import Callable
from functools import cache

import numpy as np

from rarecells.arrays import Array
from rarecells.kernels.cells.blocks import ENTRIES_WORTH_A_THREAD, map_shares

IMPOSSIBLE = -1e30
"""Stands for the log of zero, which a matrix product would turn into NaN."""

upper_triangle = cache(np.triu_indices)


def times(matrices: Array, vectors: Array) -> Array:
    """(..., D, D) × (..., D) → (..., D)"""
    return (matrices @ vectors[..., None])[..., 0]


def outer(left: Array, right: Array) -> Array:
    """(..., D) × (..., D) → (..., D, D)"""
    return left[..., :, None] * right[..., None, :]


def diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def in_parts(function: Callable[[Array], Array], matrices: Array) -> Array:
    """A function of each matrix (..., D, D). A large stack is shared among threads, which rounds nothing otherwise."""
    if matrices.ndim < 3 or matrices.size < ENTRIES_WORTH_A_THREAD:
        return function(matrices)
    return np.concatenate(map_shares(lambda start, stop: function(matrices[start:stop]), len(matrices), matrices.size))


def log_determinant(matrices: Array) -> Array:
    return 2 * np.log(diagonal(in_parts(np.linalg.cholesky, matrices))).sum(axis=-1)


def inverse(matrices: Array) -> Array:
    """The inverses of symmetric matrices, symmetric to the last bit so that rounding cannot build up."""
    result = in_parts(np.linalg.inv, matrices)
    return (result + result.swapaxes(-1, -2)) / 2


def separations_from(mean: Array, covariance: Array, means: Array, covariances: Array) -> Array:
    """(K,): Mahalanobis distances from one Gaussian to K others, under each pair's mean covariance."""
    ways = mean - means
    return np.sqrt((ways * np.linalg.solve((covariance + covariances) / 2, ways[..., None])[..., 0]).sum(axis=1))


def log_peaks(precisions: Array, noise_variance: Array) -> Array:
    """The log density (...) of Gaussians at their means, for events blurred by `noise_variance` (D,)."""
    return (
        log_determinant(precisions)
        - len(noise_variance) * np.log(2 * np.pi)
        - (diagonal(precisions) * noise_variance).sum(-1)
    ) / 2


def to_coefficients(means: Array, precisions: Array, peaks: Array) -> Array:
    """The coefficients (..., features) of peak − ½ (x − mean)ᵀ precision (x − mean).

    means: (..., D). precisions: (..., D, D) and peaks: (...) are broadcast against them.
    """
    n_markers = means.shape[-1]
    rows, columns = upper_triangle(n_markers)
    linear = times(precisions, means)
    coefficients = np.empty((*means.shape[:-1], 1 + n_markers + len(rows)))
    coefficients[..., 0] = peaks - (linear * means).sum(axis=-1) / 2
    coefficients[..., 1 : n_markers + 1] = linear
    coefficients[..., n_markers + 1 :] = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1)
    return coefficients


def with_background(coefficients: Array, scores: Array) -> Array:
    """Append a last component with a flat score (groups,) to (groups, components, features)."""
    flat = np.zeros_like(coefficients, shape=(len(coefficients), 1, coefficients.shape[2]))
    flat[:, 0, 0] = scores
    return np.concatenate([coefficients, flat], axis=1)


def unpack(moments: Array, n_markers: int) -> tuple[Array, Array, Array]:
    """Σr (...), Σrx (..., D) and Σrxxᵀ (..., D, D), from summed features (..., features)."""
    rows, columns = upper_triangle(n_markers)
    position = np.empty((n_markers, n_markers), np.intp)
    position[rows, columns] = position[columns, rows] = 1 + n_markers + np.arange(len(rows))
    return moments[..., 0], moments[..., 1 : n_markers + 1], np.take(moments, position, axis=-1)


def summed_features(values: Array, weights: Array) -> Array:
    """(features,), from events (events, D) and their weights (events,)."""
    rows = np.column_stack([np.ones(len(values)), values])
    return ((rows.T * weights) @ rows)[upper_triangle(rows.shape[1])]


def scatter_about(means: Array, counts: Array, firsts: Array, seconds: Array) -> Array:
    """Σr (x − mean)(x − mean)ᵀ (..., D, D), from the three sums."""
    cross = outer(firsts - counts[..., None] * means / 2, means)
    return seconds - cross - cross.swapaxes(-1, -2)
