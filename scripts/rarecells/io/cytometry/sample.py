"""The one in-memory form of a cytometry sample: any range of its events can be read without the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Integers
from rarecells.io.cytometry.channels import find_channel, is_time
from rarecells.io.cytometry.cleanup.plan import Cleanup, Survey, possible_steps, survey_runs
from rarecells.io.cytometry.cleanup.signals import Signals
from rarecells.io.cytometry.cleanup.steps import Measured
from rarecells.io.cytometry.compensation.weights import Compensation
from rarecells.io.cytometry.panel.clocks import clock_channels, is_in_time_order
from rarecells.io.cytometry.panel.markers import channel_names, locate_markers
from rarecells.io.cytometry.panel.named_roles import is_stain
from rarecells.io.cytometry.panel.previews import Preview
from rarecells.io.cytometry.recording import Channel, Recording
from rarecells.io.cytometry.status import Status
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.transforms import Scale, combine_channels
from rarecells.options.events import SettledOptions

TILE_EVENTS = 16_384
"""Few enough that a tile stays in the processor's cache."""


@dataclass(frozen=True)
class EventBlock:
    """A run of consecutive events, none left out."""

    values: NDArray[np.float32]
    """(events, markers), compensated and transformed. Meaningless where the status is NOT_FINITE or ABSURD."""
    status: NDArray[np.uint8]
    """(events,), a Status each."""
    at_margin: NDArray[np.bool_]
    """(events,): as recorded, some marker's detector was at the top of its range."""


class Sample(Protocol):
    name: str
    n_events: int
    markers: tuple[str, ...]
    """The modelled channels: the same names in the same order in every sample of an analysis."""
    channels: tuple[str, ...]
    """Every channel of the file, named as in `markers` where it is one."""
    options: SettledOptions
    """With the markers and the transform settled. Opening other files with these puts them on the same scale."""
    is_control: bool
    """An unstained, FMO or compensation tube: it is labelled, but enters no fit, pooled total or contrast."""
    recording: Recording
    compensation: Compensation
    scales: Mapping[int, Scale]
    """By channel, for those that are transformed."""
    ceilings: Mapping[int, float]
    """By stored column, where the markers' detectors saturate."""

    @property
    def clocks(self) -> list[int]:
        """The channels that tell the time, from the clock's highest word to its lowest."""

    @property
    def survey(self) -> Survey:
        """The events on which clean-up is decided, whether or not they pass `gate`."""

    @property
    def cleanup(self) -> Cleanup:
        """Where its artefacts lie. `read` marks them unless `clean` is false."""

    def read(self, start: int, stop: int) -> EventBlock: ...

    def read_channels(self, start: int, stop: int, *, transformed: bool = True) -> NDArray[np.float32]:
        """(events, channels), compensated. Time and scatter are never transformed unless they are markers."""

    def read_signals(self, start: int, stop: int) -> Measured:
        """What clean-up measures in each event."""

    def markers_at(self, rows: Integers) -> NDArray[np.float32]:
        """(rows, markers), as `read` gives them. rows: the rising positions of valid events."""

    def transform(self, values: NDArray[np.float32], channels: Sequence[int]) -> NDArray[np.float32]:
        """In place, of compensated values (channels, events)."""

    def channel_index(self, name: str, *, key: str) -> int:
        """The place in `channels` of a $PnS or $PnN. `key` is the option that names it, for the error."""


def decide_cleanups(samples: Sequence[Sample]) -> list[Cleanup]:
    """Side by side. Each sample keeps its own, so threads that then share a sample need not each decide it."""
    return map_threads(lambda sample: sample.cleanup, samples)


def largest_plausible(channel: Channel) -> float:
    """Far past anything that the detector can report, even where a rewritten file understates its range."""
    if is_time(channel.name):
        return float(np.finfo(np.float32).max)
    return min(100 * max(channel.top, 2**20), 2**32) if channel.top else 2**32


class RecordedSample:
    """A Sample that compensates, gates, cleans and transforms a Recording as it is read."""

    is_control = False
    within: Callable[[int, int], NDArray[np.bool_]] | None = None
    """Which of a range of events lie in the workspace's gate."""

    def __init__(
        self,
        name: str,
        recording: Recording,
        compensation: Compensation,
        options: SettledOptions,
        scales: Mapping[int, Scale],
    ) -> None:
        """scales: by channel. Those of channels that are neither stains nor markers are not used."""
        self.name, self.n_events, self.options = name, recording.n_events, options
        self.markers = tuple(options.markers or ())
        self.recording, self.compensation = recording, compensation
        panel = compensation.channels
        self._markers = locate_markers(panel, self.markers, recording.path)
        self.channels = channel_names(panel, dict(zip(self._markers, self.markers, strict=True)))
        self._gated = [self.channel_index(channel, key="gate") for channel in options.gate or {}]
        self.scales: Mapping[int, Scale] = {
            i: scale for i, scale in scales.items() if i in self._markers or is_stain(panel[i])
        }
        self._signals = Signals.of(panel, options.viability, recording.path)
        preview = Preview(recording, compensation)
        self.ceilings: Mapping[int, float] = {
            compensation.detectors[index]: top for index in self._markers if (top := preview.ceiling(index))
        }

    @cached_property
    def clocks(self) -> list[int]:
        return clock_channels(Preview(self.recording, self.compensation), self._markers)

    def channel_index(self, name: str, *, key: str) -> int:
        if name in self.channels:
            return self.channels.index(name)
        return find_channel(self.compensation.channels, name, path=self.recording.path, key=key)

    @property
    def survey(self) -> Survey:
        read, runs = self._markers + self._signals.channels, survey_runs(self.n_events)
        columns = self._columns(read)
        stored = np.hstack([self.recording.read(start, stop, columns) for start, stop in runs])
        is_valid = self._are_plausible(stored, columns)
        with np.errstate(over="ignore", invalid="ignore"):
            values = combine_channels(
                stored.compress(is_valid, axis=1), self.compensation.weights[np.ix_(columns, read)]
            )
        events = self._signals.measure(values[len(self.markers) :])
        events["position"] = np.concatenate([np.arange(*run, dtype=float) for run in runs])[is_valid]
        return Survey(events, self.transform(values[: len(self.markers)], self._markers), self.n_events)

    @cached_property
    def cleanup(self) -> Cleanup:
        is_in_order = is_in_time_order(Preview(self.recording, self.compensation).select(self.clocks).values())
        steps = possible_steps(self._signals, self.clocks, is_in_order=is_in_order)
        if all(step.why_not for step in steps):
            return Cleanup(self._signals, tuple(steps))
        return Cleanup.decide(self._signals, steps, self.survey, self._markers, is_linear=bool(self.scales))

    def read(self, start: int, stop: int) -> EventBlock:
        n_events, n_markers = self._count(start, stop), len(self.markers)
        block = EventBlock(
            np.empty((n_events, n_markers), np.float32), np.zeros(n_events, np.uint8), np.zeros(n_events, np.bool_)
        )
        is_cleaned = self.options.clean and any(step.border for step in self.cleanup.steps)
        checked, signals = self._markers + self._gated, self._signals.channels if is_cleaned else []
        columns = self._columns(checked + signals)
        weights = self.compensation.weights[np.ix_(columns, checked + signals)]
        own = self._columns(checked)
        own_rows = slice(None) if own == columns else np.searchsorted(columns, own)
        tops = np.array([[self.ceilings.get(column, np.nan)] for column in columns], np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, stored in self._tiles(start, stop, columns):
                values, status = combine_channels(stored, weights), block.status[rows]
                for gated, (low, high) in zip(values[n_markers:], (self.options.gate or {}).values(), strict=False):
                    outside = (gated < (-np.inf if low is None else low)) | (gated > (np.inf if high is None else high))
                    status[outside] = Status.OUTSIDE_GATE
                if self.within:
                    status[~self.within(start + rows.start, start + rows.stop)] = Status.OUTSIDE_GATE
                bad = np.flatnonzero(~self._are_plausible(stored[own_rows], own))
                is_finite = np.isfinite(stored[:, bad][own_rows]).all(axis=0)
                status[bad] = np.where(is_finite, Status.ABSURD, Status.NOT_FINITE)
                values[:, bad] = 0
                block.at_margin[rows] = (stored >= tops).any(axis=0)
                markers = self.transform(values[:n_markers], self._markers)
                block.values[rows] = markers.T
                if is_cleaned:
                    events = self._signals.measure(values[len(checked) :])
                    events["position"] = np.arange(start + rows.start, start + rows.stop, dtype=float)
                    self.cleanup.mark(status, events, markers)
        return block

    def read_channels(self, start: int, stop: int, *, transformed: bool = True) -> NDArray[np.float32]:
        weights = self.compensation.weights
        result = np.empty((self._count(start, stop), len(self.channels)), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, stored in self._tiles(start, stop, range(len(weights))):
                values = combine_channels(stored, weights)
                result[rows] = (self.transform(values, range(len(values))) if transformed else values).T
        return result

    def read_signals(self, start: int, stop: int) -> Measured:
        channels = self._signals.channels
        columns, values = self._columns(channels), np.empty((len(channels), self._count(start, stop)), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, stored in self._tiles(start, stop, columns) if channels else ():
                values[:, rows] = combine_channels(stored, self.compensation.weights[np.ix_(columns, channels)])
        return self._signals.measure(values)

    def markers_at(self, rows: Integers) -> NDArray[np.float32]:
        columns, result = self._columns(self._markers), np.empty((len(rows), len(self.markers)), np.float32)
        weights = self.compensation.weights[np.ix_(columns, self._markers)]
        edges = np.unique(np.searchsorted(rows, np.arange(0, self.n_events + TILE_EVENTS, TILE_EVENTS)))
        for part in starmap(slice, pairwise(edges)):
            first, last = rows[part][[0, -1]].tolist()
            stored = self.recording.read(first, last + 1, columns).take(rows[part] - first, axis=1)
            result[part] = self.transform(combine_channels(stored, weights), self._markers).T
        return result

    def transform(self, values: NDArray[np.float32], channels: Sequence[int]) -> NDArray[np.float32]:
        with np.errstate(over="ignore", invalid="ignore"):
            for row, channel in zip(values, channels, strict=True):
                if scale := self.scales.get(channel):
                    row[:] = scale(row)
        return values

    def _columns(self, channels: Sequence[int]) -> list[int]:
        """The stored columns that these channels, and the markers' margins, are read from."""
        return sorted({*np.flatnonzero(self.compensation.weights[:, channels].any(axis=1)).tolist(), *self.ceilings})

    def _are_plausible(self, stored: NDArray[np.float32], columns: Sequence[int]) -> NDArray[np.bool_]:
        limits = np.array([[largest_plausible(self.recording.channels[column])] for column in columns], np.float32)
        return np.asarray((np.abs(stored) <= limits).all(axis=0))

    def _count(self, start: int, stop: int) -> int:
        if not 0 <= start <= stop <= self.n_events:
            raise IndexError(f"Events {start} to {stop} are not among the {self.n_events} of {self.name}.")
        return stop - start

    def _tiles(self, start: int, stop: int, columns: Sequence[int]) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        for first in range(start, stop, TILE_EVENTS):
            last = min(first + TILE_EVENTS, stop)
            yield slice(first - start, last - start), self.recording.read(first, last, columns)
