"""Changes of state in words and pictures, for both methods."""

from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.charts.layout import beside, message, stacked, titled
from rarecells.charts.replicates import sample_dots
from rarecells.charts.svg import Axis, Drawing
from rarecells.comparing.questions import Question
from rarecells.comparing.ranking import Q_VALUE
from rarecells.comparing.states import FEWEST_MEMBERS, feature_of, headline_changes
from rarecells.io.results.tables import Tables
from rarecells.report.changes import KEYS, MOST_IN_WORDS, MOST_QUESTIONS, as_sentence, contrast_name, key_of, q_words
from rarecells.report.page import Columns, Figure, Point, Section, Table

MOST_LISTED = 40
PANELS_IN_A_ROW = 4
Names = Mapping[str, str]
"""What to call each population in a sentence."""
COLUMNS: Columns = {
    "population": ("Population", str),
    "feature": ("What changes", str),
    "question": ("Comparison", str),
    "change": ("Change", str),
    "q_value": ("q-value", wording.q_value),
}


def feature_name(row: Mapping[Any, Any]) -> str:
    return str(row.get("symbol") or row.get("gene") or row["marker"])


def population_name(row: Mapping[Any, Any], names: Names | None) -> str:
    name = (names or {}).get(row["population"], str(row["population"]))
    return f"{name} and its counterpart{'s' * (',' in row['joined_with'])}" if row.get("joined_with") else name


def counterpart_words(tested: pd.DataFrame, names: Names | None) -> str:
    """tested: rows of states_tested.tsv."""
    groups = dict.fromkeys(
        ", ".join((names or {}).get(each, str(each)) for each in (row["population"], *row["joined_with"].split(", ")))
        for row in tested.to_dict("records")
        if row.get("joined_with")
    )
    text = " Counterparts seem to be one cell type in different conditions, and are tested together"
    return f"{text}: {'; '.join(groups)}." * bool(groups)


def change_words(row: Mapping[Any, Any]) -> str:
    if "difference" in row:
        ends = [wording.rounded(round(row[f"median_{side}"], 2), 2) for side in ("reference", "condition")]
        # The medians are not adjusted, and would contradict a difference that is.
        is_alike = np.isclose(row["median_condition"] - row["median_reference"], row["difference"], rtol=0.2)
        span = f", from {' to '.join(ends)}" * bool(is_alike)
        return f"{'rises' if row['difference'] > 0 else 'falls'} by {wording.rounded(abs(row['difference']), 2)}{span}"
    change = row["log2_fold_change"]
    return f"{'rises' if change > 0 else 'falls'} {wording.rounded(2 ** abs(change), 2)}-fold"


def of_state_markers(changes: pd.DataFrame) -> pd.DataFrame:
    """Empty for genes, and where the panel gives no marker the use `state`."""
    return changes[changes["use"] == "state"] if "use" in changes else changes[:0]


def border_words(states: pd.DataFrame) -> str:
    """states: of one question."""
    if "use" not in states:
        return ""
    moved = states["marker"][(states["use"] == "type") & (states["q_value"] <= Q_VALUE)].value_counts(sort=True)
    named = ", ".join(moved.index[:MOST_IN_WORDS]) + "..." * (len(moved) > MOST_IN_WORDS)
    return (
        f" Markers that define the populations changed too ({named}), so cells may have moved from one "
        "population to another."
    ) * bool(len(moved))


def state_points(tables: Tables, names: Names | None = None, most: int = MOST_IN_WORDS) -> Iterator[Point]:
    """For each question: how much changed, and the largest changes. tables: as for `state_sections`."""
    if "states_tested" not in tables:
        return
    largest, feature = headline_changes(tables["states"]), feature_of(tables["states"])
    questions = [rows for _, rows in tables["states_tested"].groupby(KEYS, sort=False)]
    if len(questions) > MOST_QUESTIONS:
        questions.sort(key=lambda rows: -rows["n_changed"].sum())
    for tested in questions[:MOST_QUESTIONS]:
        first = tested.iloc[0].to_dict()
        name = contrast_name(first) if first["reference"] else f"The trend with {first['condition']}"
        rows = largest[(largest[KEYS] == list(key_of(first))).all(axis=1)]
        rows = of_state_markers(rows) if len(of_state_markers(rows)) else rows
        borders = border_words(tables["states"][(tables["states"][KEYS] == list(key_of(first))).all(axis=1)])
        n_tested, n_changed = (tested["n_tested"] > 0).sum(), (tested["n_changed"] > 0).sum()
        if not n_tested:
            reason = as_sentence(tested["note"].mode()[0] or "there is nothing to test")
            yield Point(
                f"{name}: {feature} levels were not tested.", reason + " The largest differences:" * (not rows.empty)
            )
        else:
            among = wording.counted(n_tested, "tested population")
            outcome = f"{feature} levels changed within {n_changed} of {among}"
            outcome = outcome if n_changed else f"no {feature} changed its level, in {among}"
            yield Point(
                f"{name}: {outcome}.",
                "Values are medians, on the transformed scale." * bool(n_changed and feature == "marker")
                + borders
                + counterpart_words(tested, names),
            )
        for row in rows[: max(most // len(questions), 1)].to_dict("records"):
            others = f" It does the same in {wording.counted(row['n_alike'], 'other population')}." * bool(
                row["n_alike"]
            )
            change = f"{change_words(row)} ({q_words(row['q_value'])})"
            yield Point(f"• {feature_name(row)}", f"in {population_name(row, names)} {change}.{others}")


def change_panel(row: Mapping[Any, Any], values: pd.DataFrame, names: Names) -> tuple[Drawing, str, str]:
    """With its title and its note."""
    feature, question = feature_of(values), Question.of_row(row, values)
    own = values[(values["population"] == row["population"]) & (values[feature] == row[feature])].set_index("sample")
    if question.is_trend:
        own = own.dropna(subset=question.column).sort_values(question.column)
        groups = own[question.column].map(wording.rounded)
        order = list(groups.unique())
    else:
        order, groups = [question.reference, question.condition], own[question.column].astype(str)
    own = own[groups.isin(order)]
    if feature == "marker":
        heights, y = own["median"], Axis.linear("Median", own["median"])
    else:
        heights = np.log10(own["cpm"] + 1)
        y = Axis.logarithmic("Per million + 1", heights)
    panel = sample_dots(heights, groups[own.index], order, own["subject"].replace("", None), y)
    test = "not tested" if np.isnan(row["q_value"]) else q_words(row["q_value"])
    title = f"{feature_name(row)} in {population_name(row, names)}"
    return panel, title, f"by {question.condition}, {test}" if question.is_trend else test


def change_panels(tables: Tables, names: Names) -> Iterator[tuple[Drawing, str, str]]:
    for row in headline_changes(tables["states"]).to_dict("records"):
        yield change_panel(row, tables["state_values"], names)


def draw_states(tables: Tables) -> Drawing:
    rows = batched((titled(*each) for each in change_panels(tables, {})), PANELS_IN_A_ROW, strict=False)
    return stacked(*[beside(*row) for row in rows] or [message("No change of state was found.")])


def state_sections(tables: Tables, names: Names | None = None) -> list[Section]:
    """tables: `states`, `states_tested` and `state_values`, if anything was compared."""
    if "states_tested" not in tables or tables["states_tested"].empty:
        return []
    states, tested, feature = tables["states"], tables["states_tested"], feature_of(tables["states"])
    changed = states[states["q_value"] <= Q_VALUE]
    rows = [
        {
            "population": population_name(row, names),
            "feature": feature_name(row),
            "question": str(Question.of_row(row, tables["state_values"])),
            "change": change_words(row),
            "q_value": row["q_value"],
        }
        for row in changed[:MOST_LISTED].to_dict("records")
    ]
    untested = tested[tested["n_tested"] == 0]
    text = (
        f"Which {feature}s change within a population, with the biological replicate as the unit. Each dot is a "
        f"sample, and a line joins those of one subject. At q ≤ {Q_VALUE} there are "
        f"{wording.counted(len(changed), 'change')}, and states.tsv lists every test."
    )
    if feature == "marker":
        text += (
            " Medians are as measured, on the transformed scale. A marker that moves alike in all populations may have "
            "responded in all cells, or have been stained differently. Only samples stained together can tell."
        )
    text += counterpart_words(tested, names)
    if len(untested):
        text += (
            f" {wording.counted(untested['population'].nunique(), 'population')} could not be tested. A replicate "
            f"counts only if it has {FEWEST_MEMBERS} or more cells of the population; states_tested.tsv says why."
        )
    panels = enumerate(change_panels(tables, names or {}), 1)
    figures = [Figure(f"state_{number}", title, note, panel) for number, (panel, title, note) in panels]
    return [
        Section(
            "Changes of state",
            text,
            figures,
            folded_title="The strongest changes, as a table",
            folded_tables=[Table.of("states", pd.DataFrame(rows), COLUMNS)] * bool(rows),
        )
    ]
