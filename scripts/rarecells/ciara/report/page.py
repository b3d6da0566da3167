"""CIARA's report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import wording
from rarecells.ciara.report import answers, cell_map
from rarecells.ciara.report.answers import cluster_name, first_markers
from rarecells.ciara.report.cards import CellCards
from rarecells.ciara.report.figures import quality_figures
from rarecells.ciara.report.zooms import named_apart, search_sections, zoom_points, zoom_section, zoom_words
from rarecells.ciara.results.data import ResultData
from rarecells.comparing.designs import cell_design
from rarecells.errors import InputError
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.kernels.cells.genes.evidence import MIN_CELLS
from rarecells.options.ciara import CiaraOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.report import replicates
from rarecells.report.changes import TITLE, change_points, change_table
from rarecells.report.checks import headline, verdict
from rarecells.report.detection import Limits
from rarecells.report.methods import methods_paragraph, parameter_table
from rarecells.report.page import RANKING, Card, Columns, Figure, Page, Point, Section, Table, pictures
from rarecells.report.states import state_points, state_sections

MARKERS_IN_OVERVIEW = 4
MOST_IN_OVERVIEW = 40
GENES_LISTED = 50
GUIDE = (
    "A small q-value says that the cells differ from those nearest to them, not why: the checks look for the usual "
    "technical causes. Stability is the chance that it is found again when a tenth of the cells is left out."
)
GENE_COLUMNS: Columns = {
    "gene": ("Gene", str),
    "symbol": ("Symbol", str),
    "n_cells": ("Cells", wording.count),
    "score": ("CIARA score", wording.q_value),
    "q_value": ("q-value", wording.q_value),
}


def marker_names(tables: Tables) -> list[str]:
    listings = (each["markers"].dropna() for each in tables.values() if "markers" in each)
    return [gene for column in listings for listing in column for gene in listing.split(", ") if gene]


def replicate_notes(expression: Expression, asked: CompositionOptions | None, batch_column: str | None) -> list[str]:
    if asked is None and expression.samples(None) is None:
        return []
    options = asked or CompositionOptions()
    _, design, subjects, unused = cell_design(expression.cells, options)
    ignored = [heading for heading in unused if heading != batch_column] if len(design) > 1 else []
    return list(replicates.sentences(design, subjects, ignored, options.contrasts))


class CellReport(CellCards):
    """The page around the cards."""

    def marker_sections(self) -> list[Section]:
        shown = list(self.members)[:MOST_IN_OVERVIEW]
        genes = list(dict.fromkeys(gene for name in shown for gene in self.card_genes[name][0][:MARKERS_IN_OVERVIEW]))
        if not genes:
            return []
        groups = {name: self.members[name] for name in shown}
        groups |= {cluster_name(name): self.clusters[name] for name in list(self.clusters)[:MOST_IN_OVERVIEW]}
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

    def quality_limits(self) -> str:
        cells = self.whole.expression.cells
        passed = cells[cells["qc_flag"].fillna("") == ""] if "qc_flag" in cells else cells
        most = passed["qc_mitochondrial_share"].max()
        return (
            "Each sample's own cells set its limits for QC, where `min_genes` and `max_mitochondrial_share` do not. "
            f"Those that passed have at least {passed['qc_n_genes'].min():,} features"
            + f" and at most {wording.percent(most)} mitochondrial counts" * bool(pd.notna(most))
            + "."
        )

    def input_section(self) -> Section:
        expression, made = self.result.expression, self.result.choices
        if not self.options.embedding and (batches := expression.batch_columns(self.options.batch_column)):
            made.append(f"Differences by {', '.join(batches)} were taken out of the embedding (`batch_column`).")
        if self.options.qc and None in (self.options.min_genes, self.options.max_mitochondrial_share):
            made.append(self.quality_limits())
        made += replicate_notes(expression, self.composition, self.options.batch_column)
        text = f"The analysis has {wording.counted(len(expression.genes), 'feature')}. "
        text += "Check the choices that were made for you." if made else "The input was read as it is."
        tables = [Table.of("choices", pd.DataFrame({"choice": made}), {"choice": ("What was done", str)})]
        return Section("Choices", text, tables=tables * bool(made))

    def map_section(self, shown: NDArray[np.intp]) -> Section:
        counts = self.result.cells["n_localized"].to_numpy()[shown]
        figures = [
            Figure("map_populations", "Rare populations", "", cell_map.population_map(self.places, self.members)),
            Figure("map_genes", "Shared localized genes", "", cell_map.shared_gene_map(self.places[shown], counts)),
        ]
        thinned = f" It shows {len(shown):,} of {len(self.places):,} cells, every rare one among them."
        text = "The input's own UMAP." if "umap" in self.result.expression.layout else "A UMAP."
        text += (
            " Point at a cell, or tap it, to see the localized genes that it shares with its neighbours. With the "
            "keyboard, the arrows move between cells, and Enter goes to the next rare population."
        )
        return Section(
            "Map", text + thinned * (len(shown) < len(self.places)), folded=figures, folded_title="As figures"
        )

    def descriptions(self, suggested: pd.DataFrame | None) -> dict[str, str]:
        """A few words on each rare population, and on each cluster under its name on the page."""
        what = {row.population: first_markers(row.markers) for row in self.result.populations.itertuples()}
        for row in () if suggested is None else suggested[suggested["suggested"]].to_dict("records"):
            if row["population"] in what:
                what[row["population"]] += f", resembles {row['name']}"
        clusters = self.result.tables.get("clusters", pd.DataFrame()).to_dict("records")
        return what | {cluster_name(row["cluster"]): first_markers(row.get("markers"), 3) for row in clusters}

    def ranking(self, cards: Sequence[Card], what: Mapping[str, str], contrasts: pd.DataFrame | None) -> Table:
        changes = answers.changes_by_population(contrasts)
        rows = [
            {
                "population": card.name,
                "what": what[card.name],
                "size": f"{wording.counted(row['n_cells'], 'cell')}, {wording.percent(row['fraction'])}",
                "why": answers.reason_words(row, changes.get(card.name, [])),
                "verdict": verdict(card.checks),
            }
            for card, row in zip(cards, self.result.populations.to_dict("records"), strict=True)
        ]
        return Table.of("ranking", pd.DataFrame(rows), RANKING)

    def search_words(self) -> str:
        tables, options = self.result.tables, self.options
        if options.preset == "paper" and "matches" not in tables:
            return (
                f"The published procedure calls every cluster of at most {wording.percent(options.max_fraction)} of "
                "the cells. It has no q-values and no artefact checks."
            )
        searched = [wording.searched_words(row) for row in tables.get("search", pd.DataFrame()).to_dict("records")]
        return " ".join([*searched, f"A group is listed if it has genes of its own, at q ≤ {options.max_q_value:g}."])

    def page(
        self,
        name: str,
        limits: Limits,
        plots: Sequence[Path],
        zooms: Mapping[str, Tables],
        warnings: Sequence[str],
        further: Tables,
    ) -> Page:
        """further: `contrasts`, `suggested_names` and the tables of states, where the workflow has them."""
        tables, n_samples = self.result.tables, self.samples.nunique()
        cards = [self.card(row) for row in self.result.populations.to_dict("records")]
        among = wording.counted(len(self.places), "cell") + f" of {n_samples:,} samples" * (n_samples > 1)
        is_rare = self.result.cells["population"].notna().to_numpy()
        shown = cell_map.shown_cells(is_rare, self.map_cells, np.random.default_rng(self.seed))
        title, what = headline(cards, among), self.descriptions(further.get("suggested_names"))
        if "search" in tables and tables["search"]["largest_by_condition"].item() < MIN_CELLS:
            title = f"{among} are too few for any population to be rare."
        zooms = {zoom: named_apart(zoom, each) for zoom, each in zooms.items()}
        if "matches" in tables:
            title, zooms = zoom_words(tables), {self.result.name: tables, **zooms}
        zoomed = Point(f"This is the zoom {self.result.name}.", f"Shares are of all {len(self.whole.cells):,} cells.")
        changes, points = [], []
        if (contrasts := further.get("contrasts")) is not None and len(contrasts):
            labels = contrasts["population"].astype(str)
            contrasts = contrasts.assign(population=labels.where(contrasts["rare"], labels.map(cluster_name)))
            points = [*change_points(contrasts, what, {})]
            changes = [Section(TITLE, tables=[change_table("contrasts", contrasts, what)])]
        names = {each: cluster_name(each) for each in self.clusters}
        described = {
            each: f"{name} ({what[name]})" if what.get(name) else name
            for each, name in (names | {card.name: card.name for card in cards}).items()
        }
        plots = [each for each in plots if each.stem != "states"]
        is_empty = not cards and "matches" not in tables
        return Page(
            "CIARA",
            name,
            title,
            {
                "What is here": [zoomed]
                if self.result.name
                else [*answers.content_points(tables, len(tables["removed_cells"]))],
                "You asked for": [
                    point for zoom, each in zooms.items() if each is not tables for point in zoom_points(zoom, each)
                ],
                "What changed": [*state_points(further, described), *points],
                "Rare populations": [Point("None." * is_empty, self.search_words())] * ("matches" not in tables),
                "Could be missed": [
                    *(answers.missed_points(tables) if is_empty else ()),
                    *limits.points(found_any=bool(cards)),
                ],
            },
            self.ranking(cards, what, contrasts),
            list(dict.fromkeys(warnings)),
            [self.map_section(shown)],
            GUIDE * (self.options.preset != "paper"),
            cards,
            [
                *state_sections(further, names),
                *changes,
                *(zoom_section(*zoom, self.result, self.places) for zoom in zooms.items()),
                *[Section("Further analyses", pictures=pictures(plots))] * bool(plots),
                *limits.sections(),
                self.quality_section(),
                self.input_section(),
            ],
            [*search_sections(tables), *self.marker_sections(), self.gene_section()],
            methods_paragraph(
                "ciara",
                options=self.options,
                seed=self.seed,
                result=self.result,
                limits=limits,
                is_compared=bool(self.composition and self.composition.has_questions),
                has_questions=any("matches" in each for each in zooms.values()),
            ),
            parameter_table(self.options, self.seed),
            [gene for each in (tables, *zooms.values()) for gene in marker_names(each)],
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
    warnings = [each for level in (result.whole or result, result, *zooms) for each in level.warnings]
    page = report.page(name, Limits("cell", None), [], {zoom.name: zoom.tables for zoom in zooms}, warnings, {})
    return page.html(has_folder=False)
