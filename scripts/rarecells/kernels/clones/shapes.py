"""Densities with heavy tails, of normal cells and of clones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from rarecells.arrays import Array, Floats, Integers
from rarecells.kernels.mixture.gaussians import diagonal, separations_from
from rarecells.kernels.mixture.passes import compiled
from rarecells.kernels.mixture.shared_shape import ShapePrior

TAIL_DOF = 10.0
"""Of Student's t. Under a Gaussian, one odd marker value would outweigh all the others."""
ABERRANT = 3.0
"""In standard deviations. A marker that differs by more counts no further against two kinds of cell being kin."""
CHANGE_SPREAD = 0.15
"""A clone's cells differ in how much of a marker they have gained or lost, by about this share of the change."""
BLOCK = 256


@compiled
def nearest_shapes(values: Floats, means: Floats, whitenings: Floats, factors: Floats) -> tuple[Floats, Integers]:
    """For each event, the least of factor × (1 + squared distance / TAIL_DOF), and the shape that gives it.

    No BLAS is used, so an event's result is the same whichever events come with it.
    """
    n_events, n_markers = values.shape
    least, nearest = np.full(n_events, np.inf, np.float32), np.zeros(n_events, np.int64)
    block, centred = np.zeros((n_markers, BLOCK), np.float32), np.zeros((n_markers, BLOCK), np.float32)
    along, distances = np.zeros(BLOCK, np.float32), np.zeros(BLOCK, np.float32)
    for start in range(0, n_events, BLOCK):
        size = min(BLOCK, n_events - start)
        for event in range(size):
            for marker in range(n_markers):
                block[marker, event] = values[start + event, marker]
        for shape in range(len(means)):
            distances[:] = TAIL_DOF
            for marker in range(n_markers):
                mean = means[shape, marker]
                for event in range(BLOCK):
                    centred[marker, event] = block[marker, event] - mean
                along[:] = 0
                for other in range(marker + 1):
                    weight = whitenings[shape, marker, other]
                    for event in range(BLOCK):
                        along[event] += weight * centred[other, event]
                for event in range(BLOCK):
                    distances[event] += along[event] * along[event]
            factor = factors[shape] / np.float32(TAIL_DOF)
            for event in range(size):
                if factor * distances[event] < least[start + event]:
                    least[start + event], nearest[start + event] = factor * distances[event], shape
    return least, nearest


@dataclass(frozen=True)
class Shapes:
    means: Array
    """(shapes, markers)"""
    covariances: Array
    """(shapes, markers, markers)"""
    shares: Array
    """(shapes,)"""

    @classmethod
    def around(cls, values: Floats, weights: Array, prior: ShapePrior, kin: Self | None = None) -> Self:
        """One shape, with a share of 1, of weighted events (events, markers).

        kin: the shapes that it takes after while it has few events. Without them it takes after the prior.
        """
        size, weights = len(values), weights / weights.mean()
        mean = weights @ values / size
        scatter = ((values - mean).T * weights) @ (values - mean) + size * np.diag(prior.noise_variance)
        usual = kin.covariance_at(mean) if kin else np.diag(prior.variances)
        return cls(mean[None], (scatter + prior.dof * usual)[None] / (size + prior.dof), np.ones(1))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def power(self) -> float:
        return float(TAIL_DOF + self.means.shape[1]) / 2

    @property
    def log_peaks(self) -> Array:
        return np.log(self.shares) - np.linalg.slogdet(self.covariances)[1] / 2

    @property
    def largest(self) -> Self:
        return self.select(self.shares.argmax(keepdims=True))

    def normalised(self) -> Self:
        return replace(self, shares=self.shares / self.shares.sum())

    def select(self, shapes: Integers) -> Self:
        return type(self)(self.means[shapes], self.covariances[shapes], self.shares[shapes])

    def shifted(self, shift: Array) -> Self:
        return replace(self, means=self.means + shift)

    def covariance_at(self, mean: Array) -> Array:
        """That of the shapes which match `mean` on most markers: a clone keeps the rest of its normal cells' form."""
        variances, changes = diagonal(self.covariances), (mean - self.means) ** 2
        misfits = np.minimum(changes / variances, ABERRANT**2) + np.log(variances)
        # Halved, since the markers are not independent witnesses.
        kinship = softmax((np.log(self.shares) - misfits.sum(axis=1) / 2) / 2)
        return np.asarray(np.tensordot(kinship, self.covariances, 1) + np.diag(CHANGE_SPREAD**2 * kinship @ changes))

    def separations(self, other: Self) -> Array:
        """(shapes,), from one other shape."""
        return separations_from(other.means, other.covariances, self.means, self.covariances)

    def judge(self, values: Floats) -> tuple[Floats, Integers]:
        """Each event's highest log density, but for a constant, and the shape that gives it."""
        whitenings, factors = np.linalg.inv(np.linalg.cholesky(self.covariances)), np.exp(-self.log_peaks / self.power)
        least, nearest = nearest_shapes(
            *(np.ascontiguousarray(each, np.float32) for each in (values, self.means, whitenings, factors))
        )
        return np.float32(-self.power) * np.log(least), nearest

    def log_densities(self, values: Floats) -> Floats:
        return self.judge(values)[0]
