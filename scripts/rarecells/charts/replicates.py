"""Each sample's value, by condition or along a trend."""

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.charts.colours import BLUE, COMMON, INK
from rarecells.charts.svg import Axis, Drawing, Panel, label_width

WIDTH, HEIGHT = 130, 110
MOST_TICKS = 6


def sample_dots(values: pd.Series, groups: pd.Series, order: list[str], subjects: pd.Series, y: Axis) -> Drawing:
    """A dot for each sample, a bar at each group's mean, and a line through the samples of one subject.

    values, groups, subjects: by sample. order: the groups, from left to right.
    """
    ticks = dict(list(enumerate(order))[:: -(-len(order) // MOST_TICKS)])
    width = int(np.clip((label_width(ticks.values()) + 6) * len(ticks), WIDTH, 3 * WIDTH))
    panel = Panel(Axis("", -0.5, len(order) - 0.5, {float(at): name for at, name in ticks.items()}), y, width, HEIGHT)
    places = groups.map({name: float(at) for at, name in enumerate(order)}).astype(float)
    turn, size = places.groupby(places).cumcount(), places.groupby(places).transform("size")
    across = places + 0.4 * ((turn + 0.5) / size - 0.5)
    for _, own in across.sort_values().groupby(subjects):
        panel.line(panel.across(own), panel.down(values[own.index]), COMMON)
    for place, mean in values.groupby(places).mean().items():
        panel.line(panel.across([place - 0.3, place + 0.3]), panel.down([mean, mean]), INK)
    for (name, value), cx, cy in zip(values.items(), panel.across(across), panel.down(values), strict=True):
        panel.add("circle", f"{name}: {wording.rounded(value)}", cx=cx, cy=cy, r=3, fill=BLUE, fill_opacity=0.8)
    return panel
