"""Whether the density of events dips on the way from one place to another.

The events that count lie in a tube along that way, as wide as the population at its start. Distances are in that
population's standard deviations. One peak gives no dip in any such tube, whatever its skew and correlations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from rarecells.arrays import Array, Floats, Integers
from rarecells.kernels.mixture.gaussians import separations_from

VALLEY_DEPTH = 0.7
"""A valley's density is under this share of the lower peak's."""
N_NEIGHBOURS = 10
BANDWIDTHS = (0.5, 1.0)
"""A narrow valley shows at the first, and a few events weigh most at the second."""
STEP = 0.25
MARGIN = 5.0
"""How far a profile reaches beyond each end."""


class Heights(NamedTuple):
    """Smoothed counts of weighted events, and their variances."""

    counts: Array
    variances: Array

    def at(self, places: Any) -> Heights:
        return Heights(self.counts[places], self.variances[places])


class Profile(NamedTuple):
    """The events along a tube, in bins of STEP from −MARGIN."""

    bins: Heights
    noise: float
    """The blur that hides ties and the zeros of mass cytometry."""
    length: float

    def smoothed(self, bandwidth: float) -> Heights:
        """From one standard deviation before the start to one past the end."""
        width = np.hypot(bandwidth, self.noise) / STEP
        window = np.exp(-((np.arange(-(reach := int(3 * width)), reach + 1) / width) ** 2) / 2)
        whole = Heights(np.convolve(self.bins.counts, window), np.convolve(self.bins.variances, window**2))
        first = reach + int((MARGIN - 1) / STEP)
        return whole.at(slice(first, first + int((self.length + 2) / STEP) + 1))


@dataclass(frozen=True)
class Outlook:
    """The events (events, markers), as seen from one population."""

    values: Floats
    weights: Array
    mean: Array
    covariance: Array
    noise_variance: Array

    @cached_property
    def whitening(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.covariance))

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """The whitened events, and their squared distances."""
        points = self.values @ self.whitening.T.astype(np.float32)
        points -= (self.whitening @ self.mean).astype(np.float32)
        return points, np.einsum("ed,ed->e", points, points)

    def profile(self, target: Array) -> Profile:
        (points, distances), way = self.points, self.whitening @ (target - self.mean)
        length = float(np.linalg.norm(way)) + 1e-9
        along, n_across = points @ (way / length).astype(np.float32), len(way) - 1
        # The tube holds about 85% of the population, in any number of markers.
        inside = np.flatnonzero(distances - along**2 < n_across + np.sqrt(2 * n_across) + 1e-3)
        n_bins = int((length + 2 * MARGIN) / STEP)
        place, weights = ((along[inside] + MARGIN) / STEP + 1).clip(0, n_bins + 1).astype(int), self.weights[inside]
        bins = Heights(*(np.bincount(place, each, n_bins + 2)[1:-1] for each in (weights, weights**2)))
        return Profile(bins, float(np.sqrt((way @ self.whitening / length) ** 2 @ self.noise_variance)), length)


def separations(means: Array, covariances: Array) -> Array:
    """(populations, populations)"""
    return np.array([separations_from(*own, means, covariances) for own in zip(means, covariances, strict=True)])


def effective_counts(peak: Heights, valley: Heights) -> tuple[Array, Array]:
    """As many unweighted events as would be as sure."""
    weight = (peak.variances + valley.variances + 1e-9) / (peak.counts + valley.counts + 1e-9)
    return peak.counts / weight, valley.counts / weight


def dip_evidence(peak: Heights, valley: Heights, depth: Array | float) -> Array:
    """A z-score for the valley being lower than `depth` times the peak: the signed root of a binomial deviance."""
    high, low = effective_counts(peak, valley)
    expected = (high + low + 1e-9) * depth / (1 + depth)
    deviance = 2 * (xlogy(low, low / expected) + xlogy(high, high * depth / expected))
    return np.sign(expected - low) * np.sqrt(np.maximum(deviance, 0))


def highest_so_far(counts: Array) -> Integers:
    return np.maximum.accumulate(np.where(counts >= np.maximum.accumulate(counts), np.arange(len(counts)), 0))


def own_peaks(counts: Array) -> Integers:
    """(places,): for each place of a smoothed profile, the highest one before it that lies in the population."""
    return highest_so_far(np.where(np.arange(len(counts)) <= 2 / STEP, counts, 0))


def fall_evidence(profile: Profile, depth: float) -> float:
    """For the density falling anywhere on the way."""
    smoothed = (profile.smoothed(bandwidth).at(slice(-int(1 / STEP))) for bandwidth in BANDWIDTHS)
    return max(float(dip_evidence(each.at(own_peaks(each.counts)), each, depth).max()) for each in smoothed)


def valley_evidence(profile: Profile, depth: float) -> float:
    """For the density falling and rising again."""
    found = []
    for heights in map(profile.smoothed, BANDWIDTHS):
        counts = heights.counts
        before, after = own_peaks(counts), len(counts) - 1 - highest_so_far(counts[::-1])[::-1]
        lower_peak = np.where(counts[before] < counts[after], before, after)
        found.append(dip_evidence(heights.at(lower_peak), heights, depth).max())
    return float(max(found))
