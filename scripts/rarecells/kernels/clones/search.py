"""Search one sample for clones.

A clone grows from a few close events that normal cells explain badly. Each of its events has two log odds: against
normal cells, and against the better of those and the sample's own nearest other cells. Donors differ in their cells
and staining, which raises the first; only a gap around the clone raises the second. The score is of their mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarecells.arrays import Array, Floats, Integers, Mask
from rarecells.kernels.clones.controls import MEMBER_ODDS, Controls
from rarecells.kernels.clones.shapes import TAIL_DOF, Shapes
from rarecells.kernels.mixture.shared_shape import ShapePrior
from rarecells.kernels.populations.peaks import RARE_SHARE

POOL = 2_000
"""Seeds are taken from this many of the least normal events."""
SEED_EVENTS = 8
FEWEST_EVENTS = 12
"""Most files have a smaller clump of aggregates, which lies far from every cell."""
N_SEEDS = 20
MOST_STEPS = 15
CORE_ODDS, CORE_SHARE = 2.0, 0.4
"""A clone grows by events with these log odds, and this share of its typical one's, lest it creep along a smear."""
FEWEST_NEIGHBOURS = 30
REACH = 4.0
"""In standard deviations. Shapes that are closer than this hold the same kind of cells."""
MOVED_REACH = 5.0
"""It is longer, since only the far side of cells that have moved is told from normal ones."""
ENRICHMENT = 10.0
"""The controls have a counterpart of what is not this many times commoner than in them."""
SCORED_QUANTILE = 0.25
"""Of its events' odds. A donor's variant of normal cells has a distinct core too, but its edge runs into them."""
BRIGHTEST, FEWEST_BRIGHT = 0.01, 4
"""Aggregates are among this share of the brightest normal events on most markers, and on at least this many."""


class Candidate(NamedTuple):
    score: float
    shapes: Shapes
    has_moved: bool
    """It is common cells that have left their place."""
    n_aggregates: int
    """Its events if they are aggregates, or else 0."""

    @property
    def is_clone(self) -> bool:
        return not (self.has_moved or self.n_aggregates)


class Piece(NamedTuple):
    """The events of one shape. A clone whose cells vary may have several."""

    rows: Integers
    shape: Shapes


@dataclass(frozen=True)
class Search:
    values: Floats
    """(events, markers), aligned."""
    weights: Array
    normal: Shapes
    controls: Controls | None
    prior: ShapePrior

    @cached_property
    def shares(self) -> Array:
        return self.weights / self.weights.sum()

    @cached_property
    def as_normal(self) -> tuple[Floats, Integers]:
        return self.normal.judge(self.values)

    def shape_of(self, rows: Integers) -> Shapes:
        shape = Shapes.around(self.values[rows], self.weights[rows], self.prior, self.normal)
        return replace(shape, shares=self.shares[rows].sum(keepdims=True))

    def held_out(self, rows: Integers, shape: Shapes) -> Array:
        """The log density of each of a shape's events, had it been fitted without that event (Sherman–Morrison)."""
        size, own, peak = len(rows), self.weights[rows] / self.weights[rows].mean(), shape.log_peaks[0]
        distances = TAIL_DOF * np.expm1((peak - shape.log_densities(self.values[rows])) / shape.power)
        leverages, growth = distances / (self.prior.dof + size), size / (size - own)
        without = (self.prior.dof + size - own) * growth**2 * leverages / (1 - own * growth * leverages).clip(1e-6)
        return np.asarray(peak - shape.power * np.log1p(without.clip(0) / TAIL_DOF))

    def grown(self, rows: Integers, among: Integers) -> Integers:
        """Fit a shape to `rows` and take the events that it wins, in turns. Both are sorted."""
        values, normal = self.values[among], self.as_normal[0][among]
        for _ in range(MOST_STEPS):
            if len(rows) <= SEED_EVENTS // 2:
                break
            shape, places = self.shape_of(rows), np.searchsorted(among, rows)
            densities = shape.log_densities(values)
            densities[places] = self.held_out(rows, shape)
            odds = densities - normal
            before, rows = rows, among[odds > max(CORE_ODDS, CORE_SHARE * float(np.median(odds[places])))]
            if np.array_equal(before, rows):
                break
        return rows

    def seeds(self, pool: Integers) -> Integers:
        """(pool, SEED_EVENTS): each event with its nearest, the groups that are tightest and least normal first."""
        points = (self.values[pool] / np.sqrt(self.prior.variances)).astype(np.float32)
        distances = (points**2).sum(axis=1) - 2 * points @ points.T
        nearest = np.sort(np.argpartition(distances, SEED_EVENTS - 1, axis=1)[:, :SEED_EVENTS], axis=1)
        spreads = ((points[nearest] - points[nearest].mean(axis=1, keepdims=True)) ** 2).sum(axis=2)
        misfits = self.normal.power * np.log1p(spreads / TAIL_DOF) + self.as_normal[0][pool[nearest]]
        return pool[nearest[np.argsort(np.median(misfits, axis=1), kind="stable")]]

    def pieces(self) -> Iterator[Piece]:
        is_free, is_tried = np.ones(len(self.values), bool), np.zeros(len(self.values), bool)
        by_oddness, pool = np.argsort(self.as_normal[0], kind="stable"), np.zeros(0, np.int64)
        for _ in range(N_SEEDS):
            if 2 * is_free[pool].sum() <= len(pool):  # A large clone fills the pool, and would hide a small one.
                pool = np.sort(by_oddness[is_free[by_oddness]][:POOL])
                if len(pool) < SEED_EVENTS:
                    return
                seeds = self.seeds(pool)
            seeds = seeds[is_free[seeds].all(axis=1) & (is_tried[seeds].sum(axis=1) <= SEED_EVENTS // 4)]
            if not len(seeds):
                return
            in_pool = self.grown(seeds[0], pool[is_free[pool]])
            rows = self.grown(in_pool, np.flatnonzero(is_free))
            is_tried[seeds[0]] = is_tried[in_pool] = True
            if len(rows) >= SEED_EVENTS:
                is_free[rows] = False
                yield Piece(rows, self.shape_of(rows))

    def neighbours(self, piece: Piece, is_other: Mask) -> Integers:
        """The nearest other events, as many as it has itself."""
        others = np.flatnonzero(is_other)
        order = others[np.argsort(-piece.shape.log_densities(self.values[others]), kind="stable")]
        return order[: max(FEWEST_NEIGHBOURS, int(np.searchsorted(self.shares[order].cumsum(), piece.shape.shares[0])))]

    def score(self, pieces: list[Piece], is_other: Mask) -> float:
        odds = []
        for piece in pieces:
            own, normal = self.held_out(*piece), self.as_normal[0][piece.rows]
            near, rival = self.neighbours(piece, is_other), normal
            if len(near):
                rival = np.maximum(normal, self.shape_of(near).log_densities(self.values[piece.rows]))
                if np.median(piece.shape.log_densities(self.values[near])) >= np.median(own):
                    rival = normal = own  # Its neighbours fit it as well as its own events: it is a slice of them.
            odds.append(own - (normal + rival) / 2)
        weights = np.concatenate([self.weights[piece.rows] for piece in pieces])
        return float(np.quantile(np.concatenate(odds), SCORED_QUANTILE, weights=weights, method="inverted_cdf"))

    def has_moved(self, shapes: Shapes, is_other: Mask) -> bool:
        """Whether it is common cells that have left their place. Rare ones are often just absent from a donor."""
        is_near = self.normal.separations(shapes.largest) < MOVED_REACH
        usual, left = self.normal.shares[is_near].sum(), self.shares[is_other & is_near[self.as_normal[1]]].sum()
        missing, found = usual - left, shapes.shares.sum()
        has_left = usual > RARE_SHARE and left < usual * self.shares[is_other].sum() / 2
        return bool(has_left and found / 2 < missing < 2 * found)

    @cached_property
    def of_controls(self) -> tuple[Floats, Floats, Array]:
        """Their events, normal log densities and shares."""
        assert self.controls
        values, shares = self.controls.values.astype(np.float32), self.controls.shares
        return values, self.normal.log_densities(values), shares / shares.sum()

    def has_counterpart(self, shapes: Shapes) -> bool:
        """Judged on the controls' events, since a fit may have missed a rare population that they all have."""
        if not self.controls:
            return False
        values, normal, shares = self.of_controls
        return bool(
            ENRICHMENT * shares[shapes.log_densities(values) - normal > MEMBER_ODDS].sum() > shapes.shares.sum()
        )

    def is_aggregate(self, shapes: Shapes) -> bool:
        """A clump has the signals of all its cells, so it is dim on no marker and outshines single cells on most.

        The controls cannot tell: how many clumps a tube has depends on its handling, and they lie far from every cell.
        """
        if not self.controls:
            return False
        values, _, shares = self.of_controls
        brighter = np.array([shares[own].sum() for own in (values > shapes.largest.means).T])
        n_bright = np.count_nonzero(brighter < BRIGHTEST)
        return bool(brighter.max() < 0.5 and n_bright > len(brighter) / 2 and n_bright >= FEWEST_BRIGHT)

    def candidates(self, least_score: float) -> list[Candidate]:
        """The best first."""
        groups: list[list[Piece]] = []
        for piece in self.pieces():
            kin = (group for group in groups if group[0].shape.separations(piece.shape) < REACH)
            if group := next(kin, None):
                group.append(piece)
            else:
                groups.append([piece])
        found = []
        for group in (each for each in groups if sum(len(piece.rows) for piece in each) >= FEWEST_EVENTS):
            shapes, is_other = Shapes.joined([piece.shape for piece in group]), np.ones(len(self.values), bool)
            is_other[np.concatenate([piece.rows for piece in group])] = False
            score = self.score(group, is_other)
            if score > least_score and not self.has_counterpart(shapes):
                n_aggregates = round(self.weights[~is_other].sum()) if self.is_aggregate(shapes) else 0
                found.append(Candidate(score, shapes.normalised(), self.has_moved(shapes, is_other), n_aggregates))
        return sorted(found, key=lambda candidate: -candidate.score)
