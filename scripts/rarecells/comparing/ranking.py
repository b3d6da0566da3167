"""Control the false discovery rate, and put the strongest changes first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rarecells.arrays import Array
from rarecells.kernels.false_discovery import benjamini_hochberg

Q_VALUE = 0.05


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's, among those that are not NaN."""
    adjusted, is_tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    adjusted[is_tested] = benjamini_hochberg(p_values[is_tested])
    return adjusted


def ranked(family: Sequence[pd.DataFrame], effect: str) -> pd.DataFrame:
    """One table, with a `q_value` for each `p_value`."""
    table = pd.concat(family, ignore_index=True)
    table["q_value"] = q_values(table["p_value"].to_numpy(float))
    return table.iloc[np.lexsort((-table[effect].abs(), table["q_value"].fillna(1)))]
