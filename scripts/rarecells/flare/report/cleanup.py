"""The report's section on clean-up: each removed event on the plot that decided it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.arrays import Array, Mask
from rarecells.charts.colours import BLUE, INK
from rarecells.charts.kinds import density
from rarecells.charts.layout import beside, titled
from rarecells.charts.svg import Axis, Panel
from rarecells.flare.report.plots import STRAY_SHARE, highlight, in_raw_units
from rarecells.flare.results.data import ResultData
from rarecells.io.cytometry.cleanup.plan import Survey
from rarecells.io.cytometry.cleanup.steps import Step
from rarecells.io.events import Sample, Status
from rarecells.kernels.transforms import Scale
from rarecells.report.page import Columns, Figure, Section, Table

SIDE = 140
SAMPLES_IN_VIEW, MOST_SAMPLES_DRAWN = 2, 24
ALWAYS_DRAWN = (Status.DEAD, Status.DEBRIS)
"""Also without a cut, so that the reader can see whether one was missed."""
TITLES = {
    "unstable_flow": "Unstable flow",
    "bead": "Beads",
    "dead": "Dead cells",
    "debris": "Debris",
    "off_scale": "Off the scale",
    "doublet": "Doublets",
}
STEP_COLUMNS: Columns = {
    "step": ("Step", TITLES.__getitem__),
    "channels": ("Channels", str),
    "n_events": ("Removed", wording.count),
    "fraction": ("Share of recorded", wording.percent),
    "n_samples": ("Samples with a cut", wording.count),
    "note": ("Why the others have none", str),
}
GROUP_COLUMNS: Columns = {
    "sample": ("Sample", str),
    "step": ("Beyond the cut for", lambda step: TITLES[step].lower()),
    "markers": ("Distinct group, bright in", str),
    "n_events": ("Events, about", wording.count),
    "kept": ("Outcome", lambda kept: "kept" if kept else "removed"),
}


def axis_of(label: str, values: Array) -> Axis:
    finite = values[np.isfinite(values)]
    axis = Axis.linear(label, np.quantile(finite, [STRAY_SHARE, 1 - STRAY_SHARE]) if len(finite) else [0, 1])
    if max(map(abs, axis.ticks)) < 10_000:
        return axis
    unit, letter = (1e6, "M") if max(map(abs, axis.ticks)) >= 1e6 else (1e3, "k")
    return replace(axis, ticks={at: f"{at / unit:g}{letter}" if at else "0" for at in axis.ticks})


def scaled(signal: str, step: Step, values: Array) -> Array:
    """As the step judged them."""
    return np.arcsinh(values / step.cofactor) if step.cofactor and signal in ("dye", "beads") else values


def plotted(sample: Sample, step: Step, survey: Survey, removed: Mask) -> dict[str, tuple[str, Array]]:
    """The label and the values of the plot's x and y, by their signals."""
    signals, events = sample.cleanup.signals, survey.events
    channels = {"size": signals.size, "side": signals.side, "dye": signals.dye, "beads": signals.beads}
    labels = {name: sample.channels[index] for name, index in channels.items() if index is not None}
    labels |= {"position": "Event number", "width": "Pulse width, log"}
    labels["height"] = labels.get("size", "") if signals.is_mass else "Pulse height"
    if step.status == Status.UNSTABLE_FLOW:
        rows = [*zip(sample.markers, survey.markers, strict=True)]
        rows += [(labels[name], events[name]) for name in ("size", "side") if name in events]
        moves = [abs(np.mean(row[removed] > np.median(row)) - 0.5) if removed.any() else 0 for _, row in rows]
        return {"position": (labels["position"], events["position"]), "moved": rows[int(np.argmax(moves))]}
    size = "size" if "size" in events else "position"
    pair = {
        Status.BEAD: (size, "beads"),
        Status.DEAD: (size, "dye"),
        Status.DOUBLET: ("height" if "size" in events else "position", "width"),
    }.get(step.status, ("size", "side" if "side" in events else "position"))
    if step.status == Status.DOUBLET and signals.height is not None and "size" in events:
        pair, labels["height"] = ("size", "height"), sample.channels[signals.height]
    return {name: (labels[name], scaled(name, step, events[name])) for name in pair}


def step_plot(sample: Sample, step: Step, survey: Survey, removed: Mask) -> Panel:
    """survey: the events that reach this step. removed: those of them that it took."""
    (x_signal, (x_label, x)), (y_signal, (y_label, y)) = plotted(sample, step, survey, removed).items()
    y_axis = axis_of(y_label, y)
    if step.cofactor and y_signal in ("dye", "beads"):
        y_axis = in_raw_units(y_axis, Scale("asinh", partial(scaled, y_signal, step)))
    panel, drawn = Panel(axis_of(x_label, x), y_axis, SIDE, SIDE), np.isfinite(x) & np.isfinite(y)
    density(panel, x[drawn & ~removed], y[drawn & ~removed])
    if (border := step.border) is None:
        return panel
    highlight(panel, x[drawn & removed], y[drawn & removed])
    if (spared := border.beyond(survey.events) & ~removed & drawn).any():
        panel.dots(x[spared], y[spared], BLUE, 0.9)
    limits = scaled(border.y, step, border.limits)
    if y_signal == "height":
        # The border is on the logarithm of area over height.
        heights = np.linspace(max(panel.y.low, 0), panel.y.high, 40)
        areas = heights * np.exp(np.interp(heights, border.knots, limits) if len(limits) > 1 else limits[0])
        panel.line(panel.across(areas), panel.down(heights), INK)
    elif border.y == y_signal:
        across = [panel.x.low, *border.knots, panel.x.high] if len(limits) > 1 else [panel.x.low] * 2 + [panel.x.high]
        panel.line(panel.across(across), panel.down([limits[0], *limits, limits[-1]]), INK)
    elif step.status != Status.UNSTABLE_FLOW and border.y == x_signal:
        panel.line(panel.across([limits[0]] * 2), panel.down([panel.y.low, panel.y.high]), INK)
    return panel


def sample_figures(level: ResultData, number: int) -> Iterator[Figure]:
    """Its steps side by side, each over what those before it leave. A step without a cut shows why."""
    sample = level.samples[number]
    steps = [each for each in sample.cleanup.steps if each.border or (each.channels and each.status in ALWAYS_DRAWN)]
    if not steps:
        return
    survey, statuses, panels = sample.survey, level.labels(sample.name)["status"], []
    status, counts = statuses[survey.events["position"].astype(np.intp)], level.tables["samples"].iloc[number]
    left = status != Status.OUTSIDE_GATE
    for step in steps:
        name, removed = step.status.name.lower(), status == step.status
        n_removed = counts[f"n_{name}"]
        note = f"{n_removed:,} removed, {wording.percent(n_removed / counts['n_events'])}" if step.border else "no cut"
        panels.append(titled(step_plot(sample, step, survey.within(left), removed[left]), TITLES[name], note))
        left &= ~removed
    yield Figure(f"cleanup_{number + 1}", sample.name, "", beside(*panels))


def step_summary(table: pd.DataFrame, n_recorded: int) -> pd.DataFrame:
    def joined(texts: pd.Series) -> str:
        return "; ".join(filter(None, texts.fillna("").unique()))

    summary = table.assign(n_samples=table["note"] == "").groupby("step", sort=False, as_index=False)
    rows = summary.agg({"channels": joined, "n_events": "sum", "n_samples": "sum", "note": joined})
    return rows.assign(fraction=rows["n_events"] / max(n_recorded, 1))


def main_losses(table: pd.DataFrame) -> str:
    """The fewest steps that account for three in four of the removed events. table: rows of cleanup.tsv."""
    counts = table.groupby("step")["n_events"].sum().sort_values(ascending=False)
    return " and ".join(TITLES[step].lower() for step in counts.index[counts.cumsum() - counts < 0.75 * counts.sum()])


def cleanup_note(level: ResultData) -> str:
    """Empty if nothing was removed."""
    table, n_recorded = level.tables["cleanup"], level.tables["samples"]["n_events"].sum()
    counts = table.groupby("step", sort=False)["n_events"].sum()
    parts = [f"{TITLES[str(step)].lower()} {wording.percent(n / n_recorded)}" for step, n in counts.items() if n]
    total = wording.percent(counts.sum() / max(n_recorded, 1))
    return f"Clean-up removed {total} of the recorded events ({', '.join(parts)})." * bool(parts)


def cleanup_section(level: ResultData) -> Section:
    """level: the whole analysis."""
    if not level.samples[0].options.clean:
        return Section("Clean-up", "Clean-up was off: no debris, doublets, dead cells or unstable flow were removed.")
    table, groups = level.tables["cleanup"], level.tables["cleanup_groups"]
    losses = table.groupby("sample", sort=False)["fraction"].sum().to_numpy()
    drawn = np.argsort(-losses, kind="stable")[:MOST_SAMPLES_DRAWN].tolist()
    figures = [figure for number in drawn for figure in sample_figures(level, number)]
    text = cleanup_note(level) or "Clean-up removed no event."
    if figures:
        text += (
            " Each sample has its own cuts, and those that lost most come first. A plot shows what the steps before it"
            " leave, of up to 50,000 events. Orange events were removed. Blue ones lie beyond the cut but were kept,"
            " because their markers set them apart. To keep every event, set `clean: false`."
        )
    tables = [Table.of("cleanup", step_summary(table, level.tables["samples"]["n_events"].sum()), STEP_COLUMNS)]
    folded = [Table.of("cleanup_groups", groups, GROUP_COLUMNS)] * bool(len(groups))
    more = [f"The gates of {len(figures) - SAMPLES_IN_VIEW} more of the {len(losses):,} samples."] * (
        len(figures) > SAMPLES_IN_VIEW
    )
    title = " ".join(more + ["The distinct groups of events beyond a cut."] * len(folded))
    return Section(
        "Clean-up", text, figures[:SAMPLES_IN_VIEW], tables, figures[SAMPLES_IN_VIEW:], title, folded_tables=folded
    )
