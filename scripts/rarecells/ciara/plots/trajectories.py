"""The diffusion map, the groups along pseudotime, and each lineage's genes."""

from dataclasses import replace
from itertools import batched

import numpy as np
import pandas as pd

from rarecells.charts.colours import CATEGORIES, INK, MUTED, VIRIDIS, Ramp, category
from rarecells.charts.layout import beside, message, stacked, titled
from rarecells.charts.svg import MOST_VECTOR_DOTS, Axis, Drawing, Panel, shortened
from rarecells.ciara.plots.labels import group_label
from rarecells.ciara.plots.limits import MOST_SHOWN, Tables, left_out
from rarecells.kernels.cells.graph.trends import spline_basis

MOST_LINEAGES = 12
LINEAGES_PER_ROW = 3
MOST_POINTS = 12_000
MOST_LINKS = 200
SIDE = 400
ROW = 13
CURVE_STEPS = 40
WEAKEST_SHOWN = 0.05


def draw_trajectory(tables: Tables, curves: dict[str, pd.DataFrame]) -> Drawing:
    """curves: for each lineage, its genes' fitted values, genes × knots."""
    cells, lineages = tables["cells"], tables["lineages"]
    groups = cells.groupby("group")["pseudotime"].median().sort_values(kind="stable").index
    # Thinning each group alike keeps every cell of a rare one.
    most = min(MOST_POINTS // len(groups), MOST_VECTOR_DOTS)
    shown = cells.sample(frac=1, random_state=0).groupby("group").head(most)
    shown = shown.assign(number=groups.get_indexer(shown["group"]))
    thinned = f"At most {most:,} cells of each group are shown." if len(shown) < len(cells) else ""
    key = "Black: a lineage. Grey: another link. Width: PAGA's connectivity. Dotted: no link."
    above = beside(
        titled(draw_map(shown, tables["connectivity"], groups), "Diffusion map", key, thinned),
        titled(draw_order(shown, groups[:MOST_SHOWN]), "Groups in order", left_out(len(groups), "groups")),
    )
    panels = [
        titled(draw_genes(curves[name]), f"{name}, to {shortened(group_label(end))}")
        for name, end in lineages[["lineage", "end"]][:MOST_LINEAGES].to_numpy()
    ]
    below = stacked(*(beside(*row) for row in batched(panels, LINEAGES_PER_ROW, strict=False)))
    notes = "Yellow: the gene's highest. Violet: its lowest.", left_out(len(lineages), "lineages", MOST_LINEAGES)
    return stacked(above, titled(below, "Genes that change along each lineage", *notes))


def draw_group(panel: Panel, x: pd.Series, y: pd.Series, number: int) -> None:
    panel.dots(x, y, category(number), 2, shape=number // len(CATEGORIES))


def draw_map(cells: pd.DataFrame, links: pd.DataFrame, groups: pd.Index) -> Drawing:
    x, y = (replace(Axis.linear(name, cells[name]), ticks={}) for name in ("DC1", "DC2"))
    panel = Panel(x, y, SIDE, SIDE)
    # Small groups go on top.
    for number, rows in sorted(cells.groupby("number"), key=lambda group: -len(group[1])):
        draw_group(panel, rows["DC1"], rows["DC2"], number)
    medians = cells.groupby("number")[["DC1", "DC2"]].median()
    centres = np.array([panel.across(medians["DC1"]), panel.down(medians["DC2"])])
    links = links[links["in_lineage"] | (links["connectivity"] >= WEAKEST_SHOWN)]
    links = links.sort_values(["in_lineage", "connectivity"]).tail(MOST_LINKS)
    for group, other, connectivity, in_lineage in links.itertuples(index=False):
        style = {"stroke_width": 0.8 + 2.4 * connectivity, "stroke_dasharray": "none" if connectivity else "2 3"}
        across, down = centres[:, groups.get_indexer([group, other])]
        panel.line(across, down, INK if in_lineage else MUTED, opacity=1 if in_lineage else 0.45, **style)
    numbered = np.empty((0, 2))
    for number, centre in enumerate(centres.T[:MOST_SHOWN], 1):
        # Numbers on top of each other could not be read.
        if not (np.abs(numbered - centre) < [16, 11]).all(axis=1).any():
            panel.name(centre[0] + 9, centre[1] - 9, number)
            numbered = np.vstack([numbered, centre])
    return panel


def draw_order(cells: pd.DataFrame, groups: pd.Index) -> Drawing:
    rng = np.random.default_rng(0)
    y = Axis.rows([f"{number}. {group_label(group)}" for number, group in enumerate(groups, 1)])
    panel = Panel(Axis.linear("pseudotime", [0, 1], margin=0.02), y, 300, max(SIDE, ROW * len(groups)))
    for number, times in cells[cells["number"] < len(groups)].groupby("number")["pseudotime"]:
        draw_group(panel, times, pd.Series(number + rng.uniform(-0.25, 0.25, len(times))), number)
    return panel


def draw_genes(at_knots: pd.DataFrame) -> Drawing:
    if at_knots.empty:
        return message("No gene changes.")
    fitted = at_knots.to_numpy() @ spline_basis(np.linspace(0, 1, CURVE_STEPS), at_knots.shape[1]).T
    fitted -= fitted.min(axis=1, keepdims=True)
    x = Axis("cells in order", 0, 1, {0: "start", 1: "end"})
    panel = Panel(x, Axis.rows(list(at_knots.index)), 200, ROW * len(at_knots))
    panel.fill(Ramp("", VIRIDIS).pixels(fitted / fitted.max(axis=1, keepdims=True)))
    return panel
