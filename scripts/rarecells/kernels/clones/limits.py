"""How small a clone the search can find, worked out from the normal cells' shapes, without searching."""

import numpy as np

from rarecells.kernels.clones.search import SCORED_QUANTILE
from rarecells.kernels.clones.shapes import TAIL_DOF, Shapes
from rarecells.kernels.mixture.gaussians import diagonal

CHANGED_MARKERS, CHANGE = 2, 5.0
"""The clones that the limit is for have gained or lost this many markers, each by this many standard deviations."""
FOUND_SHARE = 0.75
"""Of those clones. Some of the rest have become another kind of normal cell, and no size would do."""
N_CLONES, N_EVENTS = 400, 40


def least_share(normal: Shapes, threshold: float, rng: np.random.Generator) -> float:
    """The share of a sample from which such clones score over `threshold`. A score grows with the share's log."""
    n_markers = normal.means.shape[1]
    hosts = normal.select(rng.choice(len(normal.shares), N_CLONES, p=normal.shares / normal.shares.sum()))
    is_changed = rng.permuted(np.tile(np.arange(n_markers) < CHANGED_MARKERS, (N_CLONES, 1)), axis=1)
    is_dim = 2 * hosts.means < normal.means.min(axis=0) + normal.means.max(axis=0)
    means = hosts.means + is_changed * np.where(is_dim, CHANGE, -CHANGE) * np.sqrt(diagonal(hosts.covariances))
    noise = rng.standard_normal((N_CLONES, N_EVENTS, n_markers))
    events = means[:, None] + noise @ np.linalg.cholesky(hosts.covariances).mT
    peaks = hosts.log_peaks - np.log(hosts.shares)
    own = peaks[:, None] - normal.power * np.log1p((noise**2).sum(axis=2) / TAIL_DOF)
    odds = own - normal.log_densities(events.reshape(-1, n_markers)).reshape(own.shape)
    score = np.quantile(np.quantile(odds, SCORED_QUANTILE, axis=1), 1 - FOUND_SHARE)
    return float(np.exp(min(threshold - score, 0)))
