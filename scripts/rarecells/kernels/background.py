"""The dimmest peak of a channel, which holds the cells that lack its stain. Its width sets the channel's scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

BINS_IN_A_DECADE = 20
SMALLEST_PEAK = 0.15
"""Of the tallest peak's height."""
SHARE_AT_ZERO = 0.1
SHARE_UNCLIPPED, FEWEST_UNCLIPPED = 0.2, 40
"""A pile at zero may hold most of the background, and leave this little of it to form a peak."""
BRIGHT = 15
"""Stained cells lie this many times above the background."""


def dimmest_peak(sizes: NDArray[np.floating], n_expected: float) -> float:
    """The first peak of the histogram of positive values, on a log axis. Noise around zero peaks at its deviation.

    n_expected: a peak of this many events counts, however tall the others are.
    """
    bins = np.rint(BINS_IN_A_DECADE * np.log10(sizes)).astype(int)
    window = np.hanning(BINS_IN_A_DECADE + 1)
    density = np.convolve(np.bincount(bins - bins.min()), window)
    is_peak = (density[:-1] >= density[1:]) & (density[:-1] >= SMALLEST_PEAK * min(density.max(), n_expected))
    return float(10 ** ((is_peak.argmax() - len(window) // 2 + bins.min()) / BINS_IN_A_DECADE))


@dataclass(frozen=True)
class Background:
    level: float
    """The usual size of its values."""
    width: float
    """The median distance of its lower half from its centre."""
    reaches_zero: bool
    brightest: float
    """The channel's 99.9th percentile."""
    below_zero: float
    """The median size of its negative values, however few; 0 if there are none."""

    @property
    def may_be_stain(self) -> bool:
        """A lone peak above zero may be that of a stain which nearly all cells carry, over a narrower background."""
        return not self.reaches_zero and self.brightest < BRIGHT * self.level

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> Self:
        """values: finite, and not all zero."""
        brightest, lowest = float(np.quantile(values, 0.999)), float(values.min())
        are_whole = np.array_equal(values, np.rint(values))
        # For the sake of a log axis, values may be clipped just above zero, such as at 1 or 0.1.
        is_clipped = 0 < lowest < brightest and np.count_nonzero(values == lowest) > 2 + len(values) / 100
        values, step = (values - lowest, min(lowest, 1)) if is_clipped else (values, 1)
        negative, positive = -values[values < 0], values[values > 0].astype(np.float64)
        n_zeros = len(values) - len(positive)
        reaches_zero = n_zeros >= SHARE_AT_ZERO * len(values)
        level = dimmest_peak(
            np.concatenate([negative, positive]),
            max(n_zeros * SHARE_UNCLIPPED, FEWEST_UNCLIPPED) if reaches_zero else np.inf,
        )
        below_zero = float(np.median(negative)) if len(negative) else 0
        if len(negative) >= SHARE_AT_ZERO * len(values):
            return cls(level, below_zero, True, brightest, below_zero)
        # Noise that was clipped at zero goes on just above it. A gap there means counts, whose noise is one count.
        if reaches_zero and np.count_nonzero((positive > level / 20) & (positive < level / 3)) < 0.02 * n_zeros:
            return cls(min(level, step), step, True, brightest, below_zero)
        lower = positive[positive < level]
        width = float(np.median(level - lower)) if len(lower) else level
        least = step if are_whole or reaches_zero or is_clipped else 0
        return cls(level, max(width, least), reaches_zero, brightest, below_zero)
