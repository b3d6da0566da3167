"""The cells as the calibrated search sees them: their values, their places and their batches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Indices
from rarecells.io.results.expression import Expression
from rarecells.kernels.cells.genes.evidence import Evidence, Group, column_sums, compare, sparse_gene_sums
from rarecells.kernels.cells.graph.neighbours import unit_rows
from rarecells.kernels.cells.rows import Matrix

MOST_COMPARED = 300
USUAL_ENTRIES = 500
VOTERS = 10


def evenly(cells: Indices, most: int) -> Indices:
    """At most `most` of the cells, spread over their order."""
    return cells[:: -(-len(cells) // most) or 1]


@dataclass(frozen=True)
class Cells:
    values: Matrix
    """(cells, genes): log(1 + counts at the median depth), so that one count is worth about the same in any data."""
    n_detected: NDArray[np.int64]
    directions: NDArray[np.float32]
    """(cells, components), each row of length 1."""
    neighbours: NDArray[np.int32]
    batches: Indices
    """(cells,), numbered from 0."""

    @classmethod
    def prepare(
        cls, expression: Expression, components: NDArray[np.float32], neighbours: NDArray[np.int32], batches: Indices
    ) -> Self:
        values = expression.at_median_depth.log_values()
        return cls(values, expression.n_detected, unit_rows(components), neighbours, batches)

    def moved(self, components: NDArray[np.float32], neighbours: NDArray[np.int32]) -> Self:
        """In another embedding. What the counts alone decide is not worked out again."""
        moved = replace(self, directions=unit_rows(components), neighbours=neighbours)
        vars(moved)["sparse_sums"] = self.sparse_sums
        return moved

    def __len__(self) -> int:
        return len(self.directions)

    @cached_property
    def sparse_sums(self) -> NDArray[np.float64]:
        return sparse_gene_sums(self.values, self.n_detected)

    @cached_property
    def sparseness(self) -> float:
        """How many times more reference cells it takes to hold as many entries as those of shallow RNA data."""
        return float(np.clip(USUAL_ENTRIES / max(np.median(np.diff(self.values.indptr)), 1), 1, 4))

    @cached_property
    def by_batch(self) -> list[Indices]:
        return np.split(np.argsort(self.batches, kind="stable"), np.cumsum(np.bincount(self.batches))[:-1])

    @cached_property
    def in_degrees(self) -> NDArray[np.int32]:
        """(k − 1, cells): how many cells have each one among their first neighbour, their first two, and so on."""
        counts = [np.bincount(column, minlength=len(self)) for column in self.neighbours.T[1 : VOTERS + 1]]
        return np.cumsum(counts, axis=0, dtype=np.int32)

    def group(self, cells: Indices) -> Group:
        total, squares = self.sparse_sums[cells].sum(axis=0)
        return Group(len(cells), column_sums(self.values, cells), squares / total if total else float(np.log(2)))

    def compare(self, cells: Indices, others: Indices) -> Evidence:
        """The evidence for genes that are higher in `cells`. Large groups are thinned, which only weakens it."""
        return compare(self.group(evenly(cells, MOST_COMPARED)), self.group(evenly(others, 3 * MOST_COMPARED)))

    def centre(self, cells: Indices) -> NDArray[np.float32]:
        return unit_rows(self.directions[cells].mean(axis=0, keepdims=True))[0]

    def share_batches(self, first: Indices, second: Indices) -> bool:
        """False if the two sets come from different batches, which could then be all that sets them apart."""
        shares = [
            np.bincount(self.batches[cells], minlength=len(self.by_batch)) / len(cells) for cells in (first, second)
        ]
        return bool(np.minimum(*shares).sum() > 0.2)

    def nearest(
        self, members: Indices, count: int, without: NDArray[np.bool_] | None = None, *, in_any_batch: bool = False
    ) -> Indices:
        """Up to `count` other cells, nearest first. Any leading part of them has the members' own mix of batches.

        A sorted sample is mostly members. It has no ordinary cells to offer, so all batches stand in.
        """
        similarity = self.directions @ self.centre(members)
        similarity[members] = -np.inf
        if without is not None:
            similarity[without] = -np.inf
        found, turns, everywhere = [], [], np.arange(len(self))
        shares = zip(self.by_batch, np.bincount(self.batches[members]), strict=False)
        for batch, n_members in [(everywhere, len(members))] if in_any_batch else shares:
            if not n_members:
                continue
            cells = batch if 2 * n_members < len(batch) else everywhere
            distance = -similarity[cells] if len(cells) < len(self) else -similarity
            wanted = min(-(-count * n_members // len(members)), len(cells))
            best = np.argpartition(distance, wanted - 1)[:wanted]
            best = best[np.argsort(distance[best], kind="stable")]
            found.append(cells[best[np.isfinite(distance[best])]])
            turns.append((np.arange(len(found[-1])) + 0.5) / n_members)
        return pd.unique(np.concatenate(found)[np.argsort(np.concatenate(turns), kind="stable")])
