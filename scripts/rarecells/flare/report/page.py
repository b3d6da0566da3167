"""FLARE's report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.errors import InputError
from rarecells.flare.report import answers, sections
from rarecells.flare.report.cards import LevelCards, ranking_table
from rarecells.flare.report.choices import choice_section
from rarecells.flare.report.cleanup import cleanup_section
from rarecells.flare.report.detections import detection_headline, detection_points, detection_sections, detections_of
from rarecells.flare.report.plots import EventPlots
from rarecells.flare.report.tree import cell_types, tree_section, typed_names
from rarecells.flare.report.zooms import zoom_headline, zoom_points, zoom_section
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.gated import GatedEvents
from rarecells.flare.results.sorting import plan_sorting
from rarecells.io.cytometry.cleanup.tables import cleanup_cautions
from rarecells.options.report import EventReportOptions, SortingOptions
from rarecells.report.detection import Limits
from rarecells.report.methods import methods_paragraph, parameter_table
from rarecells.report.page import Page
from rarecells.report.states import state_sections

GUIDE = (
    "Orange is the card's population, and grey all other events. A panel pools its samples, and its percentage is of "
    "their analysed events. Stability is the chance that a fit with another seed finds the same events. A q-value "
    "under 0.05 is hard to explain by chance. Purity and yield were measured on events that the gates were not "
    "drawn on."
)


def event_page(
    name: str,
    levels: Sequence[ResultData],
    gated: GatedEvents,
    strategies: pd.DataFrame,
    gates: pd.DataFrame,
    limits: Limits,
    exports: EventReportOptions | None,
    warnings: Sequence[str],
) -> Page:
    """levels: the whole analysis, then its zooms. exports: None for a page that has none beside it."""
    whole, plots, (n_samples, total) = levels[0], EventPlots(gated, levels), (len(gated.samples), len(gated.values.T))
    cards, *zoomed = (LevelCards(level, plots, strategies, gates, exports) for level in levels)
    findings = sorted((each for own in (cards, *zoomed) for each in own.findings()), key=lambda each: each.rank)
    by_zoom = {level.name: [each.card for each in findings if each.row["zoom"] == level.name] for level in levels}
    among = wording.counted(total, "event") + f" of {n_samples:,} samples" * (n_samples > 1)
    detections = detections_of(whole)
    limit = limits.points(found_any=bool(whole.populations["finding"].any()))
    return Page(
        "FLARE",
        name,
        detection_headline(detections)
        + zoom_headline(levels)
        + answers.headline(findings, among)
        + answers.change_headline(whole),
        {
            "Test samples": [*detection_points(detections, cell_types(whole))],
            "What is here": [*answers.content_points(whole, [each.name for each in gated.samples])],
            "You asked for": [point for each in zoomed for point in zoom_points(each)],
            "What changed": [*answers.contrast_points(whole, cards.checker)],
            "Findings": [*answers.finding_points(whole, cards.checker, findings)],
            "Could be missed": [*answers.missed_points(whole, total), *limit],
        },
        ranking_table(findings),
        [*dict.fromkeys([*cleanup_cautions(whole.tables["cleanup"], whole.samples), *warnings])],
        [replace(tree_section(whole, total), figures=sections.branch_figures(plots))],
        GUIDE,
        by_zoom[""],
        [
            *detection_sections(detections),
            *state_sections(whole.tables, typed_names(whole)),
            *sections.change_sections(cards, [card.name for card in by_zoom[""]]),
            *(zoom_section(each, levels, by_zoom[each.level.name]) for each in zoomed),
            *limits.sections(),
            cleanup_section(whole),
            choice_section(whole),
        ],
        [sections.population_section(levels), sections.exclusion_section(whole), sections.convergence_section(levels)],
        methods_paragraph(
            "flare",
            options=whole.options,
            seed=whole.seed,
            levels=levels,
            max_gates=(exports or SortingOptions()).max_gates,
            n_compensated=sum(
                np.count_nonzero(each.compensation.weights) > len(each.channels) for each in gated.samples
            ),
            limits=limits,
        ),
        parameter_table(whole.options, whole.seed),
        [*gated.markers, *whole.samples[0].channels],
    )


def levels_of(result: ResultData, zooms: Sequence[ResultData]) -> list[ResultData]:
    """Each once, after those that it was made from. One that is passed wins, as it may have been named since."""
    passed = {id(each.assignment): each for each in (*zooms, result)}
    above = (level for each in (result, *zooms) for level in (*each.above, each))
    levels = list(({id(level.assignment): level for level in above} | passed).values())
    names = [level.name for level in levels]
    if names.count("") > 1:
        raise InputError("`zooms` holds a result of another analysis. Give that one a report of its own.")
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f'Two zooms of this report are named "{name}". Give each a name of its own.')
    return levels


def single_page(name: str, result: ResultData, zooms: Sequence[ResultData]) -> str:
    """The report of the Python API."""
    levels, gated = levels_of(result, zooms), GatedEvents(result)
    sorting = plan_sorting(gated, levels, SortingOptions().max_gates, result.seed)
    warnings = [each for level in levels for each in level.warnings]
    return event_page(name, levels, gated, *sorting, Limits("event", None), None, warnings).html(has_folder=False)
