"""Plots of events on two markers, and of one population against another."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import wording
from rarecells.arrays import Indices
from rarecells.charts.colours import BLUE, INK, VERMILION, shades_of
from rarecells.charts.kinds import density, shares_by_group
from rarecells.charts.layout import beside, titled
from rarecells.charts.svg import Axis, Drawing, Panel
from rarecells.comparing.questions import Question, families
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.gated import GatedEvents
from rarecells.kernels.gates import Box, passing
from rarecells.kernels.transforms import Scale
from rarecells.report.page import Figure

SIDE = 150
MOST_SHADED = 150_000
MOST_DOTS = 600
MOST_PANELS = 5
MOST_SAMPLES_NAMED = 12
CONTROLS = "Controls"
MARKERS_COMPARED = 13
TICK_ROOM = 0.18
STRAY_SHARE = 0.001
POWERS = {**{10.0**power: f"10{digit}" for power, digit in enumerate("²³⁴⁵⁶⁷", start=2)}, 10.0: "10"}


def some_of(events: Indices, most: int = MOST_SHADED) -> Indices:
    return events[:: len(events) // most + 1]


def quantiles_of(values: NDArray[np.float32]) -> NDArray[np.floating]:
    """(3, markers): the 5th, 50th and 95th percentiles."""
    return np.quantile(values, [0.05, 0.5, 0.95], axis=1)


def in_raw_units(axis: Axis, scale: Scale | None) -> Axis:
    """An axis of transformed values, with ticks in the instrument's units."""
    if scale is None:
        return axis
    wanted = {0.0: "0"} | {value: POWERS[value] for value in sorted(POWERS, reverse=True)}
    wanted |= {-value: f"−{text}" for value, text in wanted.items() if value}
    ticks: dict[float, str] = {}
    for at, text in zip(scale(np.array([*wanted], np.float32)).tolist(), wanted.values(), strict=True):
        if axis.low <= at <= axis.high and all(abs(at - t) > TICK_ROOM * (axis.high - axis.low) for t in ticks):
            ticks[at] = text
    return Axis(axis.label, axis.low, axis.high, ticks)


def highlight(panel: Panel, x: NDArray[np.floating], y: NDArray[np.floating]) -> None:
    """Every event in orange: as a dot each, or shaded by density where dots would merge."""
    if len(x) > MOST_DOTS:
        density(panel, x, y, stops=shades_of(VERMILION))
    elif len(x):
        panel.dots(x, y, VERMILION, 1.4 if len(x) < 200 else 0.9)


@dataclass(frozen=True)
class Groups:
    """The samples of each panel: a condition, a test sample, or the controls."""

    labels: pd.Series
    """By sample, in the order of the panels."""
    sizes: pd.Series
    """The gated events of every stained sample, in the order of their events."""

    @cached_property
    def starts(self) -> pd.Series:
        return self.sizes.cumsum() - self.sizes

    def split(self, events: Indices) -> dict[str, Indices]:
        """By group. events: in rising order."""
        own = dict(zip(self.sizes.index, np.split(events, np.searchsorted(events, self.starts[1:])), strict=True))
        groups = self.labels.groupby(self.labels, sort=False)
        return {str(name): np.concatenate([own[sample] for sample in rows.index]) for name, rows in groups}

    @cached_property
    def totals(self) -> pd.Series:
        return self.sizes[self.labels.index].groupby(self.labels, sort=False).sum()

    @cached_property
    def sketches(self) -> dict[str, Indices]:
        """Enough of each group's events to shade a plot."""
        steps = self.labels.map(self.totals // MOST_SHADED + 1)
        parts = {name: np.arange(0, self.sizes[name], step) + self.starts[name] for name, step in steps.items()}
        return self.split(np.sort(np.concatenate([*parts.values()])))

    def shown(self, members: Mapping[str, Indices]) -> list[str]:
        """Of many groups: the first, which is the reference, and those that are richest in `members`."""
        first, *others = self.totals.index
        richest = sorted(others, key=lambda name: -len(members[name]) / self.totals[name])[: MOST_PANELS - 1]
        return [first, *(name for name in others if name in richest)]

    def row(self, members: Mapping[str, Indices], draw: Callable[[str, bool], tuple[Panel, str]]) -> Drawing:
        """draw: a group's panel and the note above it, from its name and whether it is the first."""
        panels = []
        for number, name in enumerate(self.shown(members)):
            panel, note = draw(name, number == 0)
            n_samples = (self.labels == name).sum()
            panels.append(titled(panel, name + f" ({n_samples} samples)" * int(n_samples > 1), note))
        return beside(*panels)

    def sample_figure(self, name: str, abundance: pd.DataFrame) -> Iterator[Figure]:
        labels = self.labels
        if labels.nunique() == 1 and len(labels) <= MOST_SAMPLES_NAMED:
            labels = labels.index.to_series()
        elif labels.nunique() > MOST_SAMPLES_NAMED and (labels == labels.index).any():
            labels = labels.mask(labels == labels.index, "Test samples")
        if len(labels) > 1:
            yield Figure(name, "Each sample", "", shares_by_group(abundance, "n_events", labels))


@dataclass(frozen=True)
class EventPlots:
    gated: GatedEvents
    levels: Sequence[ResultData]

    @cached_property
    def sketch(self) -> NDArray[np.float32]:
        """(markers, events): enough of all events to shade a plot."""
        return self.gated.values[:, some_of(np.arange(self.gated.values.shape[1]))]

    @cached_property
    def members(self) -> dict[str, dict[str, Indices]]:
        """By zoom and population. Those with no event are left out."""
        return {
            level.name: {
                name: events
                for name, events in zip(level.populations["population"], self.gated.members(level), strict=True)
                if len(events)
            }
            for level in self.levels
        }

    @cached_property
    def quantiles(self) -> dict[str, dict[str, NDArray[np.floating]]]:
        """As `members`."""
        return {
            zoom: {name: quantiles_of(self.gated.values[:, some_of(events, 5000)]) for name, events in own.items()}
            for zoom, own in self.members.items()
        }

    @cached_property
    def axes(self) -> list[Axis]:
        named = [self.quantiles[level.name][name] for level in self.levels for name in level.reported.values()]
        bodies = np.vstack([np.quantile(self.sketch, [STRAY_SHARE, 1 - STRAY_SHARE], axis=1), *named])
        return [self.axis(marker, body) for marker, body in enumerate(bodies.T)]

    def axis(self, marker: int, body: NDArray[np.floating]) -> Axis:
        """On the transformed scale, with ticks in the instrument's units. It holds the bulk, and every finding."""
        values = self.gated.values[marker]
        # The few events beyond the ends are drawn on them.
        inner = np.array([body.min(), body.max()])
        ends = np.clip([values.min(), values.max()], *(inner + 0.12 * np.ptp(inner) * np.array([-1, 1])))
        return in_raw_units(Axis.linear(self.gated.markers[marker], ends, margin=0.02), self.gated.scale(marker))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The rows of samples.tsv whose events are drawn, by sample."""
        return self.levels[0].tables["samples"].set_index("sample").loc[[each.name for each in self.gated.samples]]

    def groups(self, labels: pd.Series, first: Sequence[str]) -> Groups:
        sizes = self.samples["n_gated"]
        labels = labels[sizes > 0]
        order = pd.Index(list(dict.fromkeys([*first, *labels]))).get_indexer(labels)
        return Groups(labels.iloc[np.argsort(order, kind="stable")], sizes)

    def by_question(self, question: Question) -> Groups:
        """A trend's values are in rising order. Many are put into a few ranges."""
        values = self.levels[0].design[question.column][self.samples.index]
        if not question.is_trend:
            return self.groups(
                values.astype(object).fillna("Others").astype(str), [question.reference, question.condition]
            )
        ranks = values.rank(method="dense") - 1
        ranges = values.groupby(ranks * min(MOST_PANELS, values.nunique()) // values.nunique())
        ends = zip(ranges.transform("min"), ranges.transform("max"), strict=True)
        labels = pd.Series(
            [f"{question.condition} {' to '.join(map(wording.rounded, dict.fromkeys(each)))}" for each in ends],
            values.index,
        )
        return self.groups(labels, list(labels[values.sort_values().index]))

    @cached_property
    def by_condition(self) -> Groups:
        """By the first question that was asked, if any."""
        if asked := [*chain(*families(self.levels[0].design, self.levels[0].options.contrasts))]:
            return self.by_question(asked[0])
        conditions = self.samples["condition"].fillna("").astype(str)
        if conditions.nunique() > 1:
            return self.groups(conditions.replace("", "Others"), [])
        return self.groups(pd.Series("All" if len(conditions) > 1 else conditions.index[0], conditions.index), [])

    @cached_property
    def by_role(self) -> Groups:
        """Each test sample beside the controls. Without a test sample, the conditions."""
        names = self.samples.index.to_series()
        is_tested = names.isin(self.levels[0].tables["detections"]["sample"])
        return self.groups(names.where(is_tested, CONTROLS), [CONTROLS]) if is_tested.any() else self.by_condition

    def on_markers(
        self, markers: Sequence[int], members: Indices, shaded: Indices | None, *, named: bool = True
    ) -> Panel:
        """The density of `shaded`, or of all events, under `members`. named: whether the y axis has its labels."""
        values, (x, y) = self.gated.values, (markers[0], markers[-1])
        under = self.sketch[[x, y]] if shaded is None else values[np.array([[x], [y]]), some_of(shaded)]
        y_axis = self.axes[y] if named else replace(self.axes[y], label="", ticks={})
        panel = density(Panel(self.axes[x], y_axis, SIDE, SIDE), under[0], under[1])
        highlight(panel, values[x, members], values[y, members])
        return panel

    def by_group(self, markers: Sequence[int], members: Indices, groups: Groups) -> Drawing:
        """A panel for each group, with the share that `members` have of its events."""
        own = groups.split(members)

        def draw(name: str, is_first: bool) -> tuple[Panel, str]:
            note = (
                f"{wording.percent(len(own[name]) / groups.totals[name])}, {wording.counted(len(own[name]), 'event')}"
            )
            return self.on_markers(markers, own[name], groups.sketches[name], named=is_first), note

        return groups.row(own, draw)

    def telling_pairs(self, quantiles: NDArray[np.floating], markers: Sequence[int]) -> list[tuple[int, ...]]:
        """One or two pairs of `markers`. Each leaves the fewest other events within the population's range."""
        inside = {
            each: (self.sketch[each] >= quantiles[0, each]) & (self.sketch[each] <= quantiles[2, each])
            for each in markers
        }
        left, pairs = np.ones(self.sketch.shape[1], bool), list[tuple[int, ...]]()
        while len(pairs) < 2 and (unused := [each for each in markers if not any(each in pair for pair in pairs)]):
            choices = [*combinations(unused, 2)] or [(markers[0], unused[0])]
            pairs.append(min(choices, key=lambda pair: np.count_nonzero(left & inside[pair[0]] & inside[pair[1]])))
            left &= inside[pairs[-1][0]] & inside[pairs[-1][1]]
        return pairs

    def gate_sequence(self, boxes: Sequence[Box], members: Indices) -> list[Drawing]:
        """Each gate, over the events that the gates before it leave."""
        left = None
        panels: list[Drawing] = []
        for box in boxes:
            panel, bounds = self.on_markers(list(box), members, left), list(box.values())
            x, y = panel.across(bounds[0]), panel.down(bounds[-1])
            panel.line(x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]], INK, stroke_width=1.3)
            panels.append(panel)
            left = passing(self.gated.values, box, left)
        return panels

    def profiles(self, quantiles: Mapping[str, NDArray[np.floating]], markers: Sequence[int]) -> Drawing:
        """One or two populations' `quantiles`, with a row for each of `markers`."""
        markers, legend = markers[:MARKERS_COMPARED], dict(zip(quantiles, (VERMILION, BLUE), strict=False))
        x = Axis.linear("Transformed value", [each[:, markers] for each in quantiles.values()])
        panel = Panel(x, Axis.rows([self.axes[each].label for each in markers]), 140, 14 * len(markers) + 8, legend)
        for offset, (name, colour) in zip((-2.5, 2.5), legend.items(), strict=False):
            rows = zip(panel.down(range(len(markers))) + offset, quantiles[name].T[markers], strict=True)
            for y, (low, middle, high) in rows:
                panel.line(panel.across([low, high]), [y, y], colour, stroke_width=1.5)
                panel.add("circle", f"{name}: {middle:.2f}", cx=panel.across(middle), cy=y, r=2.6, fill=colour)
        return panel


def separation(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.floating]:
    """(markers,): the distance between two populations' medians, in their widths. Both are `quantiles_of`."""
    return np.abs(first[1] - second[1]) / (first[2] - first[0] + second[2] - second[0] + 1e-6)
