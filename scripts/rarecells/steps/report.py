"""The steps that write the reports. Each imports its own method late."""

from dataclasses import replace
from pathlib import Path

from pydantic import Json

from rarecells.interface.warned import keeping_warnings, logged_warnings
from rarecells.io.results.tables import load_tables, read_table
from rarecells.options.ciara import CiaraAnalysis
from rarecells.options.flare import FlareAnalysis
from rarecells.steps.arguments import Folder


def report_cells(
    name: str,
    expression: Folder,
    embedding: Path,
    neighbours: Path,
    tables: Folder,
    removed: Path,
    umap: Path,
    plots: Json[list[Path]],
    options: CiaraAnalysis,
    seed: int,
    page: Path,
) -> None:
    from rarecells.ciara.report.page import CellReport
    from rarecells.ciara.results.stored import load_result
    from rarecells.ciara.results.umap import Umap
    from rarecells.io.sheets.gene_lists import remarks_on_marker_lists
    from rarecells.report.detection import Limits

    result = load_result(expression, embedding, neighbours, tables, options)
    if options.marker_lists:
        choices = (*result.choices, *remarks_on_marker_lists(options.marker_lists))
        result = replace(result, expression=replace(result.expression, choices=choices))
    result = replace(result, tables=result.tables | {"removed_cells": read_table(removed)})
    limits = Limits("cell", read_table(page.with_name("detection.tsv")) if options.detection_limit else None)
    report = CellReport(result, Umap.load(umap).places[:, :2], options, seed, options.map_cells, options.composition)
    zooms = {zoom: load_tables(page.parent / "zoom" / zoom / "work" / "tables") for zoom in options.zoom}
    files = {"suggested_names.tsv": options.marker_lists, "composition/contrasts.tsv": options.composition}
    if options.composition and options.composition.has_questions:
        files |= {f"{each}.tsv": options.composition for each in ("states", "states_tested", "state_values")}
    further = {Path(file).stem: read_table(page.parent / file) for file, is_asked in files.items() if is_asked}
    report.page(name, limits, plots, zooms, logged_warnings(page.parent), further).write(page)


def report_events(name: str, sheet: Path, sorting: Folder, options: FlareAnalysis, seed: int, page: Path) -> None:
    from rarecells.flare.design import check_design
    from rarecells.flare.report.page import event_page
    from rarecells.flare.results.gated import GatedEvents
    from rarecells.flare.results.stored import load_configured
    from rarecells.report.detection import Limits

    levels = load_configured(sheet, page.parent, options, seed)
    strategies, gates = read_table(sorting / "strategies.tsv"), read_table(sorting / "gates.tsv")
    limits = Limits("event", read_table(page.with_name("detection.tsv")) if options.detection_limit else None)
    # The design was checked before any job began, so no job's log has those warnings.
    with keeping_warnings([], is_silent=True) as warnings:
        rising = [zoom.increased_in for zoom in options.zoom.values() if zoom.increased_in]
        check_design(levels[0].rows, options, rising, needs_training=False, source="the design")
    warnings += logged_warnings(page.parent)
    event_page(name, levels, GatedEvents(levels[0]), strategies, gates, limits, options, warnings).write(page)
