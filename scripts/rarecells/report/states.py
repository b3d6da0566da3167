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
from rarecells.report.page import Columns, Figure, Section, Table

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
    name = (names or {}).get(row["population"], row["population"])
    return f"{name} with {row['joined_with']}" if row.get("joined_with") else str(name)


def change_words(row: Mapping[Any, Any]) -> str:
    if "difference" in row:
        ends = [wording.rounded(round(row[f"median_{side}"], 2), 2) for side in ("reference", "condition")]
        # The medians are not adjusted, and would contradict a difference that is.
        is_alike = np.isclose(row["median_condition"] - row["median_reference"], row["difference"], rtol=0.2)
        span = f", from {' to '.join(ends)}" * bool(is_alike)
        return f"{'rises' if row['difference'] > 0 else 'falls'} by {wording.rounded(abs(row['difference']), 2)}{span}"
    change = row["log2_fold_change"]
    return f"{'rises' if change > 0 else 'falls'} {wording.rounded(2 ** abs(change), 2)}-fold"


def state_sentences(tables: Tables, names: Names | None = None, most: int = 3) -> Iterator[str]:
    """A few sentences for each question: how much changed, and the largest changes."""
    states, feature = tables["states"], feature_of(tables["states"])
    largest = headline_changes(states)
    for keys, tested in tables["states_tested"].groupby(["condition", "reference", "variable"], sort=False):
        question = Question.of_row(tested.iloc[0], tables["state_values"])
        rows = largest[(largest[["condition", "reference", "variable"]] == list(keys)).all(axis=1)]
        n_tested, n_changed = (tested["n_tested"] > 0).sum(), (tested["n_changed"] > 0).sum()
        if not n_tested:
            reason = tested["note"].mode()[0] or "there is nothing to test"
            yield f"For changes of state in {question}, {reason}." + " The largest, untested:" * (not rows.empty)
        elif not n_changed:
            yield f"In {question}, no {feature} changes within any of the {n_tested} populations that could be tested."
        else:
            yield f"In {question}, {feature}s change within {n_changed} of the {n_tested} populations that were tested."
        for row in rows[:most].to_dict("records"):
            others = f" It changes alike in {wording.counted(row['n_alike'], 'other population')}." * bool(
                row["n_alike"]
            )
            yield f"{feature_name(row)} in {population_name(row, names)} {change_words(row)}.{others}"


def change_panel(row: Mapping[Any, Any], values: pd.DataFrame, names: Names) -> Drawing:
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
    test = "not tested" if np.isnan(row["q_value"]) else f"q-value {wording.q_value(row['q_value'])}"
    title = f"{feature_name(row)} in {population_name(row, names)}"
    return titled(panel, title, f"by {question.condition}, {test}" if question.is_trend else test)


def change_panels(tables: Tables, names: Names) -> Iterator[tuple[Mapping[Any, Any], Drawing]]:
    for row in headline_changes(tables["states"]).to_dict("records"):
        yield row, change_panel(row, tables["state_values"], names)


def draw_states(tables: Tables) -> Drawing:
    rows = batched((panel for _, panel in change_panels(tables, {})), PANELS_IN_A_ROW, strict=False)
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
    elif (tested["joined_with"] != "").any():
        text += " Two groups that are one cell type, each in another condition, are tested together."
    if len(untested):
        text += (
            f" {wording.counted(untested['population'].nunique(), 'population')} could not be tested. A replicate "
            f"counts only if it has {FEWEST_MEMBERS} or more cells of the population; states_tested.tsv says why."
        )
    panels = enumerate(change_panels(tables, names or {}), 1)
    figures = [Figure(f"state_{number}_{feature_name(row)}", "", "", panel) for number, (row, panel) in panels]
    return [Section("Changes of state", text, figures, [Table.of("states", pd.DataFrame(rows), COLUMNS)] * bool(rows))]
