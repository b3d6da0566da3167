"""From samples to biological replicates, and which of those can answer a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import null_space

from rarecells.arrays import Array, Mask
from rarecells.comparing.questions import Question, heading, steps
from rarecells.kernels.regression import Stratum

NO_TEST = "no test is possible: "
SLOPES_DIFFER = 0.75
"""A long series gives a surer slope only if subjects respond alike. At 0 they are taken to, and two long series can
pass for many subjects. At 1 every slope counts the same, and one short series can hide a trend."""


def indicators(labels: Sequence[object] | pd.Series) -> Array:
    """(rows, distinct labels). A missing label is one more label."""
    codes, distinct = pd.factorize(pd.Series(labels, dtype=object), use_na_sentinel=False)
    return np.eye(len(distinct))[codes]


def predictors(values: pd.Series) -> Array:
    """(samples, any), for a column of the design."""
    if values.dtype.kind != "f" or values.name == "batch":
        return indicators(values)
    numbers = steps(values) if str(values.name).startswith("trend_") else (values - values.mean()) / values.std()
    return numbers.fillna(0).to_numpy()[:, None]


def evened_weights(members: Array, sizes: Array, kinds: Array) -> Array:
    """(replicates, samples): by these, each kind of sample has the same say in a replicate, whatever its size.

    Otherwise a group with more of its cells from one tissue, or one day, would seem to have changed. The weighted sizes
    add up to that of a single sample with the same noise. Samples of one kind are simply summed.

    members: (replicates, samples), 0 or 1. sizes: (samples,). kinds: (samples, kinds), 0 or 1.
    """
    held = (members * sizes) @ kinds
    inverse = np.divide(1, held, out=np.zeros_like(held), where=held > 0)
    by_kind = inverse * (held > 0).sum(axis=1, keepdims=True) / inverse.sum(axis=1, keepdims=True)
    return np.asarray(members * (sizes > 0) * (by_kind @ kinds.T))


@dataclass(frozen=True)
class Replicates:
    """A replicate holds the samples of one subject that a question does not tell apart."""

    question: Question
    weights: Array
    """(replicates, samples of the design): what each sample's counts are multiplied by. Most are 0 or 1."""
    sizes: Array
    """(replicates,): their cells or events, so weighted."""
    tested: Array
    subjects: Array
    """(replicates, subjects), 0 or 1."""
    adjusted: dict[str, Array]
    """(replicates, any), by heading."""
    n_too_small: int

    @classmethod
    def of(cls, design: pd.DataFrame, question: Question, sizes: ArrayLike = 1, fewest: int = 1) -> Self:
        """sizes: the cells or events of each sample. A replicate with fewer than `fewest` is left out."""
        labels, tested = design.reindex(columns=["subject"])["subject"], question.tested(design).to_numpy()
        subjects = [("sample", name) if pd.isna(each) else ("subject", each) for name, each in labels.items()]
        sizes = np.broadcast_to(np.asarray(sizes, float), len(design))
        members = indicators(list(zip(subjects, np.nan_to_num(tested, nan=-1), strict=True))).T
        members = members[members @ np.isnan(tested) == 0]
        is_large = members @ sizes >= fewest
        columns = {each: predictors(design[each]) for each in question.other_columns(design)[0]}
        traits = np.column_stack([np.zeros(len(design)), *(columns[each] for each in columns if each != "batch")])
        weights = evened_weights(members[is_large], sizes, indicators(list(map(tuple, traits))))
        totals, first = weights @ sizes, weights.argmax(axis=1)
        adjusted = {heading(each): weights * sizes / totals[:, None] @ values for each, values in columns.items()}
        tested = tested[first]
        if len(set(tested)) > 1:
            # A trend is not drawn out to doses at which there is nothing to measure.
            tested = (tested - tested.min()) / np.ptp(tested)
        return cls(question, weights, totals, tested, indicators(subjects)[first], adjusted, (~is_large).sum())

    @property
    def is_repeated(self) -> Mask:
        return self.subjects @ (self.subjects.sum(axis=0) > 1) > 0

    def stratum(self, chosen: Mask, *, is_paired: bool, headings: Sequence[str] | None = None) -> Stratum:
        columns = [np.ones(chosen.sum()), *(self.adjusted[each][chosen] for each in headings or self.adjusted)]
        rows, tested, subjects = np.flatnonzero(chosen), self.tested[chosen], self.subjects[chosen]
        if not is_paired:
            return Stratum(rows, tested, np.column_stack(columns), is_paired)
        # Each subject gives one slope, however many its samples: all else about its curve is set aside.
        columns += [subjects, null_space(np.hstack([subjects, subjects * tested[:, None]]).T)]
        same = subjects @ subjects.T
        reach = (same @ (tested - same @ tested / same.sum(axis=1)) ** 2) ** SLOPES_DIFFER
        return Stratum(rows, tested, np.column_stack(columns), is_paired, reach / reach.mean())

    def why_no_test(self, chosen: Mask, *, is_paired: bool) -> str:
        tested = self.tested[chosen]
        if not self.question.is_trend:
            if min((tested == 0).sum(), (tested == 1).sum()) < 2:
                return "each condition needs at least 2 biological replicates"
        elif len(set(tested)) < 2 or self.subjects[chosen].any(axis=0).sum() < (2 if is_paired else 4):
            return "a trend needs two or more values, and 4 subjects, or 2 that were each measured repeatedly"
        stratum = self.stratum(chosen, is_paired=is_paired)
        if stratum.is_confounded:
            varying = [each for each, columns in self.adjusted.items() if np.ptp(columns[chosen], axis=0).max() > 1e-9]
            alone = [
                each for each in varying if self.stratum(chosen, is_paired=is_paired, headings=[each]).is_confounded
            ]
            return f"{heading(self.question.column)} is confounded with {' and '.join(alone or varying)}"
        if stratum.free.shape[1] < 2:
            return "too few replicates are left after adjusting for batch, subject and covariates"
        return ""

    @cached_property
    def plan(self) -> tuple[list[Stratum], str]:
        """The replicates to test, and a note if that is not all of them.

        Subjects differ far more than the two sides of a pair do, so the paired and the unpaired never share a variance.
        """
        repeated = self.is_repeated
        no_pairs, no_others = self.why_no_test(repeated, is_paired=True), self.why_no_test(~repeated, is_paired=False)
        if not no_pairs:
            pairs = self.stratum(repeated, is_paired=True)
            if no_others:
                return [pairs], "only the pairs were tested: the unpaired subjects allow no test" * (not repeated.all())
            return [pairs, self.stratum(~repeated, is_paired=False)], ""
        if self.question.is_trend and repeated.any():
            # One subject's many samples must not pass for as many subjects.
            if no_others:
                return [], NO_TEST + no_pairs
            return [self.stratum(~repeated, is_paired=False)], "only the subjects that were measured once were tested"
        everyone = np.ones(len(repeated), bool)
        if reason := self.why_no_test(everyone, is_paired=False):
            return [], NO_TEST + reason
        note = "tested as unpaired: the pairs allow no test of their own" * bool(repeated.any())
        note += f", as {no_pairs}" * bool(repeated.sum() > 2)
        return [self.stratum(everyone, is_paired=False)], note

    @property
    def sides(self) -> dict[str, Mask]:
        """The replicates that were used, at the `condition` and at the `reference`: a trend's two ends."""
        strata, used = self.plan[0], np.zeros(len(self.tested), bool)
        used[np.concatenate([each.rows for each in strata]) if strata else slice(None)] = True
        return {"condition": used & (self.tested == 1), "reference": used & (self.tested == 0)}

    @property
    def has_both_sides(self) -> bool:
        return all(rows.any() for rows in self.sides.values())

    def log_ratio(self, shares: Array) -> Array:
        """(features,): the change where there is no test. NaN if a side has no replicate."""
        return np.asarray(np.log(np.divide(*self.side_means(shares))))

    def side_means(self, values: Array) -> Array:
        """(2, features), from (replicates, features). NaN for a side with no replicate."""
        unknown = np.full(values.shape[1], np.nan)
        return np.array([values[rows].mean(axis=0) if rows.any() else unknown for rows in self.sides.values()])
