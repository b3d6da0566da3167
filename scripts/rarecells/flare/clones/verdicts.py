"""detections.tsv: for each test sample, what it has that the controls lack, and how little would have been seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from rarecells.arrays import Array
from rarecells.flare.clones.comparison import ALIKE, LEAST_EXPANSION, Comparison, expansions
from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.naming import Naming
from rarecells.kernels.clones.controls import error_rate, threshold
from rarecells.kernels.clones.limits import DETECTED_EVENTS
from rarecells.kernels.populations.grouping import SEPARATION, membership
from rarecells.kernels.populations.peaks import RARE_SHARE

QUANTIFIED_EVENTS = 50
"""The clinical convention for residual disease by flow cytometry."""
FOLLOWED_EVENTS = 3
BLANK_P_VALUE = 0.01
ONE_KIND_SHARE = 0.95
"""A sample with more of one kind of cell has too few others to tell a change in those cells from one in staining."""
HIGH_ERROR_RATE = 0.2
MOST_OVER_CONTROLS = 10
"""A sample with this many times the events of all controls shows normal cells that are too rare for them."""
COLUMNS = {
    "sample": "str",
    "detected": "boolean",
    "population": "str",
    "kind": "str",
    "n_events": "int64",
    "fraction": "float64",
    "parent": "str",
    **dict.fromkeys(["fraction_of_parent", "controls_low", "controls_high"], "float64"),
    **dict.fromkeys(["nearest_normal", "gained", "lost"], "str"),
    **dict.fromkeys(["limit_of_detection", "limit_of_quantification", "score", "threshold"], "float64"),
    "n_controls": "int64",
    "error_rate": "float64",
    **dict.fromkeys(["flags", "note"], "str"),
}
UNCALIBRATED = "uncalibrated: train the model again, on two or more controls"
TRAINED_ON = "not tested: the model was trained on this file"
NO_SEARCH = "not tested: `max_rounds` is 0"
TOO_FEW = "not tested: too few events"
ONE_CONTROL = "a group of its events would be new, but one control scores more, so check the controls"
SHARED_DONORS = "some controls are from one subject, so the error rate is not known"


def beyond_blank(expected: float) -> int:
    """The fewest events that a background of `expected` ones does not explain."""
    counts = np.arange(FOLLOWED_EVENTS, FOLLOWED_EVENTS + 2 * expected + 20).astype(int)
    return int(counts[(pdtrc(counts - 1, expected) < BLANK_P_VALUE).argmax()])


@dataclass(frozen=True)
class Verdicts(Comparison):
    populations: pd.DataFrame
    design: pd.DataFrame

    @cached_property
    def has_shared_donors(self) -> bool:
        """A control that is searched against its own replicate looks more normal than a stranger would."""
        subjects = self.design["subject"][(self.design["role"] == "train") & ~np.array(self.evidence.is_tested)]
        return bool(subjects[subjects != ""].dropna().duplicated().any())

    def phenotype(self, row: int, counts: Array) -> dict[str, Any]:
        model, (best, apart) = self.assignment.model, self.nearest(row)
        nearest, order = self.populations.iloc[self.normal[best]], np.argsort(-np.abs(apart), kind="stable")
        changed = order[: np.count_nonzero(np.abs(apart) >= SEPARATION) or int(np.abs(apart).max() >= ALIKE)]
        distinct = model.partition.distinct()
        is_kin = self.parts @ np.isin(distinct, distinct[self.parts[self.normal[best]] > 0]) > 0
        return {
            "nearest_normal": nearest["population"],
            "parent": nearest["parent" if nearest["in_continuum"] else "population"],
            "fraction_of_parent": counts[row] / max(counts[row] + counts[is_kin].sum(), 1),
            "gained": ",".join(model.markers[each] for each in changed if apart[each] > 0),
            "lost": ",".join(model.markers[each] for each in changed if apart[each] < 0),
        }

    def counted(self, row: int, counts: Array, total: int, in_controls: Array) -> dict[str, Any]:
        found = {"population": self.naming.names[row], "n_events": counts[row], "fraction": counts[row] / total}
        extremes = {"controls_low": in_controls.min(), "controls_high": in_controls.max()} if len(in_controls) else {}
        return found | extremes | {"flags": self.populations["flags"][row]}

    def as_expanded(self, row: int, normal: int, counts: Array, total: int) -> dict[str, Any]:
        """normal: the population whose range in the controls it is set against."""
        controls, totals = self.controls
        shares = controls[:, normal] / np.maximum(totals, 1)
        return {"detected": False, "kind": "expanded"} | self.counted(row, counts, total, shares)

    def limits(self, fewest: float, total: int) -> dict[str, float]:
        return {
            "limit_of_detection": min(fewest / total, 1),
            "limit_of_quantification": min(max(fewest, QUANTIFIED_EVENTS) / total, 1),
        }

    def clones(self, sample: int, counts: Array, total: int) -> Iterator[dict[str, Any]]:
        """Those that it has, and every followed one. Without calibration the search's finds are only candidates."""
        evidence = self.evidence
        for row in np.setdiff1d(np.arange(len(counts)), self.normal).tolist():
            own = np.flatnonzero(self.parts[row, self.first_clone :])
            shares = np.array(evidence.clone_shares)[own].sum(axis=0)
            score, is_followed = np.array(evidence.scores[sample])[own].max(), own[0] < evidence.n_followed
            # One event among all the controls' is the least background that they can rule out.
            blank = max(shares.max(initial=0), 1 / max(sum(evidence.control_totals), total))
            fewest = max(beyond_blank(blank * total), 0 if is_followed else DETECTED_EVENTS)
            is_detected = bool(counts[row] >= fewest or (score > 0 and counts[row] > 0))
            grown = self.as_expanded(row, self.grown[row], counts, total) if row in self.grown else {}
            # It may have grown in another test sample only.
            if grown and grown["fraction"] <= LEAST_EXPANSION * grown["controls_high"]:
                continue
            if is_detected or is_followed:
                yield (
                    {"detected": is_detected, "kind": "followed" if is_followed else "new", "score": score or None}
                    | self.counted(row, counts, total, shares)
                    | self.phenotype(row, counts)
                    | self.limits(min(fewest, counts[row]) if is_detected else fewest, total)
                    | ({"detected": None, "kind": "candidate"} if self.is_candidate[row] else {})
                    | grown
                )

    def expanded(self, counts: Array, total: int) -> Iterator[dict[str, Any]]:
        controls, totals = self.controls
        folds = expansions(counts[self.normal], total, controls, totals)
        for place in np.flatnonzero((folds > self.least_expansion) & (counts[self.normal] >= DETECTED_EVENTS)):
            yield self.as_expanded(self.normal[place], int(place), counts, total)

    def is_of_one_kind(self, counts: Array) -> bool:
        """Whether it is nearly all one normal population or continuum, as no control is."""
        kinds = membership(self.assignment.model.partition.distinct()) @ self.parts[self.normal].T > 0
        (controls, totals), is_main = self.controls, kinds[(kinds @ counts[self.normal]).argmax()]
        others = np.maximum(totals - controls @ is_main, 0) / np.maximum(totals, 1)
        rest = 1 - counts[self.normal] @ is_main / max(counts.sum(), 1)
        return bool(rest < min(1 - ONE_KIND_SHARE, others.min() / LEAST_EXPANSION))

    def of_calibration(self, sample: int, total: int, kinds: set[str]) -> Iterator[str]:
        """Where the controls are too few, or too unlike each other, for the verdict. kinds: of the sample's rows."""
        n_controls = len(self.evidence.control_scores)
        if "candidate" in kinds:
            yield ONE_CONTROL
        elif score := self.evidence.hidden_scores[sample]:
            yield f"a group of its events scores {score:.1f}, but a control scores more, so check the controls"
        if "new" not in kinds and self.evidence.least_events[sample] > RARE_SHARE * total:
            yield f"its limit of detection is over {RARE_SHARE:.0%}, so a rare clone would probably be missed"
        if self.has_shared_donors:
            yield SHARED_DONORS
        elif "new" in kinds and error_rate(n_controls) >= HIGH_ERROR_RATE:
            yield f"with only {n_controls} controls, up to one normal donor in {n_controls + 1} gets a detection too"

    def cautions(self, sample: int, counts: Array, total: int) -> Iterator[str]:
        """What the verdict passes over, or does not hold for."""
        (controls, totals), outliers = self.controls, total - counts.sum(keepdims=True)
        if markers := self.evidence.moved_markers[sample]:
            yield f"common cells have moved on {', '.join(markers)}, by staining or because a clone has replaced them"
        if self.is_of_one_kind(counts):
            yield "nearly all its events are of one kind, so a marker that they gained or lost can pass for staining"
        if n_aggregates := self.evidence.n_aggregates[sample]:
            yield f"{n_aggregates:,} events are bright on every marker, as aggregates are, and do not count as a clone"
        fold = expansions(outliers, total, (totals - controls.sum(axis=1))[:, None], totals)[0]
        if outliers[0] >= DETECTED_EVENTS and fold > self.least_expansion:
            yield f"{outliers[0]:,.0f} events fit no population, a far larger share than in any control"
        for row in np.unique(self.naming.merged_into[self.first_clone :][: self.evidence.n_followed]).tolist():
            if row not in self.normal and np.abs(self.nearest(row)[1]).max() < SEPARATION:
                yield f"no marker tells {self.naming.names[row]} from normal cells, so its limits do not hold"
        if total > MOST_OVER_CONTROLS * totals.sum():
            yield "it has far more events than all controls together, so rare normal cells can pass for new"

    def rows(self) -> Iterator[dict[str, Any]]:
        names, is_test = self.design.index, self.design["role"].to_numpy() == "test"
        scores, is_tested = np.array(self.evidence.control_scores), self.evidence.is_tested
        all_counts, totals = self.assignment.counts() @ self.parts.T, self.assignment.gated_counts()
        for sample in np.flatnonzero(np.logical_or(is_tested, is_test)).tolist():
            counts, total = all_counts[sample], int(totals[sample])
            blank = {"sample": names[sample], "n_events": 0, "n_controls": len(scores)}
            bars = {
                TRAINED_ON: not is_tested[sample],
                NO_SEARCH: not self.assignment.model.options.max_rounds,
                TOO_FEW: total < DETECTED_EVENTS,
            }
            if any(bars.values()):
                yield blank | {"note": next(note for note, holds in bars.items() if holds)}
                continue
            blank |= {"detected": False, "fraction": 0, "threshold": threshold(scores)}
            blank |= self.limits(max(DETECTED_EVENTS, self.evidence.least_events[sample]), total)
            found = [*self.clones(sample, counts, total)]
            if all(each["detected"] is False for each in found):
                found.insert(0, {})
            trust: dict[str, Any] = {"detected": None, "note": UNCALIBRATED}
            if len(scores):
                found += self.expanded(counts, total)
                kinds = {each["kind"] for each in found if each}
                notes = [*self.of_calibration(sample, total, kinds), *self.cautions(sample, counts, total)]
                trust = {
                    "error_rate": None if self.has_shared_donors else error_rate(len(scores)),
                    "note": "; ".join(notes) or None,
                }
            yield from (blank | each | trust for each in found)


def detection_table(
    assignment: Assignment, naming: Naming, populations: pd.DataFrame, design: pd.DataFrame
) -> pd.DataFrame:
    assert assignment.evidence
    rows = list(Verdicts(assignment, assignment.evidence, naming, populations, design).rows())
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
