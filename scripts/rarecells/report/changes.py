"""Say what changed between conditions, in folds and never in logarithms."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rarecells import wording
from rarecells.comparing.questions import Question
from rarecells.comparing.ranking import Q_VALUE
from rarecells.report.page import Columns, Point, Table

KEYS = ["condition", "reference", "variable"]
Key = tuple[str, str, str]
"""A question's values of `KEYS`."""
MOST_IN_WORDS, MOST_QUESTIONS = 3, 4
TITLE = "Changes in frequency"
ADJUSTED = "folds are a model's estimates, and can differ from the ratio of the means"
NOTICEABLE = 0.2
COLUMNS: Columns = {
    "population": ("Population", str),
    "what": ("What it is", str),
    "contrast": ("Comparison", str),
    "log2_fold_change": ("Change", lambda change: fold_words(change)),
    "fraction_reference": ("From", wording.percent),
    "fraction_condition": ("To", wording.percent),
    "q_value": ("q-value", wording.q_value),
}


def fold_words(log2_fold_change: float) -> str:
    fold = 2 ** abs(log2_fold_change)
    size = f"{fold:,.0f}" if fold >= 9.95 else f"{fold:.1f}"
    return f"{size}-fold {'higher' if log2_fold_change > 0 else 'lower'}"


def q_words(q_value: float) -> str:
    text = wording.q_value(q_value)
    return "no test is possible" if math.isnan(q_value) else f"q {text}" if text[0] == "<" else f"q = {text}"


def key_of(row: Mapping[Any, Any]) -> Key:
    return row["condition"], row["reference"], row["variable"]


def contrast_name(row: Mapping[Any, Any]) -> str:
    return str(Question(row["variable"], row["condition"], row["reference"]))


def contrast_names(contrasts: pd.DataFrame) -> list[str]:
    return list(map(contrast_name, contrasts.to_dict("records")))


def change_words(row: Mapping[Any, Any]) -> str:
    """row: of contrasts.tsv."""
    if pd.isna(row["log2_fold_change"]):
        return f"no test is possible for {contrast_name(row)}"
    condition, reference, _ = key_of(row)
    shares, test = [wording.percent(row[f"fraction_{side}"]) for side in KEYS[:2]], q_words(row["q_value"])
    facts, fold = f"(mean {' against '.join(shares)}; {test})", fold_words(row["log2_fold_change"])
    if not reference:
        if row["q_value"] > Q_VALUE:
            return f"no clear trend with {condition} ({test})"
        way = "rises" if row["log2_fold_change"] > 0 else "falls"
        return f"{way} with {condition}, and is {fold} at its highest value than at its lowest {facts}"
    if row["q_value"] > Q_VALUE:
        return f"no clear difference between {condition} and {reference} {facts}"
    if (is_missing := not row["fraction_condition"]) != (not row["fraction_reference"]):
        has, lacks = (reference, condition) if is_missing else (condition, reference)
        return f"found in {has} but not in {lacks} (mean {shares[is_missing]} against 0%; {test})"
    return f"{fold} in {condition} than in {reference} {facts}"


def way_words(row: Mapping[Any, Any], is_up: bool) -> str:
    """row: of contrasts.tsv or states.tsv."""
    if not row["reference"]:
        return f"{'rises' if is_up else 'falls'} with {row['condition']}"
    return f"is {'higher' if is_up else 'lower'} in {row['condition']}"


def folds_match_means(rows: pd.DataFrame) -> bool:
    expected = rows["fraction_reference"] * 2 ** rows["log2_fold_change"]
    return bool(((rows["fraction_condition"] - expected).abs() <= NOTICEABLE * expected).all())


def changed(contrasts: pd.DataFrame) -> pd.DataFrame:
    """The strongest evidence first."""
    return contrasts[contrasts["q_value"] <= Q_VALUE].sort_values("q_value", kind="stable")


def change_points(contrasts: pd.DataFrame, what: Mapping[str, str], cautions: Mapping[Key, str]) -> Iterator[Point]:
    """what: a few words on each population. cautions: by question."""
    questions = [rows for _, rows in contrasts.groupby(KEYS, sort=False)]
    if len(questions) > MOST_QUESTIONS:
        questions.sort(key=lambda rows: -len(changed(rows)))
    most = max(MOST_IN_WORDS // max(len(questions), 1), 1)
    for rows in questions[:MOST_QUESTIONS]:
        first, found = rows.iloc[0].to_dict(), changed(rows)
        remarks = [first["note"], cautions.get(key_of(first), "")]
        if rows["q_value"].isna().all():
            outcome = "frequencies were not tested"
        else:
            outcome = f"{len(found) or 'none'} of {wording.counted(len(rows), 'population')} changed in frequency"
            sizes = f"the test had {first['n_condition']} against {first['n_reference']} replicates"
            remarks = [
                sizes * bool(first["reference"]),
                "a real change can hide in the spread between replicates" * found.empty,
                ADJUSTED * (not folds_match_means(found[:most])),
                *remarks,
            ]
        lead = f"{contrast_name(first)}: {outcome}."
        yield Point(
            lead if first["reference"] else as_sentence(lead[:-1]), " ".join(map(as_sentence, filter(None, remarks)))
        )
        for row in found[:most].to_dict("records"):
            name = row["population"]
            yield Point("", f"• {name}{f' ({what[name]})' if what.get(name) else ''}: {change_words(row)}.")
        if len(found) > most:
            yield Point("", f"• {len(found) - most} more: see {TITLE}.")
    if len(questions) > MOST_QUESTIONS:
        yield Point("", f"{len(questions) - MOST_QUESTIONS} more comparisons are under {TITLE}.")


def as_sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def change_table(name: str, contrasts: pd.DataFrame, what: Mapping[str, str]) -> Table:
    return Table.of(
        name, contrasts.assign(contrast=contrast_names(contrasts), what=contrasts["population"].map(what)), COLUMNS
    )
