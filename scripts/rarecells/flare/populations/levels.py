"""Each population's level on each marker, its signature and its suggested name, measured on its events."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Array, Floats, Integers, Mask
from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.model import Model
from rarecells.flare.populations.naming import Naming
from rarecells.io.events import Sample, Status
from rarecells.io.sheets.phenotypes import Phenotypes
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.draws import keyed_uniforms
from rarecells.kernels.mixture.scaling import Scaling, are_counts
from rarecells.kernels.populations.cuts import find_peaks
from rarecells.kernels.populations.grouping import Groups
from rarecells.kernels.populations.levels import DIM, LEVEL_NAMES, NEGATIVE, judge_levels, robust_groups
from rarecells.kernels.populations.negatives import Axis, Negative, find_negative, large_peaks, looks_unstained
from rarecells.kernels.populations.signatures import describe

DRAWN_EVENTS = 50_000
DRAWN_PER_POPULATION = 1_000
BANDWIDTH = 0.35
"""In standard deviations of a typical component."""
BACKGROUND = 1.5
"""In asinh units: about two cofactors, which are chosen to hold the negative cells."""
BRIGHT_SHARE = 0.6
"""Of the way from zero to the brightest events of the panel."""


def aligned(model: Model, sample: int, values: Floats) -> NDArray[Any]:
    """Transformed values (events, markers) of the model's sample, standardised, without its batch, gain and shift."""
    return np.asarray(model.scaling.evened(values, sample) - model.mixture.shifts[sample])


@dataclass(frozen=True)
class Drawn:
    """A bounded number of each population's events, weighted to stand for all. Control tubes give none."""

    values: Array
    """(events, markers), aligned."""
    weights: Array
    populations: Integers

    @classmethod
    def of(cls, assignment: Assignment, samples: Sequence[Sample]) -> Self:
        sizes = assignment.counts()[[not sample.is_control for sample in samples]].sum(axis=0)
        chances = np.maximum(DRAWN_PER_POPULATION / np.maximum(sizes, 1), DRAWN_EVENTS / max(int(sizes.sum()), 1))
        chances = np.append(chances.clip(None, 1), 0)

        def draw(place: int) -> tuple[Array, Integers]:
            population = assignment.labels[place]["population"]
            rows = np.flatnonzero(keyed_uniforms(np.arange(len(population)), 0) < chances[population])
            return aligned(assignment.model, place, samples[place].markers_at(rows)), population[rows].astype(np.int64)

        parts = map_threads(draw, [place for place, sample in enumerate(samples) if not sample.is_control])
        nothing = np.empty((0, len(samples[0].markers))), np.empty(0, np.int64)
        values, population = map(np.concatenate, zip(nothing, *parts, strict=True))
        return cls(values, 1 / chances[population], population)

    def groups(self, merged_into: Integers, expected: Groups) -> Groups:
        """A population with no event in these samples is taken to be as the model `expected` it."""
        found = robust_groups(self.values, self.weights, merged_into[self.populations], len(expected))
        is_seen = found.sizes[:, None] > 0
        means, variances = np.where(is_seen, [found.means, found.variances], [expected.means, expected.variances])
        return Groups(np.maximum(found.sizes, 1), means, variances)


def marker_axes(sample: Sample, scaling: Scaling, spreads: Array, noises: Array, drawn: Drawn) -> list[Axis]:
    """spreads, noises: (markers,), the standard deviations of a typical component and of measurement."""

    def standard(value: float) -> Array:
        return np.asarray((value - scaling.centre) / scaling.scale)

    bandwidths, floors = np.maximum(BANDWIDTH * spreads, noises / 2), noises / np.sqrt(2)
    # The samples' shifts can smear the spike at zero, so one sample is also looked at as it was recorded.
    block = sample.read(0, min(sample.n_events, DRAWN_EVENTS))
    recorded = block.values[block.status == Status.KEPT].astype(np.float64)
    is_count = are_counts(scaling.undo(drawn.values)) or (len(recorded) > 0 and are_counts(recorded))
    scale = sample.scales.get(sample.channels.index(sample.markers[0]))
    top = (np.quantile(drawn.values, 0.999, axis=0) * scaling.scale + scaling.centre).max()
    if scaling.is_asinh or is_count:
        zeros, backgrounds = standard(0), standard(BACKGROUND)
    elif scale:
        zeros = backgrounds = standard(scale(np.zeros(1, np.float32)).item())
    else:
        # Values that came transformed have no known zero. Most markers' dimmest cells show where it is.
        peaks = [find_peaks(each, drawn.weights, width) for each, width in zip(drawn.values.T, bandwidths, strict=True)]
        dimmest = np.array([each.places[large_peaks(each)[0]] for each in peaks]) * scaling.scale + scaling.centre
        # In a file that was gated before, many markers are bright on every cell.
        dimmest = dimmest[dimmest <= (dimmest.min() + max(top, dimmest.min())) / 2]
        zeros = backgrounds = standard(np.quantile(dimmest, 0.5, method="lower"))
    brights = zeros + BRIGHT_SHARE * (standard(top) - zeros)
    rows = np.column_stack([zeros, backgrounds, brights, bandwidths, floors]).tolist()
    return [Axis._make([*row, is_count]) for row in rows]


@dataclass(frozen=True)
class Yardstick:
    """What levels are judged against. It is measured on a whole analysis, and handed down to its zooms."""

    axes: list[Axis]
    negatives: list[Negative]
    groups: Groups
    is_unstained: bool

    @classmethod
    def of(cls, assignment: Assignment, samples: Sequence[Sample], drawn: Drawn | None = None) -> Self:
        if stored := assignment.yardstick:
            axes, negatives, groups, is_unstained = stored
            return cls(
                [*map(Axis._make, axes)],
                [*map(Negative._make, negatives)],
                Groups(*map(np.array, groups)),
                is_unstained,
            )
        model, drawn = assignment.model, drawn or Drawn.of(assignment, samples)
        groups = drawn.groups(np.arange(len(model.populations)), model.partition.groups)
        if not len(drawn.values):
            drawn = Drawn(groups.means, model.partition.groups.sizes, np.arange(len(groups)))
        spreads, noises = np.sqrt([model.prior.variances, model.prior.noise_variance])
        axes = marker_axes(samples[0], model.scaling, spreads, noises, drawn)
        negatives = [find_negative(each, drawn.weights, axis) for each, axis in zip(drawn.values.T, axes, strict=True)]
        return cls(axes, negatives, groups, looks_unstained(drawn.values, drawn.weights, axes, negatives))

    def as_lists(self) -> list[Any]:
        return [self.axes, self.negatives, [each.tolist() for each in vars(self.groups).values()], self.is_unstained]

    def judge(self, groups: Groups) -> Integers:
        levels = judge_levels(groups.means, self.groups, self.negatives)
        return np.full_like(levels, NEGATIVE) if self.is_unstained else levels


@dataclass(frozen=True)
class Levels:
    """Of the populations under the user's names."""

    levels: Integers
    """(populations, markers): NEGATIVE, DIM or POSITIVE."""
    table: pd.DataFrame
    """levels.tsv"""
    signatures: list[str]
    suggested_names: list[str]

    @classmethod
    def of(
        cls, assignment: Assignment, drawn: Drawn, yardstick: Yardstick, naming: Naming, phenotypes: Path | None
    ) -> Self:
        model = assignment.model
        groups = drawn.groups(naming.merged_into, model.partition.groups.merged(naming.merged_into))
        levels = yardstick.judge(groups)
        is_told: Mask = (levels != DIM) | [each.is_known for each in yardstick.negatives]
        sizes, others = groups.sizes, levels
        if assignment.yardstick:
            sizes, others = (
                np.append(sizes, yardstick.groups.sizes),
                np.vstack([levels, yardstick.judge(yardstick.groups)]),
            )
        names = np.array(LEVEL_NAMES)[levels]
        table = pd.DataFrame(
            {
                "population": np.repeat(naming.names, len(model.markers)),
                "marker": np.tile(model.markers, len(levels)),
                "level": names.ravel(),
                "decided": is_told.ravel(),
                "median": model.scaling.undo(groups.means).ravel().round(3) + 0.0,
            }
        )
        suggested = Phenotypes.read(phenotypes).suggest(model.markers, np.where(is_told, names, "").tolist())
        return cls(levels, table, describe(groups, levels, is_told, model.markers, sizes, others), suggested)
