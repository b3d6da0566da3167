"""Do these events need two components or one? Every birth, split and merge is decided by such a trial.

Trials run side by side as the groups of one set of tiles. Each is judged by a lower bound on the marginal likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, multigammaln

from rarecells.arrays import Array
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.gaussians import inverse, log_determinant, log_peaks, summed_features, to_coefficients
from rarecells.kernels.mixture.shared_shape import ShapePrior, fit_gaussians, information_per_count
from rarecells.kernels.mixture.tiles import Tiles, expected_sums

ITERATIONS = 8


class Trial(NamedTuple):
    values: Array
    """(events, D), centred near their mean."""
    weights: Array
    """(events,)"""
    seed: NDArray[np.bool_]
    """(events,): those that start in the second component."""
    fixed: Array | None = None
    """(features,): the log density of a first component that must not change."""


class Verdict(NamedTuple):
    gain: float
    """In nats, of two components over one."""
    counts: Array
    """(2,)"""
    means: Array
    """(2, D)"""
    covariances: Array
    """(2, D, D)"""


def log_evidence(counts: Array, scatters: Array, prior: ShapePrior) -> Array:
    """The log marginal likelihood (...) of events under one Gaussian, from their number and scatter (..., D, D)."""
    n_markers, counts = len(prior.noise_variance), np.maximum(counts, 1)
    dof = prior.dof + counts - 1
    return (
        multigammaln(dof / 2, n_markers)
        - multigammaln(prior.dof / 2, n_markers)
        + prior.dof / 2 * np.log(prior.dof * prior.variances).sum()
        - dof / 2 * log_determinant(prior.scale(counts, scatters))
        - n_markers / 2 * ((counts - 1) * np.log(np.pi) + np.log(counts))
        + prior.background
    )


def complexity(sizes: Array, covariances: Array, prior: ShapePrior) -> Array:
    """What each component (K,) pays for its parameters: its log likelihood less its evidence."""
    blurred = covariances * (prior.dof + sizes[:, None, None]) - prior.dof * np.diag(prior.variances)
    precisions = inverse(covariances)
    fit = (
        sizes * log_peaks(precisions, np.zeros_like(prior.noise_variance)) - (precisions * blurred).sum(axis=(1, 2)) / 2
    )
    return fit - log_evidence(sizes, blurred - sizes[:, None, None] * np.diag(prior.noise_variance), prior)


def seeded_sums(trial: Trial) -> tuple[Array, Array]:
    """The two components' summed features (2, features) and squared weights (2,), as they start."""
    sides = [(trial.values[side], trial.weights[side]) for side in (~trial.seed, trial.seed)]
    return np.array([summed_features(*side) for side in sides]), np.array([weights @ weights for _, weights in sides])


def run_trials(trials: Sequence[Trial], prior: ShapePrior) -> list[Verdict]:
    """A trial's verdict does not depend on which others run with it."""
    if not trials:
        return []
    tiles = Tiles.of_groups(
        np.concatenate([trial.values for trial in trials], dtype=np.float32),
        np.concatenate([trial.weights for trial in trials]),
        np.array([len(trial.weights) for trial in trials]),
    )
    is_fixed = np.array([trial.fixed is not None for trial in trials])
    moments, squared_weights = map(np.array, zip(*map_threads(seeded_sums, trials), strict=True))
    fixed = np.array([np.zeros(moments.shape[2]) if trial.fixed is None else trial.fixed for trial in trials])

    def fit() -> tuple[Array, Array]:
        sizes, means, scatters = fit_gaussians(moments, information_per_count(moments[..., 0], squared_weights), prior)
        return means, prior.covariances(sizes, scatters)

    for _ in range(ITERATIONS):
        means, covariances = fit()
        precisions = inverse(covariances)
        coefficients = to_coefficients(means, precisions, log_peaks(precisions, prior.noise_variance))
        coefficients[is_fixed, 0] = fixed[is_fixed]
        coefficients[..., 0] += np.log((moments[..., 0] + 0.5) / (moments[..., 0] + 0.5).sum(axis=1, keepdims=True))
        coefficients = coefficients.astype(np.float32).astype(np.float64)
        moments, squared_weights, log_likelihood = expected_sums(tiles, coefficients)

    # The smaller component decides how much the events tell: a rare one is sampled in full inside a thinned parent.
    counts = moments[..., 0]
    smaller = np.where(is_fixed, 1, counts.argmin(axis=1))
    information = information_per_count(counts, squared_weights)[np.arange(len(trials)), smaller]

    def evidence(sums: Array, may_be_fixed: bool) -> Array:
        sizes, _, scatters = fit_gaussians(sums, information, prior)
        return np.where(
            is_fixed & may_be_fixed, information * (fixed * sums).sum(axis=1), log_evidence(sizes, scatters, prior)
        )

    entropy = log_likelihood - (coefficients * moments).sum(axis=(1, 2))
    assignments = information * entropy + betaln(*(information * counts.T + 1))
    two = evidence(moments[:, 0], True) + evidence(moments[:, 1], False) + assignments
    return list(map(Verdict, (two - evidence(moments.sum(axis=1), True)).tolist(), counts, *fit(), strict=True))
