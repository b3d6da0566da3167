"""The weighted events on which moves are tried. Common events are thinned; rare and ill-fitting ones never are."""

import numpy as np

from rarecells.arrays import Array
from rarecells.flare.fit.shard import SUBSET_STREAM, Shard, Subset
from rarecells.kernels.mixture.shared_shape import Mixture, ShapePrior, score_coefficients, score_peaks
from rarecells.kernels.mixture.tiles import survey_events

EVENTS_PER_SAMPLE = 3_000
MISFIT_SHARE = 0.2
MISFIT_BINS = 4096
BINS_PER_NAT = 8


def equal_quota(counts: Array, budget: float) -> float:
    """The largest number of events that each component may give, if smaller ones give all and the sum is `budget`."""
    ordered = np.sort(counts)
    return float(((budget - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)).max())


def subset_budget(shard: Shard, size: int) -> int:
    return max(size, EVENTS_PER_SAMPLE * len(shard.owned))


def informative_subset(shard: Shard, mixture: Mixture, prior: ShapePrior, size: int, seed: int) -> Subset:
    """About `size` events: equally many from each component, and all of those that the mixture explains worst."""
    budget, n_events = subset_budget(shard, size), shard.sizes().sum()
    if n_events <= budget:
        return shard.subset(np.ones(len(shard.keys), np.float32), seed, SUBSET_STREAM)

    counts = mixture.counts.sum(axis=0) * n_events / mixture.counts.sum() + 1e-3
    rates = np.minimum(1, equal_quota(counts, (1 - MISFIT_SHARE) * budget) / counts)
    peaks = score_peaks(mixture, prior)
    peaks[:, -1] += MISFIT_BINS
    chance, misfit = survey_events(shard.tiles, score_coefficients(mixture, prior), rates, peaks)

    bins = (misfit * BINS_PER_NAT).clip(0, MISFIT_BINS - 1).astype(np.int16)
    histogram = shard.ranks.sum(np.bincount(bins, minlength=MISFIT_BINS))
    room = MISFIT_SHARE * budget - (histogram[::-1].cumsum()[::-1] - histogram)
    by_misfit = (room / np.maximum(histogram, 1)).clip(0, 1).astype(np.float32)
    return shard.subset(np.maximum(chance, by_misfit.take(bins), out=chance), seed, SUBSET_STREAM)
