"""An analysis's populations beside the controls: which are normal, and which have merely grown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from rarecells.arrays import Array, Integers, Mask
from rarecells.flare.clones.evidence import Evidence
from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.naming import Naming
from rarecells.kernels.clones.controls import threshold
from rarecells.kernels.clones.shapes import ABERRANT
from rarecells.kernels.populations.grouping import membership

LEAST_EXPANSION = 3.0
ALIKE = 1.0
"""In standard deviations. Cells that differ by less on every marker have gained and lost none."""


def expansions(counts: Array, total: int, controls: Array, totals: Integers) -> Array:
    """(populations,): the least that its share can be, over the most that it can be in any control (95% limits)."""
    least = gammaincinv(np.maximum(counts, 1e-9), 0.025) / max(total, 1)
    # A small control with none of it says little, so the limit is taken of the controls' pooled events.
    most = gammaincinv(controls.sum(axis=0) + 1, 0.975) / max(totals.sum(), 1)
    return np.asarray(least / np.maximum(most, (controls / np.maximum(totals, 1)[:, None]).max(axis=0)))


@dataclass(frozen=True)
class Comparison:
    assignment: Assignment
    evidence: Evidence
    naming: Naming

    @cached_property
    def parts(self) -> Array:
        """(named populations, the model's)"""
        return membership(self.naming.merged_into)

    @cached_property
    def first_clone(self) -> int:
        return self.parts.shape[1] - len(self.evidence.clone_shares)

    @cached_property
    def normal(self) -> Integers:
        return np.flatnonzero(self.parts[:, : self.first_clone].any(axis=1))

    @cached_property
    def is_candidate(self) -> Mask:
        """(named populations,): made of nothing but finds that did not pass the threshold."""
        is_sure = np.append(np.ones(self.first_clone, bool), ~self.evidence.is_candidate)
        return np.asarray(~self.parts[:, is_sure].any(axis=1))

    @cached_property
    def controls(self) -> tuple[Array, Integers]:
        """Their counts (controls, normal populations) and totals."""
        counts = np.reshape(self.evidence.control_counts, (-1, self.first_clone))
        return counts @ self.parts[self.normal, : self.first_clone].T, np.array(self.evidence.control_totals)

    @cached_property
    def least_expansion(self) -> float:
        """As far as a control lies beyond the others, by the rule that sets the clones' threshold."""
        counts, totals = self.controls
        folds = [
            expansions(counts[each], totals[each], np.delete(counts, each, 0), np.delete(totals, each)).max()
            for each in range(len(totals))
        ]
        return threshold(np.array(folds), LEAST_EXPANSION)

    def nearest(self, row: int) -> tuple[int, Array]:
        """Which of the `normal` populations it differs from on the fewest markers, and by how much on each."""
        groups = self.assignment.model.partition.groups.merged(self.naming.merged_into)
        apart = groups.separations()[row, self.normal]
        best = (np.minimum(apart**2, ABERRANT**2).sum(axis=1) / 2 - np.log(groups.sizes[self.normal])).argmin()
        return int(best), apart[best]

    @cached_property
    def grown(self) -> dict[int, int]:
        """The search also finds rare normal cells that have become common. For each such find, which of `normal`."""
        if not self.evidence.control_scores:
            return {}
        is_found = ~self.parts[:, : self.first_clone + self.evidence.n_followed].any(axis=1)
        counts, sizes = self.assignment.counts() @ self.parts.T, self.assignment.gated_counts()
        (controls, totals), grown = self.controls, {}
        for row in np.flatnonzero(is_found).tolist():
            (best, apart), richest = self.nearest(row), (counts[:, row] / np.maximum(sizes, 1)).argmax()
            fold = expansions(counts[richest, [row]], sizes[richest], controls[:, [best]], totals)[0]
            if np.abs(apart).max() < ALIKE and fold > self.least_expansion:
                grown[row] = best
        return grown


def new_populations(assignment: Assignment, naming: Naming) -> Mask:
    """(named populations,): those that are of a kind that the model was not trained on."""
    is_new = ~membership(naming.merged_into)[:, : assignment.model.n_trained].any(axis=1)
    if assignment.evidence and is_new.any():
        comparison = Comparison(assignment, assignment.evidence, naming)
        is_new[[*comparison.grown]] = is_new[comparison.is_candidate] = False
    return np.asarray(is_new)
