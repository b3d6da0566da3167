"""What a model remembers of its controls, and of the clones that it follows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Array, Floats, Integers
from rarecells.kernels.clones.shapes import Shapes
from rarecells.kernels.mixture.shared_shape import ShapePrior

FEWEST_FOR_SHAPE = 5
MEMBER_ODDS = 1.0
"""An event is counted in a clone if its log odds of being of it, and not normal, are higher than this."""
LEAST_SCORE = 2.3
"""Odds of 10 to 1. Controls that are replicates of each other would otherwise let anything pass."""
UNCALIBRATED_SCORE = 5.0
CONTROLS_FOR_EXCEPTION = 10
"""Among this many, the oddest control does not set the threshold: one failed stain would hide every clone."""


@dataclass(frozen=True)
class Controls:
    """Weighted, aligned events of the controls. Rare and ill-fitting events are not thinned."""

    values: NDArray[np.float16]
    """(events, markers)"""
    weights: Floats
    donors: Integers
    components: Integers
    """(events,). The background is −1."""

    @property
    def shares(self) -> Array:
        """(events,): of its own control."""
        return self.weights / np.bincount(self.donors, self.weights)[self.donors]

    def without(self, donor: int) -> Self:
        return type(self)(*(each[self.donors != donor] for each in vars(self).values()))

    def normal(self, prior: ShapePrior) -> Shapes:
        """The components, fitted to these events alone. One that only an absent control had is gone."""
        sizes, shares = np.bincount(self.components + 1)[1:], self.shares
        members = [np.flatnonzero(self.components == each) for each in np.flatnonzero(sizes >= FEWEST_FOR_SHAPE)]
        members = members or [np.arange(len(shares))]
        shapes = [Shapes.around(self.values[rows].astype(np.float32), self.weights[rows], prior) for rows in members]
        return replace(Shapes.joined(shapes), shares=np.array([shares[rows].sum() for rows in members]) / shares.sum())


@dataclass(frozen=True)
class Calibration:
    """How unusual a normal donor looks."""

    scores: Array
    """Of the best clone in each control that was searched against the others. Empty: there is only one control."""
    counts: Integers
    """(controls, populations)"""
    totals: Integers
    """(controls,): their gated events."""


def threshold(scores: Array, least: float = LEAST_SCORE) -> float:
    """The score that a clone must exceed, given those of the controls."""
    if not len(scores):
        return UNCALIBRATED_SCORE
    return max(least, float(np.sort(scores)[-1 - (len(scores) >= CONTROLS_FOR_EXCEPTION)]))


def candidate_threshold(scores: Array) -> float:
    """A striking group that scores between this and the `threshold` is held back by one control alone."""
    return max(UNCALIBRATED_SCORE, float(scores[scores < threshold(scores)].max(initial=0)))


def error_rate(n_controls: int) -> float:
    """The chance that one more donor like the controls exceeds their threshold: any rank among them is as likely."""
    return (1 + (n_controls >= CONTROLS_FOR_EXCEPTION)) / (n_controls + 1)


def least_ratio(ratios: Floats, shares: Array | float) -> float:
    """The lowest log ratio of a clone's density to the normal one at which an event is counted in the clone.

    The clone's share is not known, so it is the largest at which all the events that make it up pass `MEMBER_ODDS`.
    In a sample without the clone that is none. shares: what each event is of its sample.
    """
    order = np.argsort(-ratios, kind="stable")
    passes = ratios[order] + np.log(np.broadcast_to(shares, ratios.shape)[order].cumsum()) > MEMBER_ODDS
    return float(ratios[order][passes].min(initial=np.inf))


@dataclass(frozen=True)
class Clones:
    """Each clone has one or more shapes, whose shares add up to 1."""

    means: Array
    covariances: Array
    shares: Array
    clone_of: Integers
    """(shapes,)"""
    names: NDArray[np.str_]
    """(clones,)"""

    @classmethod
    def of(cls, clones: dict[str, Shapes]) -> Self:
        clone_of = np.repeat(np.arange(len(clones)), [len(each.shares) for each in clones.values()])
        joined: dict[str, Any] = vars(Shapes.joined([*clones.values()]))
        return cls(**joined, clone_of=clone_of, names=np.array([*clones]))

    def by_name(self) -> dict[str, Shapes]:
        shapes = Shapes(self.means, self.covariances, self.shares)
        return {str(name): shapes.select(np.flatnonzero(self.clone_of == at)) for at, name in enumerate(self.names)}
