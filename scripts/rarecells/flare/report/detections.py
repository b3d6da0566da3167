"""The verdict on each test sample, for the report's first screen."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rarecells import wording
from rarecells.flare.report.tree import flag_titles
from rarecells.flare.results.data import ResultData
from rarecells.report.page import Columns, Point, Section, Table

RESEARCH_USE = "This analysis is for research use only. It is not validated for diagnosis or for choosing treatment."
MOST_IN_WORDS = 5
COLUMNS: Columns = {
    "sample": ("Sample", str),
    "verdict": ("Verdict", str),
    "population": ("Population", str),
    "n_events": ("Events", wording.count),
    "fraction": ("Share", wording.percent),
    "in_controls": ("In the controls", str),
    "limit_of_detection": ("Limit of detection", wording.percent),
    "limit_of_quantification": ("Limit of quantification", wording.percent),
}


def detections_of(level: ResultData) -> pd.DataFrame:
    """A table that was read from its file has empty texts where the other has missing ones."""
    return level.tables["detections"].replace("", None).astype({"detected": "boolean"})


def verdict(row: Any) -> str:
    if pd.isna(row.detected):
        return str(row.note)
    return "detected" if row.detected else "a normal population has grown" if row.kind == "expanded" else "not detected"


def phenotype(row: Any, what: Mapping[str, str]) -> str | None:
    """what: each population's cell type, or else its signature."""
    changes = [(word, getattr(row, word)) for word in ("gained", "lost")]
    said = [f"{word} {markers.replace(',', ', ')}" for word, markers in changes if pd.notna(markers) and markers]
    if pd.isna(row.nearest_normal):
        return None
    like = f"like the normal {row.nearest_normal} ({what[row.nearest_normal]})"
    return like + f", but it has {' and '.join(said)}" * bool(said)


def in_controls(row: Any) -> str | None:
    if pd.isna(row.controls_high):
        return None
    return (
        f"{wording.percent(row.controls_low)} to {wording.percent(row.controls_high)}" if row.controls_high else "none"
    )


def point(row: Any, what: Mapping[str, str]) -> Point:
    if row.kind != "expanded" and pd.notna(row.detected) and not row.detected:
        outcome = f"{row.population} is not detected" if pd.notna(row.population) else "no new population is detected"
        limit = wording.percent(row.limit_of_detection)
        if row.limit_of_detection >= 1:
            return Point(
                f"{row.sample}: {outcome}.",
                "⚠ With these events and controls, most clones would be missed at any size.",
            )
        return Point(
            f"{row.sample}: {outcome}.",
            f"One below {limit} of its events could be missed. So could a larger one that is close to normal.",
        )
    if pd.isna(row.population):
        return Point(f"{row.sample} has no verdict.", f"It is {row.note}.")
    outcome = "is a candidate only" if pd.isna(row.detected) else "is detected"
    outcome = "is normal, but more frequent than in any control" if row.kind == "expanded" else outcome
    text = f"{wording.counted(row.n_events, 'event')}, {wording.percent(row.fraction)} of the sample"
    text += f"; in the controls: {found}." if (found := in_controls(row)) else "."
    text += f" It is {phenotype(row, what) or what[row.population]}."
    text += f" There is no verdict: {row.note}." * (row.kind == "candidate")
    # A patient's own cells are expected in that sample alone.
    raised = row.flags.split(",") if pd.notna(row.flags) else []
    flags = list(flag_titles(",".join(each for each in raised if each not in ("new", "one-sample"))))
    return Point(
        f"{row.sample}: {row.population} {outcome}.",
        text + f" ⚠ It may be an artefact: {', '.join(flags)}." * bool(flags),
    )


def detection_headline(detections: pd.DataFrame) -> str:
    """Empty without a test sample."""
    judged = detections.dropna(subset="detected").groupby("sample")["detected"].any()
    if judged.empty:
        return "No verdict on the test samples. " * (not detections.empty)
    n_samples = detections["sample"].nunique()
    if n_samples == 1:
        said = f"{'An' if judged.any() else 'No'} abnormal population is detected in {judged.index[0]}"
    else:
        said = f"An abnormal population is detected in {judged.sum()} of {n_samples} test samples"
    is_odd = (detections["kind"] == "expanded") | detections["note"].notna()
    if n_doubtful := len(set(detections["sample"][is_odd]).difference(judged.index[judged])):
        which = ", but it" if n_samples == 1 else f", and {n_doubtful} {'other ' * bool(judged.any())}".rstrip()
        said += f"{which} {'needs' if n_doubtful == 1 else 'need'} a closer look"
    return f"{said}. "


def detection_points(detections: pd.DataFrame, what: Mapping[str, str]) -> Iterator[Point]:
    if detections.empty:
        return
    told = detections.sort_values("detected", ascending=False, kind="stable")
    # Each sample gets a line before any gets a second. That it has no clone says less than what has grown in it.
    turns = told.sort_values("population", key=pd.isna, kind="stable").groupby("sample").cumcount()
    is_told = told.index.isin(turns.sort_values(kind="stable").index[:MOST_IN_WORDS])
    yield from (point(row, what) for row in told[is_told].itertuples())
    if len(told) > MOST_IN_WORDS:
        more = wording.counted(len(told) - MOST_IN_WORDS, "more result")
        yield Point("", f"The table under Test samples has {more}.")
    for note, samples in detections.dropna(subset="detected").groupby("note", sort=False)["sample"]:
        yield Point("", f"⚠ Caution for {', '.join(samples.unique())}: {note}.")
    trust = ""
    if pd.notna(rate := detections["error_rate"].max()):
        controls = wording.counted(detections["n_controls"].max(), "control")
        trust = f"With {controls}, up to {rate:.0%} of normal donors like them get a false detection. "
    elif not detections["n_controls"].any():
        trust = "The model is uncalibrated, so normal donors may get candidates too. Train it on two or more controls. "
    yield Point("", trust + RESEARCH_USE)


def detection_sections(detections: pd.DataFrame) -> list[Section]:
    if detections.empty:
        return []
    said = {each.__name__: list(map(each, detections.itertuples())) for each in (verdict, in_controls)}
    text = (
        "For a sample with no new population, the limit of detection is the share at which three in four trial clones "
        "pass the controls' threshold. They are the sample's own cells, with other cells' values on two markers. "
        "For a clone, it is the least share at which that clone is counted. A clone that differs "
        "less needs more events. `detection_limit: true` measures how many, by planting clones in the test samples."
    )
    return [Section("Test samples", text, tables=[Table.of("detections", detections.assign(**said), COLUMNS)])]
