"""Signs that a population is an artefact, read from channels that the model may never have seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc

from rarecells.arrays import Array, Floats, Integers, Mask
from rarecells.io.cytometry.choices import marker_columns
from rarecells.io.cytometry.cleanup.steps import Border
from rarecells.io.cytometry.panel.clocks import event_times
from rarecells.io.events import Sample, Status
from rarecells.kernels.cleanup.cuts import LIVE_SHARE
from rarecells.kernels.cleanup.groups import sums_of_two
from rarecells.kernels.populations.levels import NEGATIVE, POSITIVE

MARGIN_SHARE = 0.2
TIME_BINS = 40
BURST_BINS = 6
NEARLY_ALL = 0.95
BURST_SHARE = 0.6
BURST_P_VALUE = 1e-6
PAIR_GROWTH = np.log([1.25, 1.15])
"""In size and in width. Two cells side by side give a pulse that is only a little wider than one's."""
SMEAR_REACH = 4
REFERENCE_EVENTS = 20_000


def events_in_bursts(times: Array, rows: Sequence[Integers], reference: Integers) -> Array:
    """(populations,): the events in its busiest stretch of the run, if those are more than chance allows."""
    edges = np.unique(np.quantile(times[reference], np.arange(1, TIME_BINS) / TIME_BINS))

    def in_stretches(events: Integers) -> Array:
        return np.convolve(np.bincount(np.searchsorted(edges, times[events]), minlength=TIME_BINS), np.ones(BURST_BINS))

    usual, bursts = in_stretches(reference) / len(reference), np.zeros(len(rows))
    for population, events in enumerate(rows):
        found = in_stretches(events)
        at = (found - usual * len(events)).argmax()
        if found[at] > 2 * usual[at] * len(events) and bdtrc(found[at] - 1, len(events), usual[at]) < BURST_P_VALUE:
            bursts[population] = found[at]
    return bursts


def far_above_peak(dye: Floats, reference: Integers) -> Mask:
    """For a dye in which dead cells form no peak of their own."""
    middle, upper = np.nanquantile(dye[reference], [0.5, 0.75])
    return np.asarray(dye > middle + SMEAR_REACH * (upper - middle))


def possible_checks(samples: Sequence[Sample]) -> dict[str, bool]:
    """By flag, whether any sample has what it is judged by."""
    signals = [sample.cleanup.signals for sample in samples]
    return {
        "margin": any(sample.ceilings for sample in samples),
        "time-burst": any(sample.clocks for sample in samples),
        "doublet-like": any(each.pulse_channels or each.size is not None for each in signals),
        "debris-like": any(each.size is not None for each in signals),
        "dead-like": any(each.dye is not None for each in signals),
    }


@dataclass(frozen=True)
class Symptoms:
    """How many of each population's events (populations,) show each sign in one sample."""

    margin: Array
    burst: Array
    wide: Array
    small: Array
    dead: Array
    sizes: Array
    """(populations, 2): the median logarithm of size and of width, less that of all events. NaN: unknown."""
    uncut: Mapping[Status, float]
    """For each step that cut only other samples, the share of this one's events that lie beyond their cut."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        values: Floats,
        rows: Sequence[Integers],
        gated: Integers,
        at_margin: Mask,
        usual: Mapping[Status, Border],
    ) -> Self:
        """The signs are clean-up's own borders, drawn a little closer to the cells.

        values: (events, channels), untransformed. rows: each population's events. gated: those to compare them with.
        usual: the other samples' borders, which serve where this one has none.
        """

        def count(shows: Mask) -> Array:
            return np.array([np.count_nonzero(shows[events]) for events in rows], float)

        def transformed(channels: list[int]) -> Floats:
            return sample.transform(values.T[channels], channels)

        def suspect(status: Status) -> Mask:
            return lent[status] if status in lent else cleanup.step(status).removes(signals, markers, in_doubt=True)

        burst: Array = np.zeros(len(rows))
        dead = burst
        sizes = np.full((len(rows), 2), np.nan)
        if not len(reference := gated[:: len(gated) // REFERENCE_EVENTS + 1]):
            return cls(count(at_margin), burst, burst, burst, dead, sizes, {})
        cleanup = sample.cleanup
        signals = cleanup.signals.measure(values.T[cleanup.signals.channels])
        lent = {
            status: border.beyond(signals)
            for status, border in usual.items()
            if border.y in signals and not cleanup.step(status).border
        }
        is_judged = any(step.spared for step in cleanup.steps)
        markers = transformed(marker_columns(sample) if is_judged else [])
        if sample.clocks:
            burst = events_in_bursts(event_times(transformed(sample.clocks)), rows, reference)
        if (dye := cleanup.signals.dye) is not None:
            is_dead = suspect(Status.DEAD)
            if not cleanup.step(Status.DEAD).border:
                is_dead = is_dead | far_above_peak(transformed([dye])[0], reference)
            if "size" in signals:
                is_dead &= signals["size"] <= np.nanquantile(signals["size"][reference], 1 - LIVE_SHARE)
            dead = count(is_dead)
        for column, name in enumerate(("size", "width")):
            if name in signals:
                logs = np.log(np.maximum(signals[name], 1e-9)) if name == "size" else signals[name]
                sizes[:, column] = [finite_median(logs[events]) for events in rows]
                sizes[:, column] -= finite_median(logs[reference])
        if top := cleanup.step(Status.OFF_SCALE).border:
            at_margin = at_margin | top.beyond(signals)
        wide, small = (count(suspect(status)) for status in (Status.DOUBLET, Status.DEBRIS))
        uncut = {status: float(beyond[gated].mean()) for status, beyond in lent.items()}
        return cls(count(at_margin), burst, wide, small, dead, sizes, uncut)


def finite_median(values: Array) -> float:
    return float(np.median(finite)) if len(finite := values[np.isfinite(values)]) else np.nan


def least_support(counts: Integers) -> Array:
    """(populations,), from (samples, populations). A few stray events do not count where another sample has many."""
    return np.asarray(np.ceil(counts.max(axis=0) / 10).clip(1, 5))


def supporting_samples(counts: Integers) -> Integers:
    return (counts >= least_support(counts)).sum(axis=0)


def is_of_one_sample(counts: Integers, totals: Integers) -> Mask:
    """(populations,). A sample that is merely the largest by far does not hold nearly all of the shares too."""
    shares = counts / np.maximum(totals, 1)[:, None]
    has_nearly_all = (counts > NEARLY_ALL * counts.sum(axis=0)) & (shares > NEARLY_ALL * shares.sum(axis=0))
    return np.asarray(((supporting_samples(counts) == 1) | has_nearly_all.any(axis=0)) & ((totals > 0).sum() > 1))


def flag_texts(
    counts: Integers, gated: Integers, symptoms: Sequence[Symptoms], levels: Integers, others: Mapping[str, Mask]
) -> list[str]:
    """counts: (samples, populations). gated: each sample's events. levels: (populations, markers).

    others: the flags that are not read from the channels, `new` among them.
    """
    totals = counts.sum(axis=0)

    def share(sign: str) -> Array:
        return np.sum([getattr(each, sign) for each in symptoms], axis=0) / np.maximum(totals, 1)

    measured = np.array([each.sizes for each in symptoms])
    weights = counts[..., None] * np.isfinite(measured)
    sizes = (weights * np.nan_to_num(measured)).sum(axis=0) / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    flags = {
        "margin": share("margin") >= MARGIN_SHARE,
        "time-burst": share("burst") >= BURST_SHARE,
        "one-sample": is_of_one_sample(counts, gated) & ~others["new"],
        "doublet-like": (share("wide") > 0.5)
        | sums_of_two(levels == POSITIVE, levels == NEGATIVE, totals, sizes, PAIR_GROWTH),
        "debris-like": share("small") > 0.5,
        "dead-like": share("dead") > 0.5,
        **others,
    }
    return [",".join(flag for flag, raised in flags.items() if raised[each]) for each in range(counts.shape[1])]
