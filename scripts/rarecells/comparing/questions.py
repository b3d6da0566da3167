"""What a design asks.

A design is a table by sample. It has `condition`, `subject` and `batch` where they are known, and the columns that
`io.sheets.variables` gives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

Pairs = Sequence[tuple[str, str]]


def variables(design: pd.DataFrame, *kinds: str) -> list[str]:
    """The design's columns of these kinds: `covariate`, `trend` or `factor`."""
    return [column for column in design if column.startswith(tuple(f"{kind}_" for kind in kinds))]


def heading(column: str) -> str:
    """As the sheet has it."""
    return column.partition("_")[2] or column


def steps(values: pd.Series) -> pd.Series:
    """From 0 for the lowest value to 1 for the highest, in equal steps, so that doses may be spaced in any way."""
    return (values.rank(method="dense") - 1) / max(values.nunique() - 1, 1)


@dataclass(frozen=True)
class Question:
    column: str
    condition: str
    reference: str
    """Empty for a trend, whose `condition` is its heading."""

    @classmethod
    def of_row(cls, row: Mapping[Any, Any], design: pd.DataFrame) -> Self:
        """The reverse of `keys`."""
        column = f"{'factor' if row['reference'] else 'trend'}_{row['variable']}"
        return cls(column if column in design else "condition", row["condition"], row["reference"])

    def __str__(self) -> str:
        return f"the trend with {self.condition}" if self.is_trend else f"{self.condition} against {self.reference}"

    @property
    def is_trend(self) -> bool:
        return not self.reference

    @property
    def keys(self) -> dict[str, str]:
        """What stands for it in a table."""
        return {"condition": self.condition, "reference": self.reference, "variable": heading(self.column)}

    def tested(self, design: pd.DataFrame) -> pd.Series:
        """By sample, from 0 for the reference to 1 for the condition. NaN for one that takes no part."""
        if self.is_trend:
            return steps(design[self.column])
        return design[self.column].astype(object).map({self.reference: 0.0, self.condition: 1.0}).astype(float)

    def other_columns(self, design: pd.DataFrame) -> tuple[list[str], list[str]]:
        """Those that it is adjusted for, and those that only restate it. Each varies among the samples it compares."""
        compared = design[self.tested(design).notna()]
        asked = ["condition", *variables(design, "trend", "factor")]
        others = [
            each
            for each in (*variables(design, "covariate"), *asked, "batch")
            if each in design and heading(each) != heading(self.column) and compared[each].nunique(dropna=False) > 1
        ]
        alike = [each for each in others if each in asked and restates(compared[each], compared[self.column])]
        return [each for each in others if each not in alike], alike


def restates(first: pd.Series, second: pd.Series) -> bool:
    """Whether one only puts the other's values into groups, as `treated` stands for each dose but 0."""
    is_known = first.notna() & second.notna()
    for fine, coarse in (first[is_known], second[is_known]), (second[is_known], first[is_known]):
        if (coarse.groupby(fine).nunique() == 1).all():
            # If no two ages are the same, any column groups them. That counts only if it cuts them into ranges.
            in_order = coarse.groupby(fine).first().to_numpy()
            is_ranges = np.count_nonzero(in_order[1:] != in_order[:-1]) < coarse.nunique()
            if fine.dtype.kind != "f" or (is_ranges and coarse.dtype.kind != "f"):
                return True
    return False


def families(design: pd.DataFrame, pairs: Pairs) -> list[list[Question]]:
    """Each list shares a false discovery rate: a contrast, a trend, or every two groups of a factor."""
    contrasts = [Question("condition", *pair) for pair in dict.fromkeys(map(tuple, pairs))]
    trends = [Question(column, heading(column), "") for column in variables(design, "trend")]
    found, taken = [[each] for each in contrasts + trends], [each.keys for each in contrasts]
    for column in variables(design, "factor"):
        groups = combinations(design[column].dropna().unique(), 2)
        questions = (Question(column, later, earlier) for earlier, later in groups)
        found.append([each for each in questions if each.keys not in taken])
    return list(filter(None, found))
