"""Check the design of a CIARA analysis from its sheet and the files' `obs`, without reading any counts."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rarecells.comparing.checks import check_answerable
from rarecells.comparing.designs import cell_design
from rarecells.io.faults import reading
from rarecells.io.sheets.cell_columns import labelled_cells
from rarecells.options.ciara import CiaraAnalysis
from rarecells.options.downstream import CompositionOptions
from rarecells.options.sheets import SampleRow

ANNOTATED = (".h5mu", ".loom")
"""Formats whose columns only the step that reads the counts can tell."""


def cell_columns(path: Path) -> pd.DataFrame:
    """One cell stands for all where the file says nothing about them."""
    if path.suffix.lower() != ".h5ad" or not path.stat().st_size:
        return pd.DataFrame(index=["cell"])
    import h5py

    from rarecells.io.matrices.formats.h5ad import read_frame

    with reading(path, "AnnData"), h5py.File(path) as file:
        return read_frame(file, "obs", 1)


def check_cell_design(
    analysis: CiaraAnalysis, options: CompositionOptions, rows: Sequence[SampleRow], source: str
) -> None:
    paths = [analysis.input] if analysis.input else [row.path for row in rows]
    if any(path.suffix.lower() in ANNOTATED or not path.exists() for path in paths):
        return
    if analysis.input and analysis.input.suffix.lower() != ".h5ad":
        return
    tables = list(map(cell_columns, paths))
    cells = pd.concat(map(labelled_cells, tables, rows, strict=True), ignore_index=True) if rows else tables[0]
    check_answerable(cell_design(cells, options, source).table, options.contrasts, source)
