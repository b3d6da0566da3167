"""The channels that a signature names, in every gated event, on the scale on which samples are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rarecells.arrays import Array, Floats, Integers, Mask
from rarecells.errors import InputError
from rarecells.flare.fit.shard import CHUNK
from rarecells.flare.populations.labels import GATED, Assignment
from rarecells.flare.populations.levels import Yardstick, aligned
from rarecells.io.events import Sample
from rarecells.io.sheets.phenotypes import Phenotypes
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.scaling import Scaling
from rarecells.kernels.populations.borders import Marker
from rarecells.kernels.populations.negatives import Axis, Negative, find_negative
from rarecells.options.events import Range
from rarecells.options.flare import Level, Signature

MOST_JUDGED = 400_000
"""Cuts are chosen on at most this many of the events that are left, and applied to all."""
UNMODELLED_BANDWIDTH = 0.1
"""In standard deviations of all events."""
FEWEST_FOR_A_SHIFT = 200


def locate_signature(
    signature: Signature | str, sample: Sample, phenotypes: Path | None
) -> list[tuple[str, Level | Range]]:
    """Each channel under its name in the sample. signature: markers in gating order, or a well-known name."""
    if isinstance(signature, str):
        return [
            *Phenotypes.read(phenotypes).gate(signature, [*dict.fromkeys(sample.markers + sample.channels)]).items()
        ]
    return [(sample.channels[sample.channel_index(name, key="signature")], asked) for name, asked in signature.items()]


def thinned(values: Floats) -> Array:
    return values[:: len(values) // MOST_JUDGED + 1].astype(np.float64)


def gated_chunks(assignment: Assignment, place: int) -> Iterator[tuple[int, int, Mask]]:
    """Where each starts and stops in the file, and which of its events are gated."""
    status = assignment.labels[place]["status"]
    for start in range(0, len(status), CHUNK):
        yield start, min(start + CHUNK, len(status)), np.isin(status[start : start + CHUNK], GATED)


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats
    """(events,), standardised and aligned."""
    scaling: Scaling
    """Of this channel alone."""
    axis: Axis
    negative: Negative

    def standard(self, transformed: Sequence[float]) -> Array:
        return np.where(np.isinf(transformed), transformed, self.scaling.apply(np.array(transformed)[:, None])[:, 0])

    def transformed(self, standard: Sequence[float] | Array) -> Array:
        return np.where(np.isinf(standard), standard, self.scaling.undo(np.array(standard)[:, None])[:, 0])

    def marker(self, among: Mask) -> Marker:
        return Marker(thinned(self.values[among]), self.axis, self.negative)


@dataclass(frozen=True)
class GatedRows:
    """The gated events of all samples, in order. Arrays are (events,)."""

    assignment: Assignment
    samples: Sequence[Sample]
    is_gated: list[Mask]
    """For each sample, by position in its file."""
    starts: Integers
    """(samples + 1,)"""

    @classmethod
    def of(cls, assignment: Assignment, samples: Sequence[Sample]) -> Self:
        is_gated = [np.isin(labels["status"], GATED) for labels in assignment.labels]
        return cls(assignment, samples, is_gated, np.cumsum([0, *map(np.count_nonzero, is_gated)]))

    def from_files(self, by_sample: Sequence[Mask]) -> Mask:
        return np.concatenate([each[own] for each, own in zip(by_sample, self.is_gated, strict=True)])

    def in_files(self, chosen: Mask) -> list[Mask]:
        masks = [each.copy() for each in self.is_gated]
        for mask, own in zip(masks, np.split(chosen, self.starts[1:-1]), strict=True):
            mask[mask.copy()] = own
        return masks

    def of_samples(self, chosen: Sequence[bool]) -> Mask:
        return np.repeat(chosen, np.diff(self.starts))

    def counts(self, chosen: Mask) -> Integers:
        """(samples,)"""
        return np.array([np.count_nonzero(each) for each in np.split(chosen, self.starts[1:-1])])

    @property
    def is_stained(self) -> Mask:
        return self.of_samples([not sample.is_control for sample in self.samples])

    def markers_of(self, place: int) -> Iterator[Array]:
        """One sample's aligned markers, as chunks of (events, markers)."""
        for start, _, kept in gated_chunks(self.assignment, place):
            yield aligned(self.assignment.model, place, self.samples[place].markers_at(start + np.flatnonzero(kept)))

    def columns(self, names: Sequence[str], yardstick: Yardstick, as_read: Sequence[str] = ()) -> dict[str, Column]:
        """as_read: of the channels that are not modelled, those from which no sample's shift is taken away."""
        model, found = self.assignment.model, {}
        if chosen := [model.markers.index(name) for name in names if name in model.markers]:
            parts = map_threads(
                lambda place: [part[:, chosen].astype(np.float32) for part in self.markers_of(place)],
                range(len(self.samples)),
            )
            for at, marker in enumerate(chosen):
                values, name = np.concatenate([part[:, at] for own in parts for part in own]), model.markers[marker]
                scale = model.scaling.select([marker]), yardstick.axes[marker], yardstick.negatives[marker]
                found[name] = Column(name, values, *scale)
        for name in set(names).difference(found):
            found[name] = self.unmodelled(name, yardstick, is_shifted=name not in as_read)
        return found

    def unmodelled(self, name: str, yardstick: Yardstick, *, is_shifted: bool) -> Column:
        """Only its negative cells are aligned, so that a response in most cells is not taken for staining."""
        model, channels = self.assignment.model, [each.channel_index(name, key="signature") for each in self.samples]

        def read(place: int) -> list[Floats]:
            sample, own = self.samples[place], [channels[place]]
            return [
                sample.transform(sample.read_channels(start, stop, transformed=False)[kept, own][None], own)[0]
                for start, stop, kept in gated_chunks(self.assignment, place)
            ]

        values = np.concatenate([part for parts in map_threads(read, range(len(channels))) for part in parts])
        is_finite = np.isfinite(values)
        if not (is_judged := is_finite & self.is_stained).any():
            raise InputError(f'`signature` names "{name}", which has no finite values in the samples. Leave it out.')
        is_asinh = model.scaling.is_asinh and channels[0] in self.samples[0].scales
        scaling = Scaling.of(np.c_[thinned(values[is_judged])], model.options.noise_widths * is_asinh)
        values = np.where(is_finite, scaling.apply(np.c_[values])[:, 0], np.nan).astype(np.float32)
        # Every stain has the same transform, so the markers tell where its zero lies and what is bright.
        first, usual = model.scaling.select([0]), yardstick.axes[0]
        marks = np.array([usual.zero, usual.background, usual.bright]) * first.scale + first.centre
        zero, background, bright = ((marks - scaling.centre) / scaling.scale).tolist()
        noise = float((usual.noise * first.scale / scaling.scale)[0]) * usual.is_count
        axis = Axis(zero, background, bright, max(UNMODELLED_BANDWIDTH, noise / 2**0.5), noise, usual.is_count)

        def negative_of(some: Floats) -> Negative:
            return find_negative(thinned(some), np.ones(len(thinned(some))), axis)

        pooled = negative_of(values[is_judged])
        for sample, own in zip(self.samples, np.split(values, self.starts[1:-1]), strict=True):
            if is_shifted and not sample.is_control and len(finite := own[np.isfinite(own)]) >= FEWEST_FOR_A_SHIFT:
                centre = negative_of(finite).centre
                own -= (centre - pooled.centre) * (abs(centre - pooled.centre) < pooled.end - pooled.centre)
        return Column(name, values, scaling, axis, negative_of(values[is_judged]))
