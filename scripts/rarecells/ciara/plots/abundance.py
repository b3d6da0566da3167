"""Each population's share of each sample."""

from itertools import batched

from rarecells import wording
from rarecells.charts.kinds import sample_intervals
from rarecells.charts.layout import beside, stacked, titled
from rarecells.charts.svg import Drawing, shortened
from rarecells.ciara.plots.labels import group_label
from rarecells.ciara.plots.limits import MOST_SHOWN, Tables, left_out

PANELS_PER_ROW = 4


def draw_abundance(tables: Tables) -> Drawing:
    table = tables["abundance"]
    populations = list(table.groupby("population", sort=False))
    conditions = table.drop_duplicates("sample").set_index("sample")["condition"]
    q_values = tables["contrasts"].groupby("population")["q_value"].min().dropna()
    rows: list[Drawing] = []
    for row in batched(populations[:MOST_SHOWN], PANELS_PER_ROW, strict=False):
        panels = []
        for place, (name, shares) in enumerate(row):
            has_key = not rows and place == len(row) - 1
            panel = sample_intervals(shares, "n_cells", conditions, named=place == 0, key=has_key)
            test = f"smallest q-value {wording.q_value(q_values[name])}" if name in q_values else ""
            panels.append(titled(panel, shortened(group_label(name)), test))
        rows.append(beside(*panels))
    return titled(
        stacked(*rows), "Share of each sample's cells, with 95% intervals", left_out(len(populations), "groups")
    )
