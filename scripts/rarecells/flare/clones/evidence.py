"""What the search of the test samples leaves for the tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarecells.arrays import Mask
from rarecells.kernels.clones.controls import Clones, threshold
from rarecells.kernels.clones.shapes import Shapes


@dataclass(frozen=True)
class Evidence:
    """Plain lists, which are stored as JSON. Clones are the model's last populations, those that it followed first."""

    is_tested: list[bool]
    """For each sample: whether the model was not trained on it."""
    scores: list[list[float]]
    """(samples, clones): 0 where the search did not find it."""
    hidden_scores: list[float]
    """For each sample: of its best group that is striking, but is neither new nor a candidate; or 0."""
    moved_markers: list[list[str]]
    """For each sample: those on which common cells have left their place."""
    n_aggregates: list[int]
    """For each sample: the events of groups that would have been new, were they not bright on every marker."""
    least_events: list[int]
    """For each sample: those that a typical clone needs to score over the threshold; or 0, if it was not searched."""
    n_followed: int
    clones: dict[str, Any]
    """The fields of `Clones`, if there are any."""
    clone_shares: list[list[float]]
    """(clones, controls)"""
    control_scores: list[float]
    control_counts: list[list[int]]
    control_totals: list[int]
    """As in `Calibration`. All that comes from the controls is empty if the model does not remember them."""

    @property
    def is_candidate(self) -> Mask:
        """(clones,): found, but in no sample with a score over the threshold."""
        best = np.max(self.scores, axis=0)
        return np.asarray((best > 0) & (best <= threshold(np.array(self.control_scores))))

    def shapes(self) -> dict[str, Shapes]:
        fields = {name: np.array(values) for name, values in self.clones.items()}
        return Clones(**fields).by_name() if fields else {}
