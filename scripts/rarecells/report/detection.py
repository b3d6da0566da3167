"""Say what the planted populations show: how small a population would have been found."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.charts.kinds import curves
from rarecells.charts.svg import Axis
from rarecells.report.page import Columns, Figure, Point, Section, Table

RELIABLE = 0.9
DISTINCTNESS = {"cell": "{:g} marker genes", "event": "two markers gained or lost by up to {:g} SD"}


@dataclass(frozen=True)
class Limits:
    unit: str
    """cell or event."""
    recovery: pd.DataFrame | None
    """The content of detection.tsv, if the limit was measured."""

    def sentence(self, rows: pd.DataFrame) -> str:
        """rows: of one distinctness. The limit is the size from which on every size was reliably found."""
        rows = rows.sort_values("size", ascending=False)
        reliable = rows[(rows["n_found"] >= RELIABLE * rows["n_planted"]).cummin()]
        row = (reliable.iloc[-1] if len(reliable) else rows.iloc[0]).to_dict()
        kind, size = DISTINCTNESS[self.unit].format(row["distinctness"]), wording.counted(int(row["size"]), self.unit)
        found = f"{wording.counted(int(row['n_found']), 'time')} in {row['n_planted']:.0f}"
        if len(reliable):
            return f"A population of {size} or more, with {kind}, would have been found {found}."
        return f"With {kind}, even a population of {size} was found {found}."

    def points(self, *, found_any: bool) -> list[Point]:
        if self.recovery is not None:
            kinds = self.recovery.groupby("distinctness", sort=False)
            return [Point("", " ".join(self.sentence(rows) for _, rows in kinds))]
        advice = "To measure how small a population would be found, run the workflow with `detection_limit: true`."
        return [Point("", advice)] * (not found_any)

    def sections(self) -> list[Section]:
        if self.recovery is None:
            return []
        table = self.recovery.assign(kind=self.recovery["distinctness"].map(DISTINCTNESS[self.unit].format))
        series = {
            kind: pd.Series((100 * rows["n_found"] / rows["n_planted"]).to_numpy(), np.log10(rows["size"]))
            for kind, rows in table.groupby("kind", sort=False)
        }
        logs = np.log10(table["size"])
        sizes = dict(zip(logs, map(wording.count, table["size"]), strict=True))
        x = Axis(f"Planted {self.unit}s", logs.min() - 0.1, logs.max() + 0.1, sizes)
        figure = Figure("detection_limit", "Recovery", "", curves(x, Axis.linear("Found (%)", [0, 100]), series))
        columns: Columns = {"kind": ("Planted with", str), "size": (f"{self.unit.title()}s", wording.count)}
        columns |= {"n_planted": ("Planted", wording.count), "n_found": ("Found", wording.count)}
        text = "Populations of known size and distinctness were planted in these data, and the analysis was rerun."
        return [Section("Detection limit", text, [figure], [Table.of("detection", table, columns)])]
