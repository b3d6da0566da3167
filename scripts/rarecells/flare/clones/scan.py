"""Look for clones among the events of a shard, and count them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from rarecells.arrays import Array, Floats, Integers, Shorts
from rarecells.flare.fit.shard import Shard
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.clones.controls import MEMBER_ODDS, Controls, least_ratio
from rarecells.kernels.clones.search import SEED_EVENTS, Search
from rarecells.kernels.clones.shapes import Shapes
from rarecells.kernels.mixture.shared_shape import ShapePrior

SEARCHED_EVENTS = 30_000
"""The search sees this many of a sample's least normal events, and about as many that stand for the rest."""
BINS, BINS_PER_NAT = 8192, 16
SEARCH_STREAM = 3


@dataclass(frozen=True)
class Scan:
    shard: Shard
    shifts: Array
    """(samples, markers)"""
    normal: Callable[[], Shapes]
    """What the events are judged against. It is fitted only if it is needed."""

    @cached_property
    def densities(self) -> list[Floats]:
        """For each sample, the normal log densities of this rank's events."""
        normal, values = self.normal(), self.shard.tiles.values
        samples = zip(map(normal.shifted, self.shifts), self.shard.slices, strict=True)
        return map_threads(lambda each: each[0].log_densities(values[each[1]]), samples)

    def chances(self, densities: Floats) -> Floats:
        bins = (densities * BINS_PER_NAT + BINS // 2).clip(0, BINS - 1).astype(np.int16)
        histogram = self.shard.ranks.sum(np.bincount(bins, minlength=BINS))
        is_odd = histogram.cumsum() <= SEARCHED_EVENTS
        chances = np.where(is_odd, 1, SEARCHED_EVENTS / max(histogram[~is_odd].sum(), 1))
        return chances.astype(np.float32)[bins]

    def searches[T](
        self, task: Callable[[Search], T], controls: Controls | None, prior: ShapePrior, seed: int
    ) -> list[T | None]:
        """What `task` gives for each sample that has events enough. controls: those that `normal` was fitted to."""
        chances = np.concatenate([self.chances(each) for each in self.densities])
        # A clone that saturates a detector is a clone all the same.
        tiles = self.shard.with_saturated().subset(chances, seed, SEARCH_STREAM).tiles
        edges = np.searchsorted(tiles.groups, np.arange(len(self.shifts) + 1))

        def search(sample: int) -> T | None:
            if len(rows := np.arange(edges[sample], edges[sample + 1])) < SEED_EVENTS:
                return None
            values, weights = (tiles.values[rows] - self.shifts[sample]).astype(np.float32), tiles.weights[rows]
            return task(Search(values, weights.astype(float), self.normal(), controls, prior))

        return self.shard.ranks.deal(lambda samples: map_threads(search, samples), range(len(self.shifts)))

    def members(self, clones: Sequence[Shapes]) -> tuple[Shorts, Floats]:
        """Each event's shape, numbered through all clones, or −1; and its chance. Earlier clones choose first."""
        chances = np.zeros(len(self.shard.keys), np.float32)
        shapes, ranks = np.full(len(self.shard.keys), -1, np.int16), self.shard.ranks
        for sample, events in enumerate(self.shard.slices):
            own, first = shapes[events], 0
            total = max(int(ranks.sum(np.array([len(own)]))[0]), 1)
            for clone in clones:
                densities, nearest = clone.shifted(self.shifts[sample]).judge(self.shard.tiles.values[events])
                ratios = np.where(own < 0, densities - self.densities[sample], -np.inf)
                high = ranks.join(ratios[ratios > MEMBER_ODDS])[0]
                is_member = ratios >= (least := least_ratio(high, 1 / total))
                chances[events][is_member] = expit(
                    ratios[is_member] + np.log(max(int((high >= least).sum()), 1) / total)
                )
                own[is_member], first = first + nearest[is_member], first + len(clone.shares)
        return shapes, chances


def shares_in_controls(clone: Shapes, controls: Controls, normal: Shapes) -> Array:
    """(controls,): what would be counted as the clone in each."""
    values, shares = controls.values.astype(np.float32), controls.shares
    ratios = clone.log_densities(values) - normal.log_densities(values)
    rows: list[Integers] = [np.flatnonzero(controls.donors == donor) for donor in np.unique(controls.donors)]
    return np.array([shares[own][ratios[own] >= least_ratio(ratios[own], shares[own])].sum() for own in rows])
