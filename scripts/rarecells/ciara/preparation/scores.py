"""The published gene score, and each cell's count of the localized genes that it shares with its neighbours."""

import logging
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.io.results.expression import Expression
from rarecells.kernels.cells.columns import column_stripes
from rarecells.kernels.cells.genes.binarise import above, cells_above, median_cuts, widest_range_cuts
from rarecells.kernels.cells.genes.localization import smallest_p_values
from rarecells.kernels.cells.graph.neighbours import neighbourhood_matrix
from rarecells.options.ciara import ScoreOptions

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


class Scores(NamedTuple):
    """The background genes, best first. They are arrays, so that their job loads no pandas."""

    genes: NDArray[np.intp]
    """Their places in the matrix."""
    n_cells: NDArray[np.int64]
    """The cells above `threshold`."""
    score: NDArray[np.float64]

    def table(self, expression: Expression) -> pd.DataFrame:
        """`gene`, `n_cells` and `score`, indexed by the gene's place."""
        import pandas as pd

        columns = {"gene": expression.genes.index[self.genes], "n_cells": self.n_cells, "score": self.score}
        return pd.DataFrame(columns, index=self.genes)


def score_background(expression: Expression, neighbours: NDArray[np.int32], options: ScoreOptions) -> pd.DataFrame:
    return score_genes(expression, neighbours, options).table(expression)


def score_genes(expression: Expression, neighbours: NDArray[np.int32], options: ScoreOptions) -> Scores:
    """The smallest one-sided Fisher p-value, over all neighbourhoods, for the cells above each gene's median."""
    counts, scale = expression.counts, expression.scale
    most = options.n_cells_high or max(20, int(0.03 * len(scale)))
    n_cells, n_detected = cells_above(counts, scale, np.expm1(options.threshold)), expression.n_detected
    if options.extend_binarization:
        background, cuts = widest_range_cuts(counts, scale, options.extended_share, most)
    else:
        is_background = (n_cells >= options.n_cells_low) & (n_cells <= most)
        background = np.flatnonzero(is_background)
        cuts = median_cuts(counts, scale, n_detected * is_background)[background]
    neighbourhoods, p_values = np.ascontiguousarray(neighbours[:, : options.k]), np.ones(len(background))
    for stripe in column_stripes(n_detected[background], len(scale)):
        p_values[stripe] = smallest_p_values(neighbourhoods, above(counts, scale, cuts[stripe], background[stripe]))
    scores = np.where(p_values < options.p_value, p_values, 1.0)
    logger.info("%d background genes, of which %d score below 1.", len(scores), np.count_nonzero(scores < 1))
    order = np.argsort(scores, kind="stable")
    return Scores(background[order], n_cells[background[order]], scores[order])


def top_genes(genes: pd.DataFrame, most: int) -> NDArray[np.intp]:
    """The best localized genes of `genes.tsv`, by their places in the matrix."""
    return np.asarray(genes.index[genes["localized"]][:most])


def shared_genes(
    expression: Expression, neighbours: NDArray[np.int32], genes: NDArray[np.intp], threshold: float
) -> csr_array:
    """(cells, genes): whether the gene is above `threshold` in at least two cells of the cell's neighbourhood."""
    expressed = above(expression.counts, expression.scale, np.expm1(threshold), genes)
    return csr_array((neighbourhood_matrix(neighbours) @ expressed) >= 2)


def count_shared_genes(
    expression: Expression, neighbours: NDArray[np.int32], genes: NDArray[np.intp], threshold: float
) -> NDArray[np.int64]:
    return shared_genes(expression, neighbours, genes, threshold).sum(axis=1)
