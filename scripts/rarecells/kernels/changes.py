"""Tests for a change in shares that were counted, and in medians. Each array is (replicates, features) unless said."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from rarecells.arrays import Array
from rarecells.kernels.regression import Fit, Stratum, fit_effects

PRIOR_COUNT = 0.5
SMALLEST_P_VALUE = 1e-300
LENT_BY_MARKERS = 0.6
"""A sample's staining moves many markers at once, so they say little about each other."""
MATERIAL = 0.5
"""In standard errors."""


@dataclass(frozen=True)
class Changes:
    """What each stratum says of each feature. They count by the inverse of their variance."""

    fits: list[Fit]
    corrections: list[Array]
    """Added to each fit's effects. Where that shrinks an effect by much, the test is of what is left."""

    @property
    def effects(self) -> Array:
        weights = np.array([fit.error**-2 for fit in self.fits])
        own = [fit.effect + correction for fit, correction in zip(self.fits, self.corrections, strict=True)]
        return np.asarray(np.average(own, axis=0, weights=weights))

    def p_values(self, negligible: float = 0) -> Array:
        """Two-sided, of an effect that is not between 0 and `negligible`. Strata are combined by Stouffer's method."""
        weights, tails = np.array([1 / fit.error for fit in self.fits]), []
        for sign in (1, -1):
            own = []
            for fit, correction in zip(self.fits, self.corrections, strict=True):
                doubted = np.where(-sign * correction > MATERIAL * fit.error, -correction, 0)
                own.append(fit.tail(doubted + negligible * (sign * negligible > 0), sign))
            scores = ndtri(np.clip(own, SMALLEST_P_VALUE, 1 - 1e-15))
            tails.append(ndtr((weights * scores).sum(axis=0) / np.linalg.norm(weights, axis=0)))
        return np.asarray(np.minimum(2 * np.min(tails, axis=0), 1))


def log_shares(counts: Array, totals: Array) -> Array:
    """The prior count grows with the replicate, so that it adds the same share to large and small ones."""
    return np.log(counts / totals[:, None] + PRIOR_COUNT * len(totals) / max(float(totals.sum()), 1))


def excess_of_means(fit: Fit) -> Array:
    """(features,): how much more the mean shares change than the mean log shares do, by Duan's smearing."""
    excess = np.zeros(fit.influence.shape[1])
    for sign in (1, -1):
        weights = np.maximum(sign * fit.influence, 0)
        total = weights.sum(axis=0)
        excess += sign * total * np.log((weights * np.exp(fit.residuals)).sum(axis=0) / total)
    return excess


def share_changes(counts: Array, totals: Array, strata: list[Stratum], clumping: Array | float = 1) -> Changes:
    """The effects are the natural logs of fold changes in the mean share.

    One replicate can carry a change of means, and depth can fake a change of mean logs. Only what both show counts.

    totals: (replicates,). clumping: (features,), the variance of a count over its mean, within a replicate.
    """
    fits = []
    for stratum in strata:
        logs = log_shares(counts[stratum.rows], totals[stratum.rows])
        fits.append(fit_effects(logs, 1 / totals[stratum.rows], clumping / np.exp(logs.mean(axis=0)), stratum))
    return Changes(fits, list(map(excess_of_means, fits)))


def median_changes(medians: Array, sizes: Array, strata: list[Stratum]) -> Changes:
    """medians: in standard deviations of single events. sizes: (replicates,), their events."""
    units = np.full(medians.shape[1], np.pi / 2)
    fits = [fit_effects(medians[each.rows], 1 / sizes[each.rows], units, each, LENT_BY_MARKERS) for each in strata]
    return Changes(fits, [np.zeros(len(units))] * len(fits))
