"""Read counts from a text table, with the cells in its rows or in its columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from rarecells.errors import InputError
from rarecells.io.matrices.features import FAMILIAR_SYMBOL, FEATURE_NAME, mostly
from rarecells.io.matrices.formats.annotations import CELL_NAME, LOCATION, Axis, find_annotations
from rarecells.io.matrices.source import Source, listed
from rarecells.io.matrices.sparse import canonical, check_size, keep_rows
from rarecells.io.matrices.stored import Stored
from rarecells.io.text.number_table import NumberTable
from rarecells.kernels.cells.rows import dense_block, stack

GENE_HEADING = re.compile(
    r"(?i)(genes?|features?|symbol|peaks?|ensembl|entrez|transcript)([\W_]?(gene|id|name|symbol))*"
)
CELL_HEADING = re.compile(r"(?i)(cells?|barcodes?)([\W_]?(id|name|barcode|index))*")
NUMBERED_ROWS = ("id", "index", "unnamed: 0", "x")
AXES: dict[str, tuple[Axis, Axis]] = {"rows": ("cells", "genes"), "columns": ("genes", "cells")}
"""By where the cells are: what the rows and the columns hold."""
LARGEST_EXACT = 2**24
"""In float32. Positions and ids above it would be rounded."""


def read_count_table(path: Path, cells_in: str | None, source: Source) -> Stored:
    matrix, rows, columns, first_numbers = read_lines(path)
    if not len(rows):
        return Stored(matrix, rows, columns)
    rows = named_by_column(rows)
    if cells_in is None:
        cells_in = orientation(rows.index, columns.index, rows.index.name or "", path)
        source.note(f"Going by their names, the cells are in the {cells_in}. `cells_in` overrides this.")
    row_axis, column_axis = AXES[cells_in]
    if len(rows.columns):
        source.note(f"These columns describe the {row_axis}, and are not {column_axis}: {listed(rows.columns)}.")
    first_heading = columns.index[0]
    matrix = transposed(matrix)
    matrix, columns, rows = without_annotations(matrix, columns, rows, column_axis, "columns", source)
    if rows.index.name is None and first_heading not in columns.index and first_numbers.is_unique:
        rows = rows.set_axis(first_numbers.map("{:.15g}".format))
    matrix = transposed(matrix)
    matrix, rows, columns = without_annotations(matrix, rows, columns, row_axis, "rows", source)
    if len(gaps := np.flatnonzero(~np.isfinite(matrix.data))):
        row, column = rows.index[np.searchsorted(matrix.indptr, gaps[0], "right") - 1], matrix.indices[gaps[0]]
        raise InputError(
            f'{path} has no number in row "{row}", column "{columns.index[column]}". Write 0 for no counts.'
        )
    rows = rows.rename_axis(None)
    return Stored(matrix, rows, columns) if cells_in == "rows" else Stored(transposed(matrix), columns, rows)


def read_lines(path: Path) -> tuple[csr_array, pd.DataFrame, pd.DataFrame, pd.Index]:
    """The numbers, the text of each row, the columns, and the first column of numbers unrounded, as it may be ids."""
    table = NumberTable(path)
    has_ids = table.headings[0].lower() in NUMBERED_ROWS
    table.treat_as_text(
        [
            place
            for place, heading in enumerate(table.headings)
            if (has_ids and not place) or re.match(LOCATION, heading) or names_lines(heading)
        ]
    )
    columns = pd.DataFrame(index=table.number_headings)
    check_size(path, len(columns), 0)
    if not len(columns):
        raise InputError(f"{path} has no column of counts, only {listed(table.headings)}. Give the count matrix.")
    blocks, texts, firsts = [], [np.empty((0, len(table.text_columns)), object)], [np.empty(0)]
    for numbers, text in table.blocks():
        blocks.append(dense_block(numbers))
        texts.append(text)
        firsts.append(numbers[:, 0].copy())
    rows = pd.DataFrame(np.concatenate(texts), columns=[table.headings[column] for column in table.text_columns])
    return stack(blocks, len(columns)), rows, columns, pd.Index(np.concatenate(firsts))


def names_lines(heading: str) -> bool:
    return bool(GENE_HEADING.fullmatch(heading) or CELL_HEADING.fullmatch(heading))


def named_by_column(rows: pd.DataFrame) -> pd.DataFrame:
    """By the first text column that tells the rows apart. Numbers serve only where no column has names."""
    if not len(rows.columns):
        return rows.set_axis(rows.index.astype(str))

    def unfitness(place: int) -> tuple[bool, bool]:
        heading, texts = rows.columns[place], rows.iloc[:, place]
        is_numbers = texts.str.isdecimal().all() and not names_lines(heading)
        return bool(re.match(LOCATION, heading)) or 2 * texts.nunique() < len(texts), is_numbers

    chosen = min(range(len(rows.columns)), key=unfitness)
    is_kept = (np.arange(len(rows.columns)) != chosen) & (rows.columns != "") & ~rows.columns.duplicated()
    return rows.loc[:, is_kept].set_axis(pd.Index(rows.iloc[:, chosen]))


def transposed(matrix: csr_array) -> csr_array:
    return canonical(matrix.T, "the table", overwrite=True)


def without_annotations(
    matrix: csr_array, lines: pd.DataFrame, others: pd.DataFrame, axis: Axis, side: str, source: Source
) -> tuple[csr_array, pd.DataFrame, pd.DataFrame]:
    """The rows of `matrix`, which `lines` names, that are of `axis`. The rest become columns of `others`."""
    found = find_annotations(matrix, lines.index, axis)
    if not found:
        return matrix, lines, others
    reasons = (f"{lines.index[line]} ({reason})" for line, reason in found.items())
    source.note(f"These {side} are not {axis}, and are left out of the counts: {listed(reasons, most=100)}.")
    others = others.copy()
    for line in found:
        values = matrix[[line]].toarray()[0]
        if lines.index[line] not in others and not (np.abs(values) > LARGEST_EXACT).any():
            others[lines.index[line]] = values.astype(int) if (values == np.rint(values)).all() else values
    keep = ~np.isin(np.arange(len(lines)), list(found))
    return keep_rows(matrix, keep, overwrite=True), lines[keep], others


def likeness_to_features(names: pd.Index) -> int:
    """1 for names of features, -1 for names of cells, and 0 if they do not tell."""
    are_features = mostly(names, FEATURE_NAME) or names.str.match(FAMILIAR_SYMBOL).sum() >= min(3, len(names) / 10)
    return int(are_features) - int(mostly(names, CELL_NAME))


def orientation(rows: pd.Index, columns: pd.Index, corner: str, path: Path) -> str:
    """Where the cells are. The table's shape is no guide: there may be more cells than genes, or fewer."""
    by_names = likeness_to_features(rows) - likeness_to_features(columns)
    evidence = by_names or bool(GENE_HEADING.fullmatch(corner)) - bool(CELL_HEADING.fullmatch(corner))
    if not evidence:
        raise InputError(
            f"{path} has rows such as {rows[0]} and columns such as {columns[0]}, and these names do not tell which "
            "are the cells. Set `cells_in: rows` or `cells_in: columns`."
        )
    return "columns" if evidence > 0 else "rows"
