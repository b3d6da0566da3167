"""Plant rare populations among the user's own events, and see which of them FLARE finds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Floats, Integers, Shorts
from rarecells.detection import rerun_sizes, trial_rows
from rarecells.errors import InputError
from rarecells.flare import training
from rarecells.flare.assigning import assign
from rarecells.flare.clones.comparison import new_populations
from rarecells.flare.populations.naming import Naming
from rarecells.flare.populations.tables import tabulate
from rarecells.flare.results.data import ResultData
from rarecells.io.events import EventBlock, Sample
from rarecells.io.sheets.subjects import batch_design
from rarecells.kernels.populations.grouping import SEPARATION, Groups
from rarecells.kernels.populations.levels import robust_groups
from rarecells.options.flare import TableOptions
from rarecells.options.report import EventPlantingOptions

PLACES_TRIED = 30
EVENTS_DRAWN = 1_000
SOURCE_EVENTS = 20
LEAST_OF_DISTANCE = 0.6
LOSS_SHARE = 0.5
"""At least this share of the clones lose a marker, if their hosts have one to lose."""

logger = logging.getLogger(__name__)


class MovedSample:
    """A sample in which the events at `rows`, counted from `first`, are moved by `shifts` (rows, markers)."""

    def __init__(self, sample: Sample, first: int, rows: NDArray[np.intp], shifts: NDArray[np.floating]) -> None:
        self.sample, self.rows, self.shifts = sample, rows - first, shifts

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sample, name)

    def read(self, start: int, stop: int) -> EventBlock:
        block, inside = self.sample.read(start, stop), (self.rows >= start) & (self.rows < stop)
        block.values[self.rows[inside] - start] += self.shifts[inside]
        return block

    def markers_at(self, rows: Integers) -> Floats:
        values, is_asked = self.sample.markers_at(rows), np.isin(self.rows, rows)
        values[np.searchsorted(rows, self.rows[is_asked])] += self.shifts[is_asked]
        return values


def aberration(
    groups: Groups, host: int, distance: float, clearance: float, must_lose: bool, rng: np.random.Generator
) -> dict[int, int]:
    """For up to two markers, the population whose values the host's cells take.

    Changes of about `distance` are preferred. The cells should end up `clearance` from every population on some
    marker, since no method could find those that have become another normal kind.
    """
    apart = groups.separations()[:, host]
    sizes = np.abs(apart) * (groups.sizes >= SOURCE_EVENTS)[:, None]
    tried = []
    for _ in range(PLACES_TRIED):
        sources: dict[int, int] = {}
        moved, left = groups.select(np.append(host, np.arange(len(groups)))), sizes.copy()
        for is_loss in (must_lose, False):
            allowed = left * (apart < 0) if is_loss and (left[apart < 0] >= SEPARATION).any() else left
            options = np.argwhere(allowed >= min(LEAST_OF_DISTANCE * distance, allowed.max()))
            source, marker = map(int, options[rng.integers(len(options))])
            if allowed[source, marker]:
                sources[marker], left[:, marker] = source, 0
                way = groups.means[source, marker] - groups.means[host, marker]
                moved.means[0, marker] += way * min(1, distance / sizes[source, marker])
        tried.append((np.abs(moved.separations()[0, 1:]).max(axis=1).min(), sources))
        if tried[-1][0] >= clearance:
            break
    return max(tried, key=lambda each: each[0])[1]


def plant(
    samples: Sequence[Sample],
    codes: Shorts,
    sizes: Sequence[int],
    distance: float,
    rng: np.random.Generator,
    clearance: float = SEPARATION,
) -> tuple[list[Sample], list[NDArray[np.intp]]]:
    """For each size, random events of one population gain or lose markers: they take other cells' real values.

    Values that lie more than `distance` standard deviations away are brought that close.
    codes: the population of each event, numbered through the samples' files.
    """
    firsts = np.cumsum([0, *(sample.n_events for sample in samples)])

    def values_of(rows: NDArray[np.intp]) -> Floats:
        """rows: sorted."""
        parts = zip(samples, firsts, np.split(rows, np.searchsorted(rows, firsts[1:-1])), strict=False)
        return np.concatenate([sample.markers_at(own - first) for sample, first, own in parts])

    present = np.unique(codes[codes >= 0])
    members = [rng.permutation(np.flatnonzero(codes == each)) for each in present]
    room = np.array(list(map(len, members)))
    drawn = np.sort(np.concatenate([each[: EVENTS_DRAWN + sum(sizes)] for each in members]))
    values, population = values_of(drawn), np.searchsorted(present, codes[drawn])
    groups = robust_groups(values.astype(float), np.ones(len(drawn)), population, len(present))
    groups = replace(groups, variances=np.maximum(groups.variances, values.var(axis=0) / 100 + 1e-9))
    planted, shifts = [], []
    for size in sizes:
        if not (weights := room * (room >= 2 * size)).any():
            raise InputError(f"detection_limit.sizes: no population has room for {size} events. Give smaller sizes.")
        host = rng.choice(len(members), p=weights / weights.sum())
        (rows, members[host]), room[host] = np.split(members[host], [size]), room[host] - size
        own, shift = values[np.searchsorted(drawn, rows)], np.zeros((size, values.shape[1]))
        for marker, source in aberration(groups, host, distance, clearance, rng.random() < LOSS_SHARE, rng).items():
            way = groups.means[source, marker] - groups.means[host, marker]
            excess = max(1 - distance / abs(groups.separations()[source, host, marker]), 0)
            shift[:, marker] = rng.choice(values[population == source, marker], size) - excess * way - own[:, marker]
        # Later clones keep clear of this one, or the two would be found as one. Its size of 0 makes it no source.
        clone = groups.select(np.array([host]))
        groups = groups.joined(replace(clone, sizes=np.zeros(1), means=clone.means + shift.mean(axis=0)))
        planted.append(rows)
        shifts.append(shift)
    moved = [
        cast(Sample, MovedSample(sample, first, np.concatenate(planted), np.vstack(shifts)))
        for sample, first in zip(samples, firsts, strict=False)
    ]
    return moved, planted


def detection_trials(
    result: ResultData, rare_fraction: float, planting: EventPlantingOptions, seed: int, repeat: int
) -> pd.DataFrame:
    """One planting of each size at each distinctness.

    Test samples take turns, and what is planted in one must be `new`. Without any, it must be a finding of a new fit.
    """
    assert result.assignment.evidence
    rng, trials, tested = (
        np.random.default_rng([seed, repeat]),
        [],
        np.flatnonzero(result.assignment.evidence.is_tested),
    )
    places = [at for at, row in enumerate(result.rows) if not row.is_control]
    design = batch_design([result.rows[at] for at in places], result.options.subject_column)
    if len(tested):
        places, design = [turn := int(tested[repeat % len(tested)])], design[places.index(turn) :][:1]
    own, sheet = [result.samples[at] for at in places], result.design.iloc[places]
    populations = np.concatenate([result.codes(sample.name) for sample in own])
    for distance in dict.fromkeys(planting.distinctness):
        for sizes in rerun_sizes(planting.sizes, int(result.assignment.gated_counts()[places].sum()), rare_fraction):
            logger.debug("Planting populations at a distance of %g", distance)
            # A clone must also stand further from normal cells than donors do from each other.
            clearance = max(SEPARATION, LEAST_OF_DISTANCE * distance) if len(tested) else SEPARATION
            samples, planted = plant(own, populations, sizes, distance, rng, clearance)
            model = result.trained
            if not (len(tested) or result.is_model_stored):
                model = training.train(samples, model.options, seed, design=design)
            found = assign(model, samples, seed, design=design)
            codes = np.concatenate([labels["population"] for labels in found.labels])
            if len(tested):
                is_found = new_populations(found, Naming.of(found.model, {}))
            else:
                naming, options = Naming.of(found.model, {}), TableOptions(rare_fraction=rare_fraction)
                is_found = tabulate(found, samples, sheet, naming, options)["populations"]["finding"].to_numpy()
            trials.append(trial_rows(distance, planted, np.where(np.append(is_found, False)[codes], codes, -1)))
    return pd.concat(trials, ignore_index=True)
