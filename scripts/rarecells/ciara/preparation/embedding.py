"""Place the cells: variable genes, principal components and batch correction."""

import logging
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarecells.io.results.expression import Expression
from rarecells.kernels.cells.blocks import n_threads
from rarecells.kernels.cells.columns import of_columns
from rarecells.kernels.cells.embedding.lsi import latent_semantic_components
from rarecells.kernels.cells.embedding.pca import principal_components
from rarecells.kernels.cells.embedding.variable_genes import most_variable, standardised_variance
from rarecells.options.ciara import EmbeddingOptions

FEWEST_TO_CORRECT = 60
PAPER_CELLS_PER_PEAK = 20
MIXING = {None: 1.0, "paper": 2.0}
"""Harmony's theta, by preset. Its own default of 2 pulls a type that one batch has more of into its neighbours."""

logger = logging.getLogger(__name__)


class Embedding(NamedTuple):
    variable_genes: NDArray[np.intp]
    """In rising order."""
    components: NDArray[np.float32]
    """(cells, components)."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)


def find_variable_genes(expression: Expression, n_genes: int) -> NDArray[np.intp]:
    return np.sort(most_variable(standardised_variance(expression.counts), n_genes))


def correct_batches(
    components: NDArray[np.float32], batches: NDArray[np.intp], mixing: float, seed: int
) -> NDArray[np.float32]:
    if not batches.any() or len(batches) < FEWEST_TO_CORRECT or components.shape[1] < 2:
        return components
    from harmonypy import run_harmony

    logger.debug("Correcting for batches")
    settings = {"theta": mixing, "verbose": False, "random_state": seed, "ncores": n_threads()}
    harmony = run_harmony(components, {"batch": batches}, "batch", **settings)
    return np.asarray(harmony.Z_corr, np.float32)


def choose_features(expression: Expression, options: EmbeddingOptions) -> NDArray[np.intp]:
    if options.hvg_column:
        return np.flatnonzero(expression.gene_mask(options.hvg_column, "hvg_column"))
    if options.modality == "atac":
        fewest = PAPER_CELLS_PER_PEAK if options.preset == "paper" else 1
        return np.flatnonzero(expression.n_detected >= fewest)
    return find_variable_genes(expression, options.n_variable_genes)


def reduce(expression: Expression, features: NDArray[np.intp], options: EmbeddingOptions) -> NDArray[np.float32]:
    """The principal components of these features, in the way that suits the modality and the preset."""
    match options.modality, options.preset:
        case "atac", "paper":
            values = expression.at_median_depth.log_values(features)
            return principal_components(values, options.n_components, scaling="none")
        case "atac", _:
            peaks = of_columns(expression.counts, features) if options.hvg_column else expression.counts
            return latent_semantic_components(peaks, options.n_components)
        case _, "paper":
            return principal_components(expression.log_values(features), options.n_components)
    values = expression.at_median_depth.log_values(features)
    return principal_components(values, options.n_components, scaling="pareto")


def embed(expression: Expression, options: EmbeddingOptions, seed: int) -> Embedding:
    logger.debug("Choosing the variable features")
    features = choose_features(expression, options)
    if "embedding" in expression.layout:
        return Embedding(features, expression.layout["embedding"])
    logger.debug("Finding the principal components")
    components = reduce(expression, features, options)
    return Embedding(
        features, correct_batches(components, expression.batches(options.batch_column), MIXING[options.preset], seed)
    )
