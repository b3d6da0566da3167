"""Judge each population negative, dim or positive, against the negative cells that resemble it most."""

from collections.abc import Sequence

import numpy as np

from rarecells.arrays import Array, Integers, Mask
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.populations.grouping import Groups
from rarecells.kernels.populations.negatives import (
    FEWEST_FOR_AUTOFLUORESCENCE,
    NEGATIVE_REACH,
    OVERLAP,
    Negative,
    heights,
)

NEGATIVE, DIM, POSITIVE = range(3)
LEVEL_NAMES = ("negative", "dim", "positive")
WIDEST = 2.0
"""A lineage's negative cells are at most this many times wider than the usual ones."""
BRIGHT_SHARE = 0.75
"""Dim is less than halfway from the negative cells to this quantile of the stained populations."""
AUTOFLUORESCENT_SHARE = 0.75
"""A lift that this share of a population's markers have in common is its autofluorescence."""


def robust_groups(values: Array, weights: Array, group_of: Integers, n_groups: int) -> Groups:
    """Medians for means, and variances from the quartiles. values: (events, markers). A group with no event has NaN."""
    quartiles = np.full((3, n_groups, values.shape[1]), np.nan)

    def measure(group: int) -> None:
        own = group_of == group
        quartiles[:, group] = np.quantile(
            values[own], [0.25, 0.5, 0.75], axis=0, weights=weights[own], method="inverted_cdf"
        )

    map_threads(measure, np.unique(group_of).tolist())
    widths = (quartiles[2] - quartiles[0]) / 1.349
    return Groups(np.bincount(group_of, weights, n_groups), quartiles[1], widths**2 + 1e-6)


def autofluorescence(lifts: Array) -> Array:
    """(groups, 1), from the medians' heights (groups, markers) above the negative cells, in their widths."""
    if lifts.shape[1] < FEWEST_FOR_AUTOFLUORESCENCE:
        return np.zeros((len(lifts), 1))
    lift = np.quantile(lifts, 1 - AUTOFLUORESCENT_SHARE, axis=1, method="lower", keepdims=True)
    return np.asarray(lift.clip(0, NEGATIVE_REACH))


def own_negatives(medians: Array, known: Groups, lacks: Mask, centres: Array, widths: Array) -> tuple[Array, Array]:
    """For each group and marker, the centre and width of the cells that lack the marker and are otherwise most alike.

    They stand in for a fluorescence-minus-one control, and bring their lineage's background and spillover spread.

    medians: (groups, markers). lacks: (known groups, markers). centres, widths: (markers,), of all negative cells.
    """
    squares = (medians[:, None] - known.means) ** 2
    distances = np.where(lacks, squares.sum(axis=2, keepdims=True) - squares, 1e9)
    shares = lacks * np.sqrt(known.sizes)[:, None] * np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    centre = np.where(lacks.any(axis=0), (shares * known.means).sum(axis=1), centres)
    variance = (shares * (known.variances + (known.means - centre[:, None]) ** 2)).sum(axis=1)
    # A slice of the negative cells is dimmer and tighter than they are, and a group that holds stained ones is wider.
    return np.maximum(centre, centres), np.sqrt(variance).clip(widths, WIDEST * widths)


def judge_levels(medians: Array, known: Groups, negatives: Sequence[Negative]) -> Integers:
    """(groups, markers), from their medians. known: the `robust_groups` of the whole analysis."""
    centres, widths, ends, is_known = map(np.array, zip(*negatives, strict=True))

    def lacks(places: Array) -> Mask:
        return np.asarray(places <= ends + widths * autofluorescence(heights(places, negatives)))

    is_lacking = lacks(known.means)
    centre, width = own_negatives(medians, known, is_lacking, centres, widths)
    # Every group gets a trace of weight, for a marker that none has.
    weights = np.sqrt(known.sizes)[:, None] * ~is_lacking + 1e-9
    bright = np.quantile(known.means, BRIGHT_SHARE, axis=0, weights=weights, method="inverted_cdf")
    is_clear = medians > np.minimum(centre + NEGATIVE_REACH * width, np.maximum(ends, centre + OVERLAP * width))
    is_positive = is_clear & ~lacks(medians) & (medians > (centre + bright) / 2)
    is_negative = np.where(is_known, lacks(medians) & ~is_clear, medians < centres - NEGATIVE_REACH * widths)
    return np.select([is_positive, is_negative], [POSITIVE, NEGATIVE], DIM)
