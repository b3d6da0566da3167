"""Score the trials against the true labels."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.catalogue import SCORING, Catalogue
from harness.running.sets import UNAVAILABLE, is_unavailable, read_cells, read_truth
from harness.running.trials import OUTPUT
from harness.scoring import measures
from harness.scoring.markers import marker_enrichment, true_markers
from rarecells.errors import InputError
from rarecells.io.faults import reading

FOUND_F1 = 0.8
ENRICHED_P_VALUE = 0.05
COLUMNS = [
    *("set", "kind", "purpose", "size", "method", "status"),
    *(
        "type_f1",
        "type_f1_sd",
        "pooled_f1",
        "mcc",
        "calls",
        "rare_types",
        "found",
        "marker_fold",
        "marker_types",
        "enriched",
    ),
    *("equal_scores", "rare_recall", "cores", "runs", "seconds", "cpu_seconds", "peak_gib", "others_cores"),
]
TYPE_COLUMNS = ["set", "method", "type", "f1", "mcc", "marker_fold", "marker_p_value"]
STAGE_COLUMNS = ["set", "kind", "size", "method", "stage", "seconds", "cpu_seconds", "peak_gib"]


@dataclass(frozen=True)
class Results:
    trials: pd.DataFrame
    types: pd.DataFrame
    stages: pd.DataFrame
    left_out: list[str]
    """Why, for each set that could not be downloaded."""


def read_reading(trial: Path) -> dict[str, Any]:
    return json.loads((trial / "reading.json").read_text()) if trial.exists() else {"status": "not run"}


def read_output(path: Path, n_members: int) -> dict[str, Any]:
    with reading(path, "a method's output"), np.load(path) as arrays:
        output = dict(arrays)
    if not output.keys() & {"labels", "genes", "scores"}:
        raise InputError(f"{path} holds neither `labels` nor `genes`. Write one with `numpy.savez`.")
    if "labels" in output and (output["labels"].shape != (n_members,) or output["labels"].dtype.kind not in "iu"):
        raise InputError(f"{path} must hold `labels` as {n_members} integers, one for each cell or event.")
    return output


def score_labels(truth: pd.Series, output: dict[str, Any], kind: str) -> tuple[dict[str, Any], pd.DataFrame]:
    """The measures of the whole set, and of each rare type."""
    labels = calls = output["labels"].astype(np.int32)
    whole = {}
    if kind == "cells":
        is_called = output["called"] if "called" in output else measures.small_groups(labels)
        calls, whole = np.where(is_called, labels, -1), {"pooled_f1": measures.pooled_f1(truth, is_called)}
    types = pd.DataFrame({"f1": measures.matched_f1(truth, calls), "mcc": measures.best_mcc(truth, labels)})
    whole |= {"type_f1": types["f1"].mean(), "mcc": types["mcc"].mean(), "calls": len(pd.unique(calls[calls >= 0]))}
    return whole | {"rare_types": len(types), "found": (types["f1"] >= FOUND_F1).sum()}, types


def score_seeds(truth: pd.Series, trial: Path, kind: str) -> tuple[dict[str, Any], pd.DataFrame]:
    """The mean of `score_labels` over a trial's seeds."""
    outputs = (read_output(path, len(truth)) for path in sorted(trial.glob("output*.npz")))
    wholes, types = zip(*(score_labels(truth, output, kind) for output in outputs), strict=True)
    whole = pd.DataFrame(wholes)
    return {**whole.mean(), "type_f1_sd": whole["type_f1"].std()}, pd.concat(types).groupby(level=0).mean()


def score_ranking(markers: pd.DataFrame, ranking: list[str]) -> tuple[dict[str, Any], pd.DataFrame]:
    types = marker_enrichment(markers, ranking)
    is_enriched = (types["marker_fold"] > 1) & (types["marker_p_value"] < ENRICHED_P_VALUE)
    return {
        "marker_fold": types["marker_fold"].mean(),
        "marker_types": len(types),
        "enriched": is_enriched.sum(),
    }, types


def share_equal(output: dict[str, Any], ours: Path) -> float:
    """Of the genes that either scored, less those that the method skipped to save time."""
    if not ours.exists():
        return np.nan
    with np.load(ours) as arrays:
        own = arrays["scores"]
    scores = output["scores"]
    compared = (np.isfinite(own) | np.isfinite(scores)) & ~output.get("skipped", np.False_)
    return float(np.isclose(scores, own, rtol=1e-4, atol=0)[compared].mean())


def collect(catalogue: Catalogue, folder: Path, pairs: list[tuple[str, str]]) -> Results:
    """The results for pairs of a set and a method. A trial that is not there counts as `not run`."""
    trials, types, stages, left_out = [], [], [], []
    for name in dict(pairs):
        if is_unavailable(folder / "sets" / name):
            left_out.append((folder / "sets" / name / UNAVAILABLE).read_text(encoding="utf-8"))
            continue
        data, truth = catalogue.sets[name], read_truth(folder / "sets" / name)
        is_ranked = (data.kind, data.purpose) == ("cells", "accuracy")
        markers = true_markers(*read_cells(folder / "sets" / name)) if is_ranked else None
        for method in (method for each, method in pairs if each == name):
            trial, by_type = folder / "trials" / name / method, pd.DataFrame()
            row = {"set": name, "kind": data.kind, "purpose": data.purpose, "size": len(truth), "method": method}
            measured = read_reading(trial)
            stages += [row | stage for stage in measured.pop("stages", []) if measured["status"] == "ok"]
            output = read_output(trial / OUTPUT, len(truth)) if measured["status"] == "ok" else {}
            scored = [score_seeds(truth, trial, data.kind)] if "labels" in output else []
            if "genes" in output and markers is not None:
                scored.append(score_ranking(markers, output["genes"].tolist()))
            for whole, of_types in scored:
                measured, by_type = measured | whole, by_type.join(of_types, how="outer")
            if "scores" in output:
                measured["equal_scores"] = share_equal(output, trial.with_name(SCORING) / OUTPUT)
            trials.append(row | measured | {"rare_recall": float(output.get("rare_recall", np.nan))})
            types += [row | {"type": label, **values} for label, values in by_type.iterrows()]
    return Results(
        pd.DataFrame(trials, columns=COLUMNS),
        pd.DataFrame(types, columns=TYPE_COLUMNS),
        pd.DataFrame(stages, columns=STAGE_COLUMNS),
        left_out,
    )
