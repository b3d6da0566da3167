"""The kinds of chart that the reports and the downstream analyses share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rarecells import wording
from rarecells.charts.colours import BLUE, BLUES, COMMON, GREYS, INK, MUTED, ORANGE, RULE, VERMILION, Ramp, category
from rarecells.charts.svg import Axis, Drawing, Panel, label_width, text_width

CELL = 16
KEY_HEIGHT = 48
KEY_WIDTH = 150
SLANT = 0.87
"""The height of a label at 60 degrees, for its length."""
MOST_SAMPLES_DRAWN = 60
HISTOGRAM_BINS = 40
DENSITY_SHADES = 12


@dataclass(frozen=True)
class Block:
    """Some columns of a heat map."""

    values: pd.DataFrame
    shades: ArrayLike
    """What `ramp` colours, in the shape of `values`."""
    ramp: Ramp
    words: Callable[[float], str] | None = wording.rounded
    """Writes a value for its hover text. Without it, the block is one small picture."""
    marked: pd.DataFrame | None = None
    """A dot goes where this is true, and a dash where it is missing."""

    def width(self, side: int) -> float:
        return max(side * self.values.shape[1] + 30, KEY_WIDTH)

    def draw(self, drawing: Drawing, left: float, top: float, side: int) -> None:
        rows, columns = list(self.values.index), list(self.values)
        if self.words is None:
            drawing.image(left, top, side * len(columns), side * len(rows), self.ramp.pixels(self.shades))
        else:
            entries = zip(np.ndenumerate(self.values.to_numpy(float)), self.ramp.colours(self.shades), strict=True)
            for ((row, column), value), colour in entries:
                x, y = left + side * column, top + side * row
                tip = f"{rows[row]}, {columns[column]}: {self.words(value)}"
                drawing.add("rect", tip, x=x, y=y, width=side - 1, height=side - 1, fill=colour)
        if self.marked is not None:
            for (row, column), mark in np.ndenumerate(self.marked.to_numpy(float)):
                x, y = left + side * (column + 0.5) - 0.5, top + side * (row + 0.5) - 0.5
                if np.isnan(mark):
                    drawing.line([x - 3, x + 3], [y, y], COMMON)
                elif mark:
                    drawing.add("circle", cx=x, cy=y, r=3.4, fill=ORANGE, stroke=INK, pointer_events="none")
        drawing.colour_bar(left, top + side * len(rows) + 14, self.ramp)


def label_grid(
    drawing: Drawing, left: float, top: float, rows: Sequence[object], columns: Sequence[object], side: int = CELL
) -> None:
    for row, name in enumerate(rows):
        drawing.text(left - 5, top + side * (row + 0.5), name, "end")
    above, anchor, angle = (8, "middle", 0) if label_width(columns) < side - 2 else (5, "start", -60)
    for column, name in enumerate(columns):
        drawing.text(left + side * (column + 0.5), top - above, name, anchor, angle)


def heat_map(*blocks: Block, row_title: str = "", column_title: str = "", side: int = CELL) -> Drawing:
    """The blocks side by side. They share their rows. side: of a tile."""
    rows = list(blocks[0].values.index)
    left = label_width([*rows, row_title]) + 8
    top = SLANT * max(label_width(block.values) for block in blocks) + 12 + 20 * bool(column_title)
    width = max(sum(block.width(side) for block in blocks) + top / 2, text_width(column_title))
    drawing = Drawing(left + width, top + side * len(rows) + KEY_HEIGHT, left, top)
    for x, y, title, anchor in (left - 8, top - 8, row_title, "end"), (left, 15, column_title, "start"):
        if title:
            drawing.text(x, y, title, anchor, font_style="italic")
    for block in blocks:
        label_grid(drawing, left, top, rows if block is blocks[0] else [], list(block.values), side)
        block.draw(drawing, left, top, side)
        left += block.width(side)
    return drawing


def balloon_plot(shares: pd.DataFrame, means: pd.DataFrame) -> Drawing:
    """Groups × genes. A balloon's area is the share of cells that express the gene, and its colour their mean."""
    rows, genes = list(shares.index), list(shares)
    left, top = label_width(rows) + 8, SLANT * label_width(genes) + 12
    bottom, ramp = top + CELL * len(rows), Ramp("Mean, relative", BLUES)
    drawing = Drawing(max(left + CELL * len(genes) + top / 2, 300), bottom + KEY_HEIGHT)
    label_grid(drawing, left, top, rows, genes)
    for row in range(len(rows)):
        drawing.line([left, left + CELL * len(genes)], [top + CELL * (row + 0.5)] * 2, RULE, stroke_width=0.5)

    def balloon(x: float, y: float, share: float, colour: str, tip: str = "") -> None:
        drawing.add("circle", tip, cx=x, cy=y, r=7.5 * share**0.5, fill=colour, stroke=MUTED, stroke_width=0.4)

    colours = ramp.colours(means.to_numpy() / np.maximum(means.to_numpy().max(axis=0), 1e-9))
    for ((row, column), share), colour in zip(np.ndenumerate(shares.to_numpy()), colours, strict=True):
        if share:
            tip = f"{rows[row]}, {genes[column]}: {wording.percent(share)}, mean {means.iat[row, column]:.2f}"
            balloon(left + CELL * (column + 0.5), top + CELL * (row + 0.5), share, colour, tip)
    drawing.colour_bar(8, bottom + 14, ramp)
    drawing.text(150, bottom + 14, "Cells that express it", fill=MUTED)
    for place, share in enumerate([0.1, 0.5, 1.0]):
        balloon(155 + 46 * place, bottom + 32, share, "white")
        drawing.text(164 + 46 * place, bottom + 32, wording.percent(share), fill=MUTED)
    return drawing


def sample_intervals(
    abundance: pd.DataFrame, counts: str, conditions: pd.Series | None = None, *, named: bool = True, key: bool = True
) -> Drawing:
    """One population's rows of an abundance table. Of too many samples to name, the conditions are named.

    conditions: by sample.
    named, key: whether it has its own row labels and legend, or shares those of the panel beside it.
    """
    known = pd.Series(dtype=object) if conditions is None else conditions[conditions != ""].dropna()
    legend = {name: category(number) for number, name in enumerate(known.unique())}
    table = abundance.dropna(subset="fraction")
    groups = pd.Index(list(legend)).get_indexer(table["sample"].map(known)) % (len(legend) + 1)
    table = table.assign(group=groups).sort_values("group", kind="stable").reset_index(drop=True)
    if legend and (groups == len(legend)).any():
        legend["no condition"] = MUTED
    colours, is_few = list(legend.values()) or [BLUE], len(table) <= MOST_SAMPLES_DRAWN
    x, y = Axis.linear("Share of the sample (%)", [0, 100 * table["high"].max()]), Axis.rows(list(table["sample"]))
    if not is_few:
        middles = table.index.to_series().groupby(table["group"]).mean()
        y = replace(y, ticks={middles[group]: name for group, name in enumerate(legend) if group in middles})
    height = 14 * len(table) + 8 if is_few else max(240, 16 * len(legend))
    panel = Panel(x, y if named else replace(y, ticks={}), 170, height, legend if key else None)
    for group, rows in table.groupby("group"):
        colour, down = colours[group], panel.down(rows.index)
        low, middle, high = panel.across(100 * rows[["low", "fraction", "high"]].to_numpy().T)
        path = "".join(f"M{a:.1f} {b:.1f}H{c:.1f}" for a, b, c in zip(low, down, high, strict=True))
        panel.add("path", d=path, stroke=colour, stroke_width=1.5 if is_few else 0.5)
        if not is_few:
            panel.dots(100 * rows["fraction"], rows.index, colour, 1.5)
            continue
        for cx, cy, row in zip(middle, down, rows.to_dict("records"), strict=True):
            tip = f"{row['sample']}: {row[counts]:,}, {wording.interval(row['fraction'], row['low'], row['high'])}"
            panel.add("circle", tip, cx=cx, cy=cy, r=3.5, fill=colour)
    return panel


def shares_by_group(abundance: pd.DataFrame, counts: str, groups: pd.Series) -> Drawing:
    """One population's rows of an abundance table: a row for each group, and in it a dot for each sample.

    groups: by sample, in the order of the rows. Other samples are left out.
    """
    table = abundance.set_index("sample").reindex(groups.index).assign(group=groups).dropna(subset="fraction")
    names, by_group = list(table["group"].unique()), table.groupby("group", sort=False)
    within = (by_group.cumcount() + 0.5) / by_group["fraction"].transform("size") - 0.5
    rows = pd.Index(names).get_indexer(table["group"]) + 0.7 * within.to_numpy()
    x = Axis.linear("Share of the sample (%)", [0, 100 * np.nan_to_num(table["high"].max())])
    panel = Panel(x, Axis.rows(names), 150, int(np.clip(14 * len(table), 16 * len(names), max(150, 16 * len(names)))))
    for row in range(1, len(names) * (len(names) < len(table))):
        panel.line(panel.across([x.low, x.high]), panel.down([row - 0.5] * 2), RULE)
    if len(table) > MOST_SAMPLES_DRAWN:
        panel.dots(100 * table["fraction"], rows, VERMILION, 1.5)
        return panel
    for y, (sample, own) in zip(panel.down(rows), table.iterrows(), strict=True):
        low, middle, high = panel.across([100 * own[end] for end in ("low", "fraction", "high")])
        tip = f"{sample}: {own[counts]:,}, {wording.interval(own['fraction'], own['low'], own['high'])}"
        panel.line([low, high], [y, y], VERMILION)
        panel.add("circle", tip, cx=middle, cy=y, r=3, fill=VERMILION)
    return panel


def bars(
    x: Axis, values: pd.Series, colours: Iterable[str], notes: Sequence[str], *, named: bool = True, row: int = 24
) -> Drawing:
    """A bar from 0 for each value, and a note at the end of its row. row: its height."""
    y = Axis.rows(list(values.index))
    panel = Panel(x, y if named else replace(y, ticks={}), 220, row * len(values))
    drawing = Drawing(panel.size[0] + label_width(notes), panel.size[1], panel.left, panel.top)
    for down, value, colour, note in zip(panel.down(range(len(values))), values.fillna(0), colours, notes, strict=True):
        panel.line(panel.across([0, value]), [down, down], colour, stroke_width=0.75 * row)
        panel.text(panel.left + panel.width + 6, down, note)
    drawing.place(0, 0, panel)
    return drawing


def histogram(x: Axis, groups: Mapping[str, tuple[ArrayLike, str]], counted: str, height: int = 140) -> Drawing:
    """Stacked. groups: values and a colour, by name."""
    counts = [np.bincount(x.bins(values, HISTOGRAM_BINS), minlength=HISTOGRAM_BINS) for values, _ in groups.values()]
    legend = {name: colour for name, (_, colour) in groups.items()}
    tops = np.cumsum(counts, axis=0)
    y = Axis.linear(counted, [0, 1.05 * tops.max()], margin=0, whole=True)
    panel = Panel(x, y, height * 11 // 7, height, legend if len(legend) > 1 else None)
    edges = panel.across(np.linspace(x.low, x.high, HISTOGRAM_BINS + 1)).repeat(2)
    for heights, colour in zip(tops[::-1], reversed(legend.values()), strict=True):
        corners = zip(edges, panel.down([0, *heights.repeat(2), 0]), strict=True)
        panel.add("polygon", points=" ".join(f"{a:.1f},{b:.1f}" for a, b in corners), fill=colour)
    return panel


def curves(x: Axis, y: Axis, series: Mapping[str, pd.Series], width: int = 300) -> Panel:
    """Each series is indexed by its x. Later ones have smaller marks, so that all show where they agree."""
    legend = {name: category(number) for number, name in enumerate(series)}
    panel = Panel(x, y, width, 160, legend if any(legend) else None)
    for number, (name, values) in enumerate(series.items()):
        panel.line(panel.across(values.index), panel.down(values), legend[name], stroke_width=1.5)
        panel.dots(values.index, values, legend[name], 2 + 1.3 * (len(series) - 1 - number))
    return panel


def density(panel: Panel, x: ArrayLike, y: ArrayLike, pixel: float = 2, stops: tuple[str, ...] = GREYS) -> Panel:
    """Shade the panel, by the logarithm of the number of points."""
    counts = panel.tally(x, y, pixel)
    logs = np.log(np.where(counts, counts, np.nan)) / np.log(counts.max(initial=8))
    panel.fill(Ramp("", stops).pixels(np.round(logs * DENSITY_SHADES) / DENSITY_SHADES))
    return panel
