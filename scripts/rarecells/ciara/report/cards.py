"""The evidence for each of CIARA's rare populations."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import composition, wording
from rarecells.charts.kinds import shares_by_group
from rarecells.ciara.report import answers, cell_map
from rarecells.ciara.report.answers import cluster_name
from rarecells.ciara.report.figures import MarkerValues
from rarecells.ciara.results.data import ResultData
from rarecells.comparing.designs import sample_facts
from rarecells.options.ciara import CiaraOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.options.report import CellReportOptions
from rarecells.report.checks import checks_of, descriptions
from rarecells.report.page import Card, Check, Figure

MARKERS_ON_CARD = 10
MOST_SAMPLES_NAMED = 24
MEASURES = {
    "low_depth": ("depth_ratio", lambda ratio: f"{ratio:.2f} × nearest cells"),
    "high_mitochondrial": ("mitochondrial_share", lambda share: f"{wording.percent(share)} of counts"),
    "cell_cycle": ("cell_cycle_share", lambda share: f"{wording.percent(share)} of markers"),
    "stress": ("stress_share", lambda share: f"{wording.percent(share)} of markers"),
    "interferon": ("interferon_share", lambda share: f"{wording.percent(share)} of markers"),
    "hypoxia": ("hypoxia_share", lambda share: f"{wording.percent(share)} of markers"),
    "haemoglobin": ("haemoglobin_share", lambda share: f"{wording.percent(share)} of counts"),
    "failed_qc": ("failed_qc_share", lambda share: f"{wording.percent(share)} of cells"),
    "duplicated_cells": ("duplicated_share", lambda share: f"{wording.percent(share)} of cells"),
}


@dataclass(frozen=True)
class CellCards:
    result: ResultData
    places: NDArray[np.float32]
    options: CiaraOptions
    seed: int
    map_cells: int = CellReportOptions.model_fields["map_cells"].default
    composition: CompositionOptions | None = None

    @property
    def whole(self) -> ResultData:
        """A zoom's shares, samples and QC are those of the analysis that it is part of."""
        return self.result.whole or self.result

    def samples_of(self, result: ResultData) -> pd.Series:
        labels = result.expression.samples(self.options.batch_column)
        return pd.Series("all cells", range(len(result.cells))) if labels is None else labels.reset_index(drop=True)

    @cached_property
    def samples(self) -> pd.Series:
        return self.samples_of(self.result)

    @cached_property
    def members(self) -> dict[str, NDArray[np.intp]]:
        rows = self.result.cells.groupby("population").indices
        return {name: rows[name] for name in self.result.populations["population"]}

    @cached_property
    def clusters(self) -> dict[str, NDArray[np.intp]]:
        """Without the cells of rare populations."""
        labels = self.result.cells["cluster"].mask(self.result.cells["population"].notna())
        return dict(sorted(labels.groupby(labels).indices.items(), key=lambda item: (len(item[0]), item[0])))

    @cached_property
    def abundance(self) -> pd.DataFrame:
        totals = self.samples_of(self.whole).value_counts(sort=False)
        counts = {name: self.samples.iloc[cells].value_counts() for name, cells in self.members.items()}
        table = pd.DataFrame(counts, totals.index).fillna(0).astype(int)
        return composition.abundance(table, totals, count_column="n_cells")

    @cached_property
    def sample_groups(self) -> pd.Series:
        """By sample, its row in a plot: its condition, or itself if the samples are few."""
        samples, cells = self.samples_of(self.whole), self.whole.expression.cells
        column = (self.composition and self.composition.condition_column) or "condition"
        facts = sample_facts(cells.filter([column]).reset_index(drop=True), samples)
        if column in facts and facts[column].nunique() > 1:
            return facts[column].fillna("No condition").sort_values(kind="stable")
        names = pd.Index(samples.unique())
        return pd.Series(names if len(names) <= MOST_SAMPLES_NAMED else "All", names)

    def genes_named(self, listing: object) -> list[int]:
        wanted, symbols = listing.split(", ") if isinstance(listing, str) else [], self.result.expression.symbols
        return [int(gene) for name in wanted for gene in np.flatnonzero(symbols == name)[:1]]

    @cached_property
    def card_genes(self) -> dict[str, tuple[list[int], list[int]]]:
        """Each population's markers, and the genes that it has less of than its nearest cluster."""
        markers, found = self.result.markers, {}
        for row in self.result.populations.to_dict("records"):
            own = markers["gene"][markers["population"] == row["population"]][:MARKERS_ON_CARD]
            higher = self.result.expression.genes.index.get_indexer(own).tolist() or self.genes_named(row["markers"])
            found[row["population"]] = higher, self.genes_named(row.get("lower_than_nearest"))
        return found

    @cached_property
    def marker_values(self) -> MarkerValues:
        genes = list(chain.from_iterable(higher + lower for higher, lower in self.card_genes.values()))
        return MarkerValues(self.result.expression, genes, self.options.threshold)

    def checks(self, row: dict[str, Any]) -> list[Check]:
        measured = {key: value for key, value in row.items() if pd.notna(value) and value}
        known = {name: words(measured[key]) for name, (key, words) in MEASURES.items() if key in measured}
        untested = row["untested"].split("; ") if "untested" in row else descriptions("ciara")
        checks = checks_of("ciara", answers.flag_words(row["flags"]).split("; "), known, untested)
        return checks if "untested" in row else [replace(each, advice="leave out `preset`") for each in checks]

    def card_figures(self, name: str, nearest: str) -> list[Figure]:
        cells, (higher, lower) = self.members[name], self.card_genes[name]
        figures = [Figure(f"{name}_location", "Where it lies", "", cell_map.location(self.places, cells))]
        if higher:
            groups = {name: cells} | ({f"{cluster_name(nearest)} (nearest)": self.clusters[nearest]} if nearest else {})
            groups["all other cells"] = np.delete(np.arange(len(self.places)), cells)
            caption = f"and, last, the genes that are higher in {cluster_name(nearest)}." * bool(lower)
            drawing = self.marker_values.balloons(groups, higher + lower)
            figures.append(Figure(f"{name}_markers", "Its markers", caption, drawing))
        if len(self.sample_groups) > 1:
            drawing = shares_by_group(
                self.abundance[self.abundance["population"] == name], "n_cells", self.sample_groups
            )
            figures.append(Figure(f"{name}_samples", "Each sample", "", drawing))
        return figures

    def card(self, row: dict[str, Any]) -> Card:
        name, nearest = row["population"], row.get("nearest_cluster", "")
        facts = {
            "Cells": wording.count(row["n_cells"]),
            "Share (95% interval)": wording.interval(
                *composition.share_interval(row["n_cells"], len(self.whole.cells))
            ),
            "q-value": wording.q_value(row["q_value"]),
            "Stability": wording.share(row.get("stability", np.nan)),
            "Nearest": cluster_name(nearest) if nearest else wording.MISSING,
        }
        if (n_samples := self.samples.nunique()) > 1:
            facts["Samples with any of its cells"] = f"{self.samples.iloc[self.members[name]].nunique()} of {n_samples}"
        checks = self.checks(row)
        confirm = f"Confirm it by staining for {', '.join(row['markers'].split(', ')[:3])}, or in a new sample. "
        if any(check.result == "flagged" for check in checks):
            confirm = "Settle the warning above before you rely on it. "
        next_step = f"{confirm * bool(row['markers'])}cells.tsv names its cells, and markers.tsv all its markers."
        return Card(name, row["markers"], facts, checks, self.card_figures(name, nearest), next_step)
