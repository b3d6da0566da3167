"""The table of overlaps between two collections of named sets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.kernels.cells.genes.overlaps import overlaps
from rarecells.kernels.false_discovery import benjamini_hochberg

Sets = Mapping[str, NDArray[np.intp]]
MAX_Q_VALUE = 0.05
SMALLEST_P_VALUE = 1e-300


def overlap_table(first: Sets, second: Sets, n_items: int) -> pd.DataFrame:
    """A row for each pair, in the order of `first` and then by strength.

    `is_best` and `is_best_back` mark the strongest pair of each set in `first` and in `second`.
    """
    found = overlaps(list(first.values()), list(second.values()), n_items)
    rows, columns = np.indices(found.n_shared.shape).reshape(2, -1)
    p_values = np.maximum(np.exp(found.log_p_value.ravel()), SMALLEST_P_VALUE)
    table = pd.DataFrame(
        {
            "population": np.array(list(first), object)[rows],
            "other": np.array(list(second), object)[columns],
            "n": np.array([*map(len, first.values())], int)[rows],
            "n_other": np.array([*map(len, second.values())], int)[columns],
            "n_shared": found.n_shared.ravel(),
            "jaccard": found.jaccard.ravel(),
            "p_value": p_values,
            "q_value": benjamini_hochberg(p_values),
        }
    ).iloc[np.argsort(found.log_p_value.ravel(), kind="stable")]
    table = table.assign(is_best=~table["population"].duplicated(), is_best_back=~table["other"].duplicated())
    return table.iloc[np.argsort(rows[table.index], kind="stable")].reset_index(drop=True)


def renumbered(sets: Sets, places: NDArray[np.intp]) -> dict[str, NDArray[np.intp]]:
    """The sets in a shared numbering, in their own order. places: each item's new number, or −1 to leave it out."""
    return {name: pd.unique(places[items][places[items] >= 0]) for name, items in sets.items()}
