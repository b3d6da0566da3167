"""FLARE's report."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.charts.colours import category
from rarecells.comparing.designs import sheet_design
from rarecells.comparing.questions import heading as heading_of
from rarecells.errors import InputError
from rarecells.flare.populations.tables import RISE_Q_VALUE
from rarecells.flare.report import sections
from rarecells.flare.report.cards import Finding, LevelCards
from rarecells.flare.report.cleanup import cleanup_notes, cleanup_section
from rarecells.flare.report.detections import detection_headline, detection_notes, detection_sections
from rarecells.flare.report.plots import EventPlots
from rarecells.flare.report.tree import tree_section
from rarecells.flare.report.zooms import answer_notes, zoom_sections
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.gated import GatedEvents
from rarecells.flare.results.sorting import plan_sorting
from rarecells.flare.workspace import gate_cautions
from rarecells.io.sheets.subjects import Subjects
from rarecells.options.flare import TableOptions
from rarecells.options.report import EventReportOptions, SortingOptions
from rarecells.options.sheets import CONTROL_ROLES, CytometryRow
from rarecells.report import replicates
from rarecells.report.checks import verdict
from rarecells.report.detection import Limits
from rarecells.report.methods import methods_paragraph, parameter_table
from rarecells.report.page import Columns, Figure, Page, Section, Table
from rarecells.report.states import state_sections

IN_ONE_PLOT = 6
PLOTS_IN_A_ROW = 3
GUIDE = (
    "Stability estimates the chance that a fit with another seed finds the same events. The marker plot shows "
    "medians and the 5th to 95th percentiles. Each sorting gate is drawn over what the gates before it leave."
)
RANKING: Columns = {
    "population": ("Population", str),
    "n_events": ("Events", wording.count),
    "fraction": ("Share", wording.percent),
    "evidence": ("Evidence", lambda evidence: evidence.replace(",", ", ")),
    "stability": ("Stability", wording.share),
    "log2_fold_change": ("log2 fold change", wording.signed),
    "q_of_change": ("q-value of change", wording.q_value),
    "signature": ("Signature", str),
    "suggested_name": ("Resembles", str),
    "purity": ("Sort purity", wording.percent),
    "yield": ("Sort yield", wording.percent),
    "verdict": ("Artefact checks", str),
}


def replicate_notes(rows: Sequence[CytometryRow], options: TableOptions, samples: pd.DataFrame) -> list[str]:
    """samples: the analysis's table of that name."""
    subjects = Subjects.of_sheet(rows, options.subject_column)
    is_compared = (samples["n_gated"] > 0) & ~samples["role"].isin(CONTROL_ROLES)
    design = sheet_design(rows, options)[is_compared.to_numpy()]
    own = dict.fromkeys(heading for row in rows for heading in row.own_columns)
    own |= {"subject": None} if any(row.subject for row in rows) else {}
    ignored = [heading for heading in own if heading != subjects.column and heading not in map(heading_of, design)]
    return list(replicates.sentences(design, subjects, ignored, options.contrasts))


def notes(levels: Sequence[ResultData], findings: Sequence[Finding]) -> Iterator[str]:
    yield from cleanup_notes(levels[0])
    if "workspace" in levels[0].tables:
        yield from gate_cautions(levels[0].tables["workspace"])
    yield from answer_notes(levels)
    for (condition, reference), rows in levels[0].tables["contrasts"].groupby(["condition", "reference"]):
        changed = rows["log2_fold_change"][rows["q_value"] <= RISE_Q_VALUE]
        outcome = f"of all {len(rows)} populations, {(changed > 0).sum()} rose and {(changed < 0).sum()} fell"
        said = [f"{outcome} at q ≤ {RISE_Q_VALUE}" * bool(rows["q_value"].notna().any()), rows["note"].iloc[0]]
        yield f"In {condition} against {reference}, {'; '.join(filter(None, said))}."
    if controls := [f"{row.sample} ({row.role})" for row in levels[0].rows if row.is_control]:
        yield f"These control tubes are labelled, but are in no fit, total or contrast: {', '.join(controls)}."
    yield from replicate_notes(levels[0].rows, levels[0].options, levels[0].tables["samples"])
    whole = levels[0].populations
    if len(aside := whole[whole["rare"] & ~whole["finding"] & (whole["evidence"] != "")]):
        named = "; ".join(f"{row.population} ({row.flags})" for row in aside.itertuples())
        yield f"These would be findings, but look like artefacts: {named}."
    if n_asked := sum(not each.row["finding"] for each in findings):
        yield f"The list also has {wording.counted(n_asked, 'population')} that you named or asked a zoom for."
    yield (
        f"A finding holds at most {wording.percent(levels[0].options.rare_fraction)} of the events, is no artefact, "
        "and stands apart from its neighbours, changes between conditions or is new. The tree below has all "
        f"{wording.counted(len(whole), 'population')}."
    )


def headline(findings: Sequence[Finding], among: str) -> str:
    """A zoom's findings are counted apart, since they share events with the others."""
    n_whole, n_zoomed = (
        sum(each.row["finding"] and bool(each.row["zoom"]) == inside for each in findings) for inside in (False, True)
    )
    found = f"{wording.counted(n_whole, 'finding') if n_whole else 'No finding'} among {among}"
    return f"{found}, {'and' if n_whole else 'but'} {n_zoomed} on zooming in." if n_zoomed else f"{found}."


def overview(plots: EventPlots, findings: Sequence[Finding]) -> Section:
    """A few populations in each plot, in their ranked order, on markers that they are gated on."""
    n_markers = len(plots.axes)
    groups = [findings[start : start + IN_ONE_PLOT] for start in range(0, len(findings) or 1, IN_ONE_PLOT)]
    figures: list[Figure] = []
    for group in groups:
        pairs = [tuple(box) for finding in group for box in finding.boxes[:1]]
        pairs += [(first, min(first + 1, n_markers - 1)) for first in range(0, n_markers, 2)]
        legend = {finding.card.name: category(number) for number, finding in enumerate(group)}
        layers = sorted(
            ((each.members, legend[each.card.name]) for each in group[::-1]), key=lambda layer: -len(layer[0])
        )
        for pair in list(dict.fromkeys(pairs))[: max(PLOTS_IN_A_ROW // len(groups), 1)]:
            figures.append(Figure(f"events_{len(figures) + 1}", "", "", plots.on_markers(pair, layers, legend=legend)))
    return Section(
        "Events", "The density of all events in grey, with the events of each finding drawn on top.", figures
    )


def event_page(
    name: str,
    levels: Sequence[ResultData],
    gated: GatedEvents,
    strategies: pd.DataFrame,
    gates: pd.DataFrame,
    limits: Limits,
    exports: EventReportOptions | None,
) -> Page:
    """levels: the whole analysis, then its zooms. exports: None for a page that has none beside it."""
    plots, n_samples = EventPlots(gated, levels), len(gated.samples)
    options, seed, max_gates = levels[0].options, levels[0].seed, (exports or SortingOptions()).max_gates
    findings = [each for level in levels for each in LevelCards(level, plots, strategies, gates, exports).findings()]
    findings.sort(key=lambda finding: finding.rank)
    cards = [finding.card for finding in findings]
    ranking = pd.DataFrame([finding.row | {"verdict": verdict(finding.card.checks)} for finding in findings])
    among = wording.counted(gated.values.shape[1], "event") + f" of {n_samples:,} samples" * (n_samples > 1)
    n_compensated = sum(np.count_nonzero(each.compensation.weights) > len(each.channels) for each in gated.samples)
    detections = levels[0].tables["detections"]
    return Page(
        "FLARE",
        name,
        detection_headline(detections) + headline(findings, among),
        [*detection_notes(detections), *notes(levels, findings), *limits.notes(found_any=bool(cards))],
        Table.of("ranking", ranking.replace("", None), RANKING),
        [
            *detection_sections(detections),
            overview(plots, findings),
            *sections.change_sections(levels),
            *state_sections(levels[0].tables),
        ],
        GUIDE,
        cards,
        [
            tree_section(levels[0]),
            sections.population_section(levels),
            *zoom_sections(levels),
            *limits.sections(),
            sections.convergence_section(levels),
            sections.channel_section(gated.samples),
            cleanup_section(levels[0]),
            sections.exclusion_section(levels[0]),
        ],
        methods_paragraph(
            "flare",
            options=options,
            seed=seed,
            levels=levels,
            max_gates=max_gates,
            n_compensated=n_compensated,
            limits=limits,
        ),
        parameter_table(options, seed),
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
    return event_page(name, levels, gated, *sorting, Limits("event", None), None).html(has_folder=False)
