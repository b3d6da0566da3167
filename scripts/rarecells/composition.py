"""Abundance, and its change between conditions, from a table of counts. Nothing here knows what was counted."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from rarecells.comparing.questions import Pairs, Question, families
from rarecells.comparing.ranking import Q_VALUE, q_values, ranked
from rarecells.comparing.replicates import Replicates
from rarecells.kernels.changes import log_shares, share_changes

CONFIDENCE = 0.95
NEGLIGIBLE, SURE_OF_SIZE = np.log(1.2), 0.8
"""A change of a share is called only if its interval of this confidence lies beyond that fold change."""
CONTRAST_COLUMNS = [
    *("condition", "reference", "population", "log2_fold_change", "p_value", "q_value"),
    *("fraction_condition", "fraction_reference", "n_condition", "n_reference", "note", "variable"),
]


def abundance(counts: pd.DataFrame, totals: pd.Series, *, count_column: str) -> pd.DataFrame:
    """A row for each sample × population, with the exact (Clopper–Pearson) 95% interval of its fraction.

    counts: samples × populations. totals: by sample. Where a population is absent, `high` is its upper limit.
    """
    found, total = counts.to_numpy().ravel(), np.repeat(totals[counts.index].to_numpy(), counts.shape[1])
    tail = (1 - CONFIDENCE) / 2
    return pd.DataFrame(
        {
            "sample": np.repeat(counts.index, counts.shape[1]),
            "population": np.tile(counts.columns, len(counts)),
            count_column: found,
            "fraction": found / np.where(total > 0, total, np.nan),
            "low": np.where(found > 0, betaincinv(found, total - found + 1, tail), 0),
            "high": np.where(found < total, betaincinv(found + 1, total - found, 1 - tail), 1),
        }
    )


def share_interval(found: int, total: int) -> tuple[float, float, float]:
    """One count's `fraction`, `low` and `high`."""
    row = abundance(pd.DataFrame([[found]]), pd.Series([total]), count_column="found").iloc[0]
    return row["fraction"], row["low"], row["high"]


def contrasts(counts: pd.DataFrame, totals: pd.Series, design: pd.DataFrame, pairs: Pairs) -> pd.DataFrame:
    """A row for each question of the design × population, strongest first. The unit is the biological replicate.

    counts: samples × populations. totals: by sample.
    design: by sample, as `comparing.questions` describes it. A sample with no subject is its own.
    """
    design, totals = design.loc[counts.index], totals[counts.index]
    tables = [
        ranked([contrast(counts, totals, design, question) for question in family], "log2_fold_change")
        for family in families(design, pairs)
    ]
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=CONTRAST_COLUMNS)


def knock_on(moved: pd.DataFrame) -> float:
    """The log change that these rows' changes force on every other share, which is no change of its own."""
    rests = np.maximum(1 - moved[["fraction_condition", "fraction_reference"]].sum().to_numpy(), 1e-9)
    return float(np.clip(np.log(rests[0] / rests[1]), -NEGLIGIBLE, NEGLIGIBLE))


def contrast(counts: pd.DataFrame, totals: pd.Series, design: pd.DataFrame, question: Question) -> pd.DataFrame:
    replicates = Replicates.of(design, question, totals)
    found, (strata, note), sides = replicates.weights @ counts.to_numpy(float), replicates.plan, replicates.sides
    table = pd.DataFrame(question.keys | {"population": counts.columns, "note": note, "p_value": np.nan})
    shares = replicates.side_means(found / replicates.sizes[:, None])
    for (side, rows), share in zip(sides.items(), shares, strict=True):
        table[f"n_{side}"] = rows.sum()
        table[f"fraction_{side}"] = share
    if strata and counts.size:
        tested = share_changes(found, replicates.sizes, strata)
        changes = tested.effects
        of_negligible = np.maximum(tested.p_values(NEGLIGIBLE), tested.p_values(-NEGLIGIBLE))
        is_large = of_negligible <= 1 - SURE_OF_SIZE
        is_moved = is_large & (q_values(tested.p_values()) <= Q_VALUE)
        table["p_value"] = np.where(is_large, tested.p_values(knock_on(table[is_moved])), of_negligible)
    else:
        changes = replicates.log_ratio(np.exp(log_shares(found, replicates.sizes)))
    return table.assign(log2_fold_change=changes / np.log(2))
