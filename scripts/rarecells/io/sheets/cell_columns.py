"""The columns of `obs` that say where a cell came from: its sample, batch, donor and condition."""

import re

import numpy as np
import pandas as pd

from rarecells.io.sheets.samples import ID_WORDS
from rarecells.io.sheets.subjects import is_subject_heading
from rarecells.io.text.text_table import heading_key
from rarecells.options.sheets import SampleRow

SHEET_COLUMNS = ("sample", "condition", "subject", "batch")
SOURCE = re.compile(rf"(?:sample|batch|origident|library|channel|lane|run|plate|pool|replicate|dataset){ID_WORDS}?")
CONDITION = re.compile(r"condition|treatment|stim(?:ulation)?|disease(?:stat(?:e|us))?|diagnosis|genotype|timepoint")


def labelled_cells(cells: pd.DataFrame, row: SampleRow) -> pd.DataFrame:
    labels = {name: value for name in SHEET_COLUMNS if (value := getattr(row, name)) is not None}
    # A column of the user's own does not replace one that tells the cells apart. HDF5 reads "/" as a folder.
    own = {heading.replace("/", "_"): value for heading, value in row.own_columns.items() if value}
    labels |= {name: value for name, value in own.items() if name not in cells or cells[name].nunique() <= 1}
    return cells.assign(**labels).set_axis(f"{row.sample}_" + cells.index)


def as_labels(column: pd.Series) -> pd.Series:
    """Cells with no value form a group of their own."""
    return column.astype("string").fillna("unknown").astype(str)


def varying(cells: pd.DataFrame, headings: list[str]) -> list[str]:
    return [heading for heading in headings if cells[heading].nunique() > 1]


def condition_column(cells: pd.DataFrame) -> str | None:
    """`condition`, or else the first column that is named like one."""
    headings = varying(cells, [name for name in cells if CONDITION.fullmatch(heading_key(str(name)))])
    return min(headings, key=lambda heading: heading != "condition", default=None)


def batch_columns(cells: pd.DataFrame, smallest: int) -> list[str]:
    """The columns whose combination gives the finest batches in which most cells have `smallest` fellows."""
    keys = {name: heading_key(str(name)) for name in cells}
    named = [
        name
        for name, key in keys.items()
        if SOURCE.fullmatch(key) or CONDITION.fullmatch(key) or is_subject_heading(key)
    ]
    chosen: list[str] = []
    batches = np.zeros(len(cells), np.intp)
    for heading in sorted(varying(cells, named), key=lambda heading: heading != "sample"):
        codes = cells[heading].factorize()[0] + 1
        finer = np.unique(batches * (codes.max() + 1) + codes, return_inverse=True)[1]
        if finer.max() > batches.max() and np.median(np.bincount(finer)[finer]) >= smallest:
            chosen, batches = [*chosen, heading], finer
    return chosen
