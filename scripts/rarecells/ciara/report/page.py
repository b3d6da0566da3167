"""CIARA's report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import composition, wording
from rarecells.charts.kinds import shares_by_group
from rarecells.ciara.report import answers, cell_map
from rarecells.ciara.report.answers import cluster_name, first_markers
from rarecells.ciara.report.figures import MarkerValues, quality_figures
from rarecells.ciara.report.zooms import named_apart, search_sections, zoom_points, zoom_section, zoom_words
from rarecells.ciara.results.data import ResultData
from rarecells.comparing.designs import cell_design, sample_facts
from rarecells.errors import InputError
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.kernels.cells.genes.evidence import MIN_CELLS
from rarecells.options.ciara import CiaraOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.options.report import CellReportOptions
from rarecells.report import replicates
from rarecells.report.changes import TITLE, change_points, change_table
from rarecells.report.checks import checks_of, descriptions, headline, verdict
from rarecells.report.detection import Limits
from rarecells.report.methods import methods_paragraph, parameter_table
from rarecells.report.page import RANKING, Card, Check, Columns, Figure, Page, Point, Section, Table, pictures
from rarecells.report.states import state_points, state_sections

MARKERS_ON_CARD = 10
MARKERS_IN_OVERVIEW = 4
MOST_IN_OVERVIEW = 40
GENES_LISTED = 50
MOST_SAMPLES_NAMED = 24
GUIDE = (
    "A small q-value says that the cells differ from those nearest to them, not why: the checks look for the usual "
    "technical causes. Stability is the chance that it is found again when a tenth of the cells is left out."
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
