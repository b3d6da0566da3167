"""What is measured before any fit: the markers' scales, their piles of tied values, and each sample's shift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Array
from rarecells.kernels.batches.alignment import Alignment

REACH = 64.0
"""Standardised values are clipped here, which keeps their float32 squares accurate enough."""
BLUR_LIMITS = (0.02, 0.3)
PILE_SHARE = 0.005
COUNTING_BLUR = 0.5
"""In asinh units: about the noise of a small count."""
BRIGHT = 5.0
"""In asinh units. Where no cell is this bright, the blur shrinks in proportion, or it would hide the positive cells."""

PROFILE_STEP = 0.02
PROFILE_BINS = 600
LARGEST_SHIFT = 1.0


@dataclass(frozen=True)
class Scaling:
    """From transformed values to the standardised ones that the priors assume. Fields are (markers,) unless stated."""

    softening: Array
    """The factor by which the model widens the cofactor of an asinh transform; 1 for none."""
    centre: Array
    scale: Array
    ceiling: Array
    """The highest value, if events pile up there as they do at a saturated detector; otherwise infinite."""
    gains: Array
    """(samples, markers): how much brighter each of the model's samples is than a typical training sample."""
    is_asinh: bool
    """If so, a gain multiplies the untransformed values. Otherwise it stretches the transformed ones."""
    alignment: Alignment | None = None
    """Of the batches, if the training samples had any. It comes before the gains."""

    @classmethod
    def of(cls, values: NDArray[Any], noise_widths: float, *, n_samples: int = 1, is_asinh: bool = False) -> Self:
        """From a uniform sample of events (events, markers). `noise_widths` must be 0 unless they are asinh values."""
        softening = np.array(
            [max(1, noise_widths * negative_spread(column)) if noise_widths else 1.0 for column in values.T]
        )
        soft = widen_cofactors(values.astype(np.float64), softening)
        tamed = soft.clip(*np.quantile(soft, [0.001, 0.999], axis=0))
        scale, top = tamed.std(axis=0), values.max(axis=0)
        n_at_top = (values == top).sum(axis=0)
        saturated = (n_at_top >= 5) & (n_at_top < len(values) / 4)
        ceiling, gains = np.where(saturated, top, np.inf), np.ones((n_samples, len(top)))
        return cls(softening, tamed.mean(axis=0), np.where(scale > 1e-9, scale, 1), ceiling, gains, is_asinh)

    def select(self, markers: list[int]) -> Self:
        return replace(self, **{name: field[..., markers] for name, field in vars(self).items() if np.ndim(field)})

    def apply(self, values: NDArray[Any]) -> NDArray[np.float32]:
        standard = widen_cofactors(values.astype(np.float32), self.softening)
        standard -= self.centre.astype(np.float32)
        standard /= self.scale.astype(np.float32)
        return standard.clip(-REACH, REACH, out=standard)

    def evened(self, values: NDArray[Any], sample: int) -> NDArray[Any]:
        """Transformed values (events, markers) of that sample, standardised, and without its batch and gains."""
        standard, gains = self.apply(values), self.gains[sample]
        if self.alignment:
            self.alignment.remove(standard, sample)
        return self.without_gain(standard, gains) if (gains != 1).any() else standard

    def undo(self, values: Array) -> Array:
        return widen_cofactors(values * self.scale + self.centre, 1 / self.softening)

    def without_gain(self, standard: NDArray[Any], gains: Array) -> Array:
        """Standardised values (events, markers), as they would be if each marker were `gains` times dimmer."""
        if not self.is_asinh:
            return (standard / gains).clip(-REACH, REACH)
        dimmed = widen_cofactors(standard * self.scale + self.centre, gains)
        return ((dimmed - self.centre) / self.scale).clip(-REACH, REACH)

    def gain_effects(self, standard: Array) -> tuple[Array, Array]:
        """For each unit of log gain: how far cells at these values (..., markers) move, and their log width grows."""
        if not self.is_asinh:
            return standard, np.ones_like(standard)
        slope = np.tanh(standard * self.scale + self.centre)
        return slope / self.scale, 1 - slope**2


def widen_cofactors(values: NDArray[Any], factors: Array) -> NDArray[Any]:
    """In place: asinh values (events, markers), as they would be with cofactors that are `factors` times larger."""
    for marker in np.flatnonzero(factors != 1):
        values[:, marker] = np.arcsinh(np.sinh(values[:, marker].clip(-80, 80)) / float(factors[marker]))
    return values


def negative_spread(values: NDArray[Any]) -> float:
    """The median size of a marker's negative values in cofactors, if they look like noise around zero; otherwise 0.

    Compensation spreads negative cells. Where that spread exceeds the cofactor, asinh makes two peaks of one.
    """
    sizes = np.sinh(-values[values < 0].astype(np.float64))
    if len(sizes) < max(100, 0.02 * len(values)):
        return 0
    quartile, median, decile = np.quantile(sizes, [0.25, 0.5, 0.9])
    # For a Gaussian around zero these ratios are 0.47 and 2.4. A population below zero gives others.
    return float(median) if 0.38 < quartile / median < 0.55 and decile / median < 4 else 0


def tie_blur(values: Array) -> float:
    """The width that smooths a marker's largest pile of ties down to the density around it."""
    levels, counts = np.unique(values, return_counts=True)
    if counts.max() < max(5, PILE_SHARE * len(values)):
        return 0
    distances = np.sort(np.abs(values - levels[counts.argmax()]))
    return float(distances[min(2 * counts.max(), len(values) - 1)] / 2)


def are_counts(values: Array) -> bool:
    """Whether transformed values (events, markers) have the spikes at zero of mass cytometry.

    Mass cytometers count ions, and often none. The zeros are jittered, so they are no ties, but a component that
    fitted them would win by their narrowness and part the cells by which counts happen to be zero.
    """
    below, near, above = ((np.abs(values - level) < 0.2).mean(axis=0) for level in (-0.5, 0, 0.5))
    # Counts trail off to one side of the spike. A tight negative peak of flow cytometry has two sides.
    is_spike = (near > 2.5 * above) & (near > 0.05) & (above > 5 * below + 0.005)
    return bool(is_spike.mean() >= 0.25 and np.quantile(values, 0.999) > BRIGHT / 4)


def measurement_noise(values: Array, scaling: Scaling) -> Array:
    """(markers,): the variance of the noise that the model adds to standardised values (events, markers)."""
    ties = np.clip([tie_blur(column) for column in values.T], *BLUR_LIMITS)
    transformed = scaling.undo(values)
    blur = are_counts(transformed) * COUNTING_BLUR * min(1, float(np.quantile(transformed, 0.999)) / BRIGHT)
    spikes = blur / (scaling.scale * scaling.softening)
    return np.maximum(ties, spikes) ** 2


def background_density(values: Array, noise_variance: Array) -> float:
    """The log density of a uniform distribution over the box that holds nearly all events."""
    low, high = np.quantile(values, [0.001, 0.999], axis=0)
    # Gaussians pay for the added noise. A box narrower than it, as on an empty mass channel, would take every event.
    widths = np.maximum(high - low, 6 * np.sqrt(noise_variance))
    # The box of a few dozen events is so tight that it would explain them better than any Gaussian.
    return float(-np.log(widths + max(1, 200 / len(values))).sum())


def marker_profiles(values: NDArray[Any]) -> Array:
    """(markers, bins): the root of each smoothed histogram, in which a peak's place matters more than its mass."""
    bins = (
        np.rint(values / PROFILE_STEP).astype(int).clip(-PROFILE_BINS // 2, PROFILE_BINS // 2 - 1) + PROFILE_BINS // 2
    )
    window = np.hanning(21)
    smooth = np.array([np.convolve(np.bincount(column, minlength=PROFILE_BINS), window, "same") for column in bins.T])
    return np.sqrt(smooth / max(len(values), 1) / window.sum())


def profile_quantiles(profiles: Array, share: float) -> Array:
    """(markers,): the value below which that share of the events lies."""
    return (((profiles**2).cumsum(axis=1) < share).sum(axis=1) - PROFILE_BINS // 2) * PROFILE_STEP


def shift_matches(profiles: Array, reference: Array) -> tuple[Array, Array]:
    """Each marker's best shift (markers,), and how well it matches. Of two good matches, the nearer one wins."""
    reach = round(LARGEST_SHIFT / PROFILE_STEP)
    lags = np.arange(-reach, reach + 1) * PROFILE_STEP
    matches = np.array(
        [np.correlate(np.pad(own, reach), other) for own, other in zip(profiles, reference, strict=True)]
    )
    matches -= 0.02 * lags**2
    return lags[matches.argmax(axis=1)], matches.max(axis=1)


def staining_shift(profiles: Array, reference: Array) -> Array:
    """(markers,): how far a sample's peaks lie above the reference's."""
    return shift_matches(profiles, reference)[0]


def align_samples(samples: Sequence[NDArray[Any]]) -> tuple[Array, Array]:
    """Each sample's shift (samples, markers), and their common profile once it is taken away."""
    profiles = [marker_profiles(values) for values in samples]
    shifts = np.zeros((len(samples), len(profiles[0])))
    reference = np.mean(profiles, axis=0)
    for _ in range(2):
        shifts = np.array([staining_shift(own, reference) for own in profiles])
        shifts -= shifts.mean(axis=0)
        reference = np.mean(
            [marker_profiles(each - shift) for each, shift in zip(samples, shifts, strict=True)], axis=0
        )
    return shifts, reference
