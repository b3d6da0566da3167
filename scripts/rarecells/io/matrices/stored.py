"""What every reader of counts returns."""

from typing import NamedTuple

import pandas as pd

from rarecells.kernels.cells.rows import Matrix


class Stored(NamedTuple):
    """A matrix and its names as the file has them, before features are chosen and values are judged."""

    matrix: Matrix
    """(cells, features), in the form that `sparse.canonical` gives."""
    cells: pd.DataFrame
    features: pd.DataFrame
