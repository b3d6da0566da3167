"""The counts that passed QC, in the form that CIARA's stages share and that the workflow keeps between them."""

import json
import logging
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.errors import InputError, suggest
from rarecells.io.matrices.disk.attached import matrix_of
from rarecells.io.matrices.disk.packed import Packed, pack
from rarecells.io.results.output import replacing
from rarecells.kernels.cells.rows import (
    Matrix,
    Places,
    fits,
    in_memory,
    join_rows,
    map_rows,
    of_rows,
    revalued,
    stored_in_columns,
)
from rarecells.options.ciara import AUTO

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

TARGET_TOTAL = 1e4
DOMINANT_SHARE = 0.2
CELLS_SAMPLED = 2000
SMALLEST_BATCH = 20

logger = logging.getLogger(__name__)


class Margins(NamedTuple):
    depth: NDArray[np.float32]
    """Each cell's total count."""
    n_detected: NDArray[np.int64]
    """The cells that detect each gene."""

    @classmethod
    def of(cls, counts: Matrix) -> Self:
        depths, n_detected = [], np.zeros(counts.shape[1], np.int64)
        for depth, tally in map_rows(lambda _, block: (block.sum(axis=1), stored_in_columns(block)), counts):
            depths.append(depth)
            n_detected += tally
        return cls(np.concatenate(depths), n_detected)


@dataclass(frozen=True)
class Expression:
    """Counts, normalised on demand as log1p(count × scale), so that no second matrix is kept."""

    counts: Matrix
    """(cells, genes), float32. In the workflow, a large one stays on disk."""
    scale: NDArray[np.float32]
    """(cells,)."""
    cell_table: pd.DataFrame | Path
    gene_table: pd.DataFrame | Path
    """A file is read on first use, so that a job which needs only the numbers loads no pandas."""
    layout: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The user's own `embedding`, `neighbours` and `umap`, where given."""
    choices: tuple[str, ...] = ()
    """What was decided in reading the counts, in words."""
    whole: Expression | None = None
    """All cells of the analysis, where these are those of a zoom."""
    known_margins: Margins | None = None
    """Where an earlier pass over these counts gave them."""

    @classmethod
    def from_anndata(cls, adata: AnnData, *, binarise: bool = False) -> Self:
        """From what `io.counts` returns. Values that are already normalised come back unchanged from log1p."""
        counts, margins = matrix_of(adata), None
        if binarise:
            counts = revalued(counts, lambda _, block: np.ones_like(block.data))
        if adata.uns["rarecells"]["normalised"] and not binarise:
            scale = join_rows(lambda _, block: one_count(block), counts)

            def as_counts(cells: Places, block: csr_array) -> NDArray[np.float32]:
                return np.expm1(block.data) / np.repeat(scale[cells], np.diff(block.indptr))

            counts = revalued(counts, as_counts)
        else:
            depth = (margins := Margins.of(counts)).depth
            scale = (TARGET_TOTAL / np.where(depth > 0, depth, TARGET_TOTAL)).astype(np.float32)
        choices = tuple(adata.uns["rarecells"].get("choices", ()))
        return cls(counts, scale, adata.obs, adata.var, choices=choices, known_margins=margins)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return as_frame(self.cell_table)

    @cached_property
    def genes(self) -> pd.DataFrame:
        return as_frame(self.gene_table)

    @cached_property
    def margins(self) -> Margins:
        return self.known_margins or Margins.of(self.counts)

    @property
    def depth(self) -> NDArray[np.float32]:
        return self.margins.depth

    @property
    def n_detected(self) -> NDArray[np.int64]:
        return self.margins.n_detected

    @cached_property
    def symbols(self) -> pd.Index:
        """Each gene's symbol, where the input gives one beside its id."""
        if "symbol" not in self.genes:
            return self.genes.index
        symbols = self.genes["symbol"].astype("string").fillna("").to_numpy(object)
        return self.genes.index.where(symbols == "", symbols).rename(None)

    def log_values(self, genes: NDArray[np.intp] | None = None) -> Matrix:
        """(cells, genes), log-normalised, for all genes or for the given ones, which must be in rising order."""
        from rarecells.kernels.cells.columns import of_columns
        from rarecells.kernels.cells.logs import log_normalised

        return log_normalised(self.counts if genes is None else of_columns(self.counts, genes), self.scale)

    def log_normalised(self, genes: NDArray[np.intp] | None = None) -> csr_array:
        """The same in memory, however large."""
        return in_memory(self.log_values(genes))

    @cached_property
    def at_median_depth(self) -> Self:
        """Normalised to the depth of a typical cell, in place of 10,000.

        A gene with much of all counts is left out of the depths, or its noise would move every other gene.
        """
        scale, sampled = self.scale, self.counts[np.arange(0, len(self.scale), len(self.scale) // CELLS_SAMPLED + 1)]
        totals = sampled.sum(axis=0, dtype=float)
        dominant = np.flatnonzero(totals > DOMINANT_SHARE * totals.sum())
        if 0 < len(dominant) < len(totals) / 100:
            rest = self.depth - join_rows(lambda _, block: block[:, dominant].sum(axis=1), self.counts)
            scale = scale * np.maximum(self.depth, 1) / np.maximum(rest, 1)
        has_counts = self.depth > 0
        typical = np.median(scale[has_counts]) if has_counts.any() else np.float32(1)
        return replace(self, scale=scale / typical, known_margins=self.margins)

    def of_cells(self, cells: NDArray[np.intp]) -> Self:
        """Without the layout, which was made for all cells."""
        own = of_rows(self.counts, cells), self.scale[cells], self.cells.iloc[cells]
        return type(self)(*own, self.genes, {}, self.choices, self.whole)

    def subset(self, cells: NDArray[np.intp]) -> Self:
        """Some cells, with their part of the layout."""
        layout = {name: rows[cells] for name, rows in self.layout.items()}
        if (links := layout.get("neighbours")) is not None:
            # The last entry is for the −1 of a missing neighbour.
            places = np.full(len(self.scale) + 1, -1, np.int32)
            places[cells] = np.arange(len(cells))
            layout["neighbours"] = places[links]
        return replace(self.of_cells(cells), layout=layout)

    def cell_labels(self, column: str, key: str) -> pd.Series:
        """A column of `obs` as text. `key` is the option that named it."""
        labels = column_of(self.cells, "obs", column, key)
        if n_missing := labels.isna().sum():
            raise InputError(f'{key} names "{column}", which is empty for {n_missing} cells. Give each cell a label.')
        return labels.astype(str)

    def batch_columns(self, column: str | None) -> list[str]:
        """The columns that the option `batch_column` stands for."""
        from rarecells.io.sheets.cell_columns import batch_columns

        if column == AUTO:
            return batch_columns((self.whole or self).cells, SMALLEST_BATCH)
        return [column] if column else []

    def batch_labels(self, column: str | None) -> pd.Series | None:
        from rarecells.io.sheets.cell_columns import as_labels

        if column != AUTO:
            return self.cell_labels(column, "batch_column") if column else None
        labels = [as_labels(self.cells[name]) for name in self.batch_columns(column)]
        return reduce(lambda joined, more: joined + ", " + more, labels) if labels else None

    def batches(self, column: str | None) -> NDArray[np.intp]:
        """Each cell's batch, numbered from 0."""
        if (labels := self.batch_labels(column)) is None:
            return np.zeros(len(self.scale), np.intp)
        batches = labels.factorize(sort=True)[0]
        if column != AUTO and batches.any() and np.median(np.bincount(batches)[batches]) < SMALLEST_BATCH:
            raise InputError(
                f'batch_column is "{column}", but most cells are in batches of under {SMALLEST_BATCH}: too few '
                "to compare them with. Name a coarser column, such as the plate, or set `batch_column: null`."
            )
        return batches

    def samples(self, batch_column: str | None) -> pd.Series | None:
        """Each cell's sample: `sample` in `obs`, as a sheet sets it, or else its batch."""
        if "sample" in self.cells and self.cells["sample"].notna().all():
            return self.cells["sample"].astype(str)
        return self.batch_labels(batch_column)

    def replicates(self, samples: pd.Series) -> pd.Series:
        """Each cell's biological replicate: its animal or person where one column gives that, or else its sample."""
        from rarecells.io.sheets.subjects import replicates_of_cells

        return replicates_of_cells(self.cells, samples)

    def gene_mask(self, column: str, key: str) -> NDArray[np.bool_]:
        """A true/false column of `var`. `key` is the option that named it."""
        mask = column_of(self.genes, "var", column, key)
        if not mask.isin([True, False]).all() or not mask.astype(bool).any():
            raise InputError(f'{key} names "{column}", which must hold only true and false, and at least one true.')
        return mask.to_numpy(bool)

    def save(self, folder: Path) -> None:
        """Counts that are already packed are moved there, and not written again."""
        logger.debug("Writing the counts")
        with replacing(folder) as draft:
            draft.mkdir()
            counts = self.counts
            np.savez(draft / "margins", scale=self.scale, **self.margins._asdict())
            (counts if isinstance(counts, Packed) else pack([counts], counts.shape[1], draft)).move(draft)
            np.save(draft / "shape", self.counts.shape)
            np.savez(draft / "layout", **self.layout)  # type: ignore[arg-type]
            (draft / "choices.json").write_text(json.dumps(self.choices))
            self.cells.to_parquet(draft / "cells.parquet")
            self.genes.to_parquet(draft / "genes.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        cells, genes = folder / "cells.parquet", folder / "genes.parquet"
        packed = Packed.load(folder)
        counts = in_memory(packed) if fits(packed.nnz) else packed
        choices = tuple(json.loads((folder / "choices.json").read_text()))
        with np.load(folder / "layout.npz") as layout, np.load(folder / "margins.npz") as own:
            margins = Margins(own["depth"], own["n_detected"])
            return cls(counts, own["scale"], cells, genes, dict(layout), choices, known_margins=margins)


def one_count(logged: csr_array) -> NDArray[np.float32]:
    """What it is worth in each cell: the 10th percentile. The smallest may be a fraction, left by a correction."""
    values = np.expm1(logged.data)
    cells = (values[start:stop] for start, stop in pairwise(logged.indptr))
    return np.fromiter(
        (np.partition(own, len(own) // 10)[len(own) // 10] if len(own) else 1 for own in cells), np.float32
    )


def as_frame(table: pd.DataFrame | Path) -> pd.DataFrame:
    import pandas as pd

    return pd.read_parquet(table) if isinstance(table, Path) else table


def column_of(table: pd.DataFrame, table_name: str, column: str, key: str) -> pd.Series:
    if column not in table:
        raise InputError(f'{key} names "{column}", which the input\'s {table_name} lacks. {suggest(column, table)}')
    return table[column]
