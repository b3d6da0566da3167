"""CIARA's report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import composition, wording
from rarecells.charts.kinds import MOST_SAMPLES_DRAWN, sample_intervals
from rarecells.ciara.report import cell_map
from rarecells.ciara.report.figures import MarkerValues, quality_figures
from rarecells.ciara.report.zooms import search_sections, zoom_section, zoom_words
from rarecells.ciara.results.data import ResultData
from rarecells.comparing.designs import cell_design
from rarecells.errors import InputError
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.kernels.cells.genes.evidence import MIN_CELLS
from rarecells.options.ciara import CiaraOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.options.report import CellReportOptions
from rarecells.report import replicates
from rarecells.report.checks import checks_of, descriptions, headline, verdict
from rarecells.report.detection import Limits
from rarecells.report.methods import methods_paragraph, parameter_table
from rarecells.report.page import Card, Check, Columns, Figure, Page, Section, Table, pictures

MARKERS_ON_CARD = 10
MARKERS_IN_OVERVIEW = 4
MOST_IN_OVERVIEW = 40
GENES_LISTED = 50
GUIDE = (
    "A small q-value says that the cells differ from those nearest to them, not why: the checks look for the usual "
    "technical causes. Stability is the chance that it is called again from nine cells in ten."
)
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
RANKING: Columns = {
    "population": ("Population", str),
    "n_cells": ("Cells", wording.count),
    "fraction": ("Share", wording.percent),
    "q_value": ("q-value", wording.q_value),
    "stability": ("Stability", wording.share),
    "n_samples": ("Samples", wording.count),
    "markers": ("Top markers", lambda markers: ", ".join(markers.split(", ")[:5])),
    "verdict": ("Artefact checks", str),
}
GENE_COLUMNS: Columns = {
    "gene": ("Gene", str),
    "symbol": ("Symbol", str),
    "n_cells": ("Cells", wording.count),
    "score": ("CIARA score", wording.q_value),
    "q_value": ("q-value", wording.q_value),
}


def replicate_notes(expression: Expression, asked: CompositionOptions | None, batch_column: str | None) -> list[str]:
    if asked is None and expression.samples(None) is None:
        return []
    options = asked or CompositionOptions()
    _, design, subjects, unused = cell_design(expression.cells, options)
    ignored = [heading for heading in unused if heading != batch_column] if len(design) > 1 else []
    return list(replicates.sentences(design, subjects, ignored, options.contrasts))


@dataclass(frozen=True)
class CellReport:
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
        known = {name: words(row[key]) for name, (key, words) in MEASURES.items() if pd.notna(row.get(key))}
        untested = row["untested"].split("; ") if "untested" in row else descriptions("ciara")
        return checks_of("ciara", row["flags"].split("; "), known, untested)

    def card_figures(self, name: str, nearest: str) -> list[Figure]:
        cells, (higher, lower) = self.members[name], self.card_genes[name]
        figures = [Figure(f"{name}_location", "Where it lies", "", cell_map.location(self.places, cells))]
        if higher:
            groups = {name: cells} | ({f"{nearest} (nearest)": self.clusters[nearest]} if nearest else {})
            groups["all other cells"] = np.delete(np.arange(len(self.places)), cells)
            caption = f"and, last, the genes that are higher in {nearest}." * bool(lower)
            drawing = self.marker_values.balloons(groups, higher + lower)
            figures.append(Figure(f"{name}_markers", "Its markers", caption, drawing))
        if 1 < self.samples.nunique() <= MOST_SAMPLES_DRAWN:
            drawing = sample_intervals(self.abundance[self.abundance["population"] == name], "n_cells")
            figures.append(Figure(f"{name}_samples", "Support by sample", "with 95% intervals.", drawing))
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
            "Samples": f"{self.samples.iloc[self.members[name]].nunique()} of {self.samples.nunique()}",
            "Nearest cluster": nearest or wording.MISSING,
        }
        confirm = f"Confirm it by staining for {', '.join(row['markers'].split(', ')[:3])}, or in a new sample. "
        next_step = f"{confirm * bool(row['markers'])}cells.tsv names its cells, and markers.tsv all its markers."
        return Card(name, row["markers"], facts, self.checks(row), self.card_figures(name, nearest), next_step)

    def marker_sections(self) -> list[Section]:
        shown = list(self.members)[:MOST_IN_OVERVIEW]
        genes = list(dict.fromkeys(gene for name in shown for gene in self.card_genes[name][0][:MARKERS_IN_OVERVIEW]))
        if not genes:
            return []
        groups = {name: self.members[name] for name in shown}
        groups |= {f"cluster {name}": self.clusters[name] for name in list(self.clusters)[:MOST_IN_OVERVIEW]}
        expressed = f"where a cell expresses a gene at a log-normalised value above {self.options.threshold:g}."
        cells = "with a column for each of up to 40 cells of a group. Each gene is scaled to its highest value."
        figures = [
            Figure("marker_balloons", "Markers by group", expressed, self.marker_values.balloons(groups, genes)),
            Figure("marker_heat_map", "Markers by cell", cells, self.marker_values.heat_map(groups, genes)),
        ]
        return [Section("Markers", "The best markers of the top-ranked populations, beside the clusters.", figures)]

    def gene_section(self) -> Section:
        genes = self.result.genes
        best = genes[genes["localized"]].head(GENES_LISTED)
        if "symbol" in self.result.expression.genes:
            best = best.assign(symbol=self.result.expression.symbols[best.index])
        text = f"{genes['localized'].sum():,} of the {len(genes):,} tested features are localized; genes.tsv has all."
        text += (
            " A score of 1 means that a feature is too common for the published score, or misses its cut-off."
            * bool(len(best))
        )
        return Section("Localized genes", text, tables=[Table.of("genes", best, GENE_COLUMNS)] * bool(len(best)))

    def quality_section(self) -> Section:
        removed, n_kept = self.result.tables["removed_cells"], len(self.whole.cells)
        reasons = ", ".join(f"{reason}: {number:,}" for reason, number in removed["reason"].value_counts().items())
        text = f"QC kept {n_kept:,} of {n_kept + len(removed):,} cells." + f" Removed: {reasons}." * bool(reasons)
        if n_spared := np.count_nonzero(self.whole.expression.cells.get("qc_flag", [])):
            text += f" {n_spared:,} that fail it were kept for their shared markers: see qc_flag in cells.tsv."
        figures = quality_figures(self.whole.expression.cells, removed)
        return Section("Quality control", text if self.options.qc else "QC was off, so every cell was kept.", figures)

    def input_section(self) -> Section:
        n_genes, choices = len(self.result.expression.genes), pd.DataFrame({"choice": self.result.choices})
        text = f"The analysis has {wording.counted(n_genes, 'feature')}. "
        text += "Check the choices that were made for you." if len(choices) else "The input was read as it is."
        tables = [Table.of("choices", choices, {"choice": ("Choice", lambda choice: choice.replace("`", ""))})]
        return Section("Input", text, tables=tables * bool(len(choices)))

    def map_section(self, shown: NDArray[np.intp]) -> Section:
        counts = self.result.cells["n_localized"].to_numpy()[shown]
        figures = [
            Figure("map_populations", "Rare populations", "", cell_map.population_map(self.places, self.members)),
            Figure("map_genes", "Shared localized genes", "", cell_map.shared_gene_map(self.places[shown], counts)),
        ]
        thinned = f" It shows {len(shown):,} of {len(self.places):,} cells, every rare one among them."
        text = "The input's own UMAP." if "umap" in self.result.expression.layout else "A UMAP."
        text += " Point at a cell to see the localized genes that it shares with its neighbours."
        return Section(
            "Map", text + thinned * (len(shown) < len(self.places)), folded=figures, folded_title="As figures"
        )

    def page(self, name: str, limits: Limits, plots: Sequence[Path], zooms: Mapping[str, Tables]) -> Page:
        populations, n_samples = self.result.populations, self.samples.nunique()
        cards = [self.card(row) for row in populations.to_dict("records")]
        ranking = populations.assign(verdict=[verdict(card.checks) for card in cards])
        among = wording.counted(len(self.places), "cell") + f" of {n_samples:,} samples" * (n_samples > 1)
        is_rare = self.result.cells["population"].notna().to_numpy()
        shown = cell_map.shown_cells(is_rare, self.map_cells, np.random.default_rng(self.seed))
        rule = f"Called at q ≤ {self.options.max_q_value:g}, strongest evidence first."
        if self.options.preset == "paper" and "matches" not in self.result.tables:
            rule = "The published procedure calls every small cluster. It has no q-values and no artefact checks."
        zoomed = f"This is the zoom {self.result.name}. Shares are of all {len(self.whole.cells):,} cells."
        tables, title = self.result.tables, headline(cards, among)
        searched = [wording.searched_words(row) for row in tables.get("search", pd.DataFrame()).to_dict("records")]
        if searched and tables["search"]["largest_by_condition"].item() < MIN_CELLS:
            title = f"{among} are too few for any population to be rare."
        if "matches" in tables:
            title, zooms = zoom_words(tables), {self.result.name: tables, **zooms}
        return Page(
            "CIARA",
            name,
            title,
            [zoomed] * bool(self.result.name)
            + searched
            + [rule] * bool(cards)
            + [f"Zoom {zoom}: {zoom_words(each)}" for zoom, each in zooms.items() if each is not tables]
            + replicate_notes(self.result.expression, self.composition, self.options.batch_column)
            + limits.notes(found_any=bool(cards)),
            Table.of("ranking", ranking.drop(columns="n_samples" * (n_samples == 1), errors="ignore"), RANKING),
            [self.map_section(shown), *(zoom_section(*zoom, self.result, self.places) for zoom in zooms.items())],
            GUIDE * (self.options.preset != "paper"),
            cards,
            [
                *self.marker_sections(),
                *search_sections(tables),
                *[Section("Further analyses", pictures=pictures(plots))] * bool(plots),
                *limits.sections(),
                self.gene_section(),
                self.input_section(),
                self.quality_section(),
            ],
            methods_paragraph(
                "ciara",
                options=self.options,
                seed=self.seed,
                result=self.result,
                limits=limits,
                has_questions=any("matches" in each for each in zooms.values()),
            ),
            parameter_table(self.options, self.seed),
            cell_map.map_data(self.result, self.places, shown, self.samples, self.options),
        )


def single_page(name: str, result: ResultData, zooms: Sequence[ResultData]) -> str:
    """The report of the Python API."""
    for zoom in zooms:
        if zoom.whole is not (result.whole or result) or not zoom.cells["cell"].isin(result.cells["cell"]).all():
            raise InputError("`zooms` holds a result that is no zoom into this one. Give it a report of its own.")
        if [each.name for each in (result, *zooms)].count(zoom.name) > 1:
            raise InputError(f'Two zooms of this report are named "{zoom.name}". Give each its own name.')
    report = CellReport(result, result.umap.places[:, :2], cast(CiaraOptions, result.options), result.seed)
    page = report.page(name, Limits("cell", None), [], {zoom.name: zoom.tables for zoom in zooms})
    return page.html(has_folder=False)
