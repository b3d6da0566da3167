"""Test whether a population stands apart from its neighbours, on events that did not choose the border.

One half of the events gives the population's place and shape, and the spot on the way to each neighbour where events
are most lacking. The other half is counted there and at the peak. Then the halves change places.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc

from rarecells.arrays import Array, Floats, Integers, Mask
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.shared_shape import ShapePrior
from rarecells.kernels.populations.valleys import (
    BANDWIDTHS,
    N_NEIGHBOURS,
    STEP,
    VALLEY_DEPTH,
    Heights,
    Outlook,
    Profile,
    dip_evidence,
    effective_counts,
    own_peaks,
    separations,
)

TAIL_POWER = 2.0
"""Away from a peak, its density is taken to fall no more slowly than distance ** −this, even in its heaviest tail."""
FEW_DRAWS = 50
"""A population is small if a thinned neighbour would give fewer draws than this for as many events."""
NEARBY_EVENTS = 3_000


@dataclass(frozen=True)
class Vicinity:
    """Around each small population, an ellipsoid that holds about NEARBY_EVENTS of other populations.

    No event in it may be thinned out, or the chance gaps between the drawn ones would pass for valleys.
    """

    means: Array
    precisions: Array
    """(small populations, markers), scaled so that each ellipsoid ends at a distance of 1."""

    @classmethod
    def of(cls, values: Array, weights: Array, populations: Integers, prior: ShapePrior) -> Self | None:
        """From weighted events (events, markers). None if no population is small, or nothing is thinned."""
        sizes, heaviest = np.bincount(populations, weights), weights.max(initial=1)
        means, precisions = [], []
        for population in np.flatnonzero((sizes > 1) & (sizes < FEW_DRAWS * (heaviest - 1))):
            own, is_other = values[populations == population], populations != population
            mean, precision = own.mean(axis=0), 1 / (own.var(axis=0) + prior.variances + prior.noise_variance)
            distances = cls(mean[None], precision[None]).distances(values)[is_other, 0]
            if len(distances):
                reach = np.quantile(
                    distances,
                    min(NEARBY_EVENTS / weights[is_other].sum(), 1),
                    weights=weights[is_other],
                    method="inverted_cdf",
                )
                means.append(mean)
                precisions.append(precision / max(reach, 1e-9) * (1 + 1e-6))  # Ties at the edge stay outside.
        return cls(np.array(means), np.array(precisions)) if means else None

    def distances(self, values: Array) -> Array:
        """(events, small populations), squared."""
        pulls = self.means * self.precisions
        return values**2 @ self.precisions.T - 2 * values @ pulls.T + (self.means * pulls).sum(axis=1)

    def holds(self, values: Array) -> Mask:
        return (self.distances(values) < 1).any(axis=1)


class Border(NamedTuple):
    """Where to count, on a smoothed profile."""

    evidence: float
    bandwidth: float
    peak: int
    valley: int
    depth: float
    """The least height of the valley, as a share of the peak's, if the population were only its neighbour's flank."""


def choose_border(own: Profile, profile: Profile) -> Border:
    """own: of the population's events. profile: of all events."""
    # Among a few events, the highest place at a narrow bandwidth is mostly chance.
    borders, tops = [], own_peaks(own.smoothed(max(BANDWIDTHS)).counts)
    for bandwidth in BANDWIDTHS:
        members, heights = own.smoothed(bandwidth), profile.smoothed(bandwidth)
        counts = heights.counts + 1e-9
        valleys = np.arange(len(counts) - int(1 / STEP))
        peaks, beyond = tops[valleys], np.arange(len(counts))
        # The flank of a higher peak rises all the way to it, so a shoulder that stays level counts as a dip.
        gone = ((valleys - peaks)[:, None] / np.maximum(beyond - peaks[:, None], 1)).clip(0, 1)
        ratios = np.where(beyond > valleys[:, None], np.minimum(counts[peaks, None] / counts, 1), 1)
        depths = VALLEY_DEPTH * (1 - gone + gone * ratios ** (1 / TAIL_POWER)).min(axis=1) ** -TAIL_POWER
        evidence = dip_evidence(members.at(peaks), heights.at(valleys), depths)
        best = int(evidence.argmax())
        borders.append(Border(evidence[best], bandwidth, int(peaks[best]), best, depths[best]))
    return max(borders)


@dataclass(frozen=True)
class Half:
    values: Floats
    """(events, markers)"""
    weights: Array
    populations: Integers
    n_populations: int
    prior: ShapePrior

    @cached_property
    def shapes(self) -> tuple[Array, Array, Mask]:
        """Each population's mean and covariance, and whether it has events here."""
        size, n_markers = self.n_populations, self.values.shape[1]
        counts, means = np.bincount(self.populations, minlength=size), np.zeros((size, n_markers))
        scatters = np.zeros((size, n_markers, n_markers))
        for population in np.flatnonzero(counts):
            own, weights = (each[self.populations == population] for each in (self.values, self.weights))
            means[population] = np.average(own, axis=0, weights=weights)
            centred = own - means[population]
            scatters[population] = (centred.T * (weights / weights.mean())) @ centred
        # The other half lies further from a mean that few events gave, and would miss the tube.
        widening = 1 + 1 / np.maximum(counts, 1)[:, None, None]
        return means, self.prior.covariances(counts.astype(float), scatters) * widening, counts > 0

    def seen_from(self, population: int, chooser: Half) -> tuple[Outlook, Outlook]:
        """Its own events and all events, from where the chooser puts it."""
        mean, covariance = (each[population] for each in chooser.shapes[:2])
        own, whole = (
            Outlook(self.values[rows], self.weights[rows], mean, covariance, self.prior.noise_variance)
            for rows in (self.populations == population, slice(None))
        )
        return own, whole


@dataclass(frozen=True)
class Halves:
    """Weighted events, dealt in two."""

    first: Half
    second: Half

    @classmethod
    def of(cls, values: Array, weights: Array, populations: Integers, n_populations: int, prior: ShapePrior) -> Self:
        """values: (events, markers). Copies of an event count once, or they would vouch for each other."""
        events = values.astype(np.float32)
        checksums = events.view(np.uint32) @ np.random.default_rng(0).integers(2**62, size=events.shape[1])
        # In the order of their checksums, events are dealt as chance would, whatever their order in the files.
        _, rows, copy_of = np.unique(checksums, return_index=True, return_inverse=True)
        weights, order = np.bincount(copy_of, weights, len(rows)), np.argsort(populations[rows], kind="stable")
        dealt = (order[::2], order[1::2])
        return cls(
            *(Half(events[rows[own]], weights[own], populations[rows[own]], n_populations, prior) for own in dealt)
        )

    @cached_property
    def is_seen(self) -> Mask:
        return self.first.shapes[2] & self.second.shapes[2]

    def p_value(self, population: int, neighbours: Integers) -> float:
        """The largest over the neighbours, since it must stand apart from each."""
        turns = (self.first, self.second), (self.second, self.first)
        views = [(one, one.seen_from(population, one), other.seen_from(population, one)) for one, other in turns]
        largest = 0.0
        for neighbour in neighbours:
            counted, at_peak = np.zeros((2, 2)), 0.0
            for chooser, choosing, counting in views:
                target = chooser.shapes[0][neighbour]
                border = choose_border(*(each.profile(target) for each in choosing))
                members, heights = (each.profile(target).smoothed(border.bandwidth) for each in counting)
                counted += [members.at(border.peak), heights.at(border.valley)]
                at_peak += (members.counts[border.peak] + heights.counts[border.valley]) / (1 + border.depth)
            high, low = effective_counts(*map(Heights._make, counted))
            # The turns expect different shares at the peak. A binomial with their mean has the heavier tail.
            share = (at_peak + 1e-9) / (counted[:, 0].sum() + 2e-9)
            largest = max(largest, float(betainc(high + 1e-9, low + 1, share)))
            if largest > 0.5:
                return 1.0
        return largest

    def p_values(self, is_tested: Mask) -> Array:
        """(populations,). NaN for one that is not tested, has too few events, or has no neighbour."""
        found = np.full(len(is_tested), np.nan)
        by_nearness = np.argsort(separations(*self.first.shapes[:2]), axis=1, kind="stable")

        def judge(population: int) -> float:
            nearest = by_nearness[population]
            neighbours = nearest[self.is_seen[nearest] & (nearest != population)]
            return self.p_value(population, neighbours[:N_NEIGHBOURS])

        tested = np.flatnonzero(is_tested & self.is_seen & (self.is_seen.sum() > 1))
        found[tested] = map_threads(judge, tested.tolist())
        return found
