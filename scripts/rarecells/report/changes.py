"""Say what changed between conditions, in folds and never in logarithms."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rarecells import wording
from rarecells.report.page import Columns, Point, Table

Q_VALUE = 0.05
MOST_IN_WORDS = 3
COLUMNS: Columns = {
    "population": ("Population", str),
    "what": ("What it is", str),
    "contrast": ("Comparison", str),
    "log2_fold_change": ("Change", lambda change: fold_words(change)),
    "fraction_condition": ("Share in first", wording.percent),
    "fraction_reference": ("Share in second", wording.percent),
    "q_value": ("q-value", wording.q_value),
}


def fold_words(log2_fold_change: float) -> str:
    fold = 2 ** abs(log2_fold_change)
    size = f"{fold:,.0f}" if fold >= 9.95 else f"{fold:.1f}"
    return f"{size}-fold {'higher' if log2_fold_change > 0 else 'lower'}"


def q_words(q_value: float) -> str:
    text = wording.q_value(q_value)
    return "no test is possible" if math.isnan(q_value) else f"q {text}" if text[0] == "<" else f"q = {text}"


def contrast_name(condition: str, reference: str) -> str:
    return f"{condition} against {reference}"


def contrast_names(contrasts: pd.DataFrame) -> list[str]:
    return list(map(contrast_name, contrasts["condition"], contrasts["reference"], strict=True))


def change_words(row: Mapping[Any, Any]) -> str:
    """row: of contrasts.tsv."""
    if pd.isna(row["log2_fold_change"]):
        return f"no test is possible for {contrast_name(row['condition'], row['reference'])}"
    shares = f"{wording.percent(row['fraction_condition'])} against {wording.percent(row['fraction_reference'])}"
    facts = f"(mean {shares}; {q_words(row['q_value'])})"
    if row["q_value"] > Q_VALUE:
        return f"no clear difference between {row['condition']} and {row['reference']} {facts}"
    if (is_missing := not row["fraction_condition"]) != (not row["fraction_reference"]):
        has, lacks = (row["reference"], row["condition"]) if is_missing else (row["condition"], row["reference"])
        return f"found in {has} but not in {lacks} {facts}"
    return f"{fold_words(row['log2_fold_change'])} in {row['condition']} than in {row['reference']} {facts}"


def changed(contrasts: pd.DataFrame) -> pd.DataFrame:
    """The strongest evidence first."""
    return contrasts[contrasts["q_value"] <= Q_VALUE].sort_values("q_value", kind="stable")


def change_points(
    contrasts: pd.DataFrame, what: Mapping[str, str], cautions: Mapping[tuple[str, str], str]
) -> Iterator[Point]:
    """what: a few words on each population. cautions: by contrast."""
    for _, rows in contrasts.groupby(["condition", "reference"], sort=False):
        first, found = rows.iloc[0], changed(rows)
        pair = first["condition"], first["reference"]
        remarks = [first["note"][:1].upper() + first["note"][1:], cautions.get(pair, "")]
        if rows["q_value"].isna().all():
            outcome = "not tested"
        else:
            outcome = f"{len(found) or 'none'} of {wording.counted(len(rows), 'population')} changed in frequency"
            remarks.insert(0, f"The test had {first['n_condition']} against {first['n_reference']} replicates")
            remarks += ["A real change can hide in the spread between them"] * (found.empty)
        yield Point(f"{contrast_name(*pair)}: {outcome}.", " ".join(f"{each}." for each in remarks if each))
        for row in found[:MOST_IN_WORDS].to_dict("records"):
            name = row["population"]
            yield Point("", f"• {name}{f' ({what[name]})' if what.get(name) else ''}: {change_words(row)}.")
        if len(found) > MOST_IN_WORDS:
            yield Point("", f"• {len(found) - MOST_IN_WORDS} more, under Changes.")


def change_table(name: str, contrasts: pd.DataFrame, what: Mapping[str, str]) -> Table:
    return Table.of(
        name, contrasts.assign(contrast=contrast_names(contrasts), what=contrasts["population"].map(what)), COLUMNS
    )
