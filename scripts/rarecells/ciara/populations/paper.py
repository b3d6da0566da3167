"""The published route from scored genes to rare clusters and their markers (`preset: paper`)."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from rarecells.ciara.preparation.embedding import Embedding, find_variable_genes, reduce
from rarecells.ciara.preparation.scores import count_shared_genes, top_genes
from rarecells.errors import InputError, suggest
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import MARKERS_SHOWN, Tables
from rarecells.kernels.cells.embedding.variable_genes import most_variable, standardised_variance
from rarecells.kernels.cells.genes.rank_sum import rank_sum_test
from rarecells.kernels.cells.graph.leiden import leiden
from rarecells.kernels.cells.graph.neighbours import nearest_neighbours, shared_neighbour_graph
from rarecells.kernels.cells.rows import of_rows
from rarecells.options.ciara import CallOptions

logger = logging.getLogger(__name__)

# The defaults of Seurat 4's FindMarkers, which the paper used.
MIN_DETECTED_SHARE = 0.1
MIN_LOG2_FOLD_CHANGE = 0.25


def cluster_on(
    expression: Expression, genes: NDArray[np.intp], resolutions: list[float], options: CallOptions, seed: int
) -> list[NDArray[np.intp]]:
    """A partition for each resolution, from a PCA of `genes` and its shared-neighbour graph."""
    if not len(genes):
        return [np.zeros(len(expression.cells), np.intp) for _ in resolutions]
    components = reduce(expression, genes, options)
    return leiden(shared_neighbour_graph(nearest_neighbours(components, options.k, options.metric)), resolutions, seed)


def enrichment_by_cluster(
    expression: Expression, clusters: pd.Series, genes: pd.DataFrame, options: CallOptions
) -> pd.DataFrame:
    """Fisher's two-sided test of whether a cluster's most variable background genes tend to be localized."""
    rows = []
    for cluster, cells in clusters.groupby(clusters).indices.items():
        variance = standardised_variance(of_rows(expression.counts, cells))[genes.index]
        variable = np.isin(np.arange(len(genes)), most_variable(variance, options.n_enrichment_genes))
        table = np.bincount(2 * variable + genes["localized"].to_numpy(), minlength=4).reshape(2, 2)
        odds_ratio, p_value = fisher_exact(table)
        enriched = p_value < options.enrichment_p_value and odds_ratio > 1
        rows.append((cluster, len(cells), table[1].sum(), table[1, 1], odds_ratio, p_value, bool(enriched)))
    columns = ["cluster", "n_cells", "n_variable", "n_variable_localized", "odds_ratio", "p_value", "enriched"]
    return pd.DataFrame(rows, columns=columns)


def subcluster(
    expression: Expression, clusters: pd.Series, enriched: list[str], options: CallOptions, seed: int
) -> pd.Series:
    """Split each enriched cluster on its own variable genes. The parts of cluster C are C_0, C_1 and so on."""
    resolutions = options.subcluster_resolution
    if not isinstance(resolutions, dict):
        resolutions = dict.fromkeys(enriched, resolutions)
    names = set(clusters)
    for unknown in sorted(resolutions.keys() - names):
        raise InputError(f'subcluster_resolution names "{unknown}", which is no cluster. {suggest(unknown, names)}')
    split = clusters.copy()
    for cluster in enriched:
        cells = np.flatnonzero(clusters == cluster)
        inside = expression.of_cells(cells)
        resolution = resolutions.get(cluster, CallOptions.model_fields["subcluster_resolution"].default)
        [parts] = cluster_on(inside, find_variable_genes(inside, options.n_variable_genes), [resolution], options, seed)
        if parts.any():
            prefix = f"{cluster}_"
            while any(name.startswith(prefix) for name in names):
                prefix += "_"
            split.iloc[cells] = [f"{prefix}{part}" for part in parts]
    return split


def unique_markers(expression: Expression, clusters: pd.Series, max_p_value: float) -> pd.DataFrame:
    """The genes that are higher in one cluster, and in no other, than in the remaining cells, after Bonferroni."""
    codes, names = pd.factorize(clusters, sort=True)
    p_adjusted = log2_fold_change = np.zeros((0, 0))
    is_marker = np.zeros((0, 0), bool)
    if len(names) > 1:
        test = rank_sum_test(expression.counts, expression.scale, codes)
        p_adjusted, log2_fold_change = np.minimum(test.p_value * len(expression.genes), 1), test.log2_fold_change
        is_marker = (p_adjusted <= max_p_value) & (log2_fold_change > MIN_LOG2_FOLD_CHANGE)
        is_marker &= np.maximum(test.detected_inside, test.detected_outside) >= MIN_DETECTED_SHARE
    where = np.nonzero(is_marker & (is_marker.sum(axis=0) == 1))
    markers = {
        "cluster": names[where[0]],
        "gene": expression.genes.index[where[1]],
        "p_adjusted": p_adjusted[where],
        "log2_fold_change": log2_fold_change[where],
        "symbol": expression.symbols[where[1]],
    }
    order = ["cluster", "p_adjusted", "log2_fold_change"]
    return pd.DataFrame(markers).sort_values(order, ascending=[True, True, False], ignore_index=True)


def call_small_clusters(
    expression: Expression,
    embedding: Embedding,
    neighbours: NDArray[np.int32],
    scores: pd.DataFrame,
    options: CallOptions,
    seed: int,
) -> Tables:
    """Cluster on the localized genes, sub-cluster what is enriched, and call every small cluster a population."""
    genes = scores.assign(q_value=np.nan, localized=scores["score"] < 1)
    localized = genes.index[genes["localized"]].to_numpy()
    if not len(localized):
        logger.warning(
            "None of %d background genes is localized, so the cells cannot be clustered. Raise `n_cells_high`, or "
            "remove `preset`.",
            len(genes),
        )
    logger.debug("Clustering on the localized genes")
    resolutions = sorted({options.resolution, *options.resolutions})
    partitions = cluster_on(expression, np.intersect1d(localized, embedding.variable_genes), resolutions, options, seed)
    if options.cluster_column:
        parents = expression.cell_labels(options.cluster_column, "cluster_column").reset_index(drop=True)
    else:
        parents = pd.Series(partitions[resolutions.index(options.resolution)]).astype(str)

    logger.debug("Sub-clustering the enriched clusters")
    enrichment = enrichment_by_cluster(expression, parents, genes, options)
    clusters = subcluster(expression, parents, enrichment["cluster"][enrichment["enriched"]].tolist(), options, seed)
    logger.info("%d of %d clusters are enriched for localized genes.", enrichment["enriched"].sum(), len(enrichment))
    logger.debug("Finding markers")
    markers = unique_markers(expression, clusters, options.marker_p_value)

    sizes = clusters.value_counts().sort_index().sort_values(kind="stable")
    sizes = sizes[sizes <= options.max_fraction * len(clusters)]
    shown = [", ".join(markers["symbol"][markers["cluster"] == name][:MARKERS_SHOWN]) for name in sizes.index]
    cell_names = expression.cells.index
    return {
        "genes": genes,
        "cells": pd.DataFrame(
            {
                "cell": cell_names,
                "cluster": clusters,
                "population": clusters.where(clusters.isin(sizes.index)),
                "n_localized": count_shared_genes(
                    expression, neighbours, top_genes(genes, options.n_top_genes), options.threshold
                ),
                "parent_cluster": parents,
            }
        ),
        "populations": pd.DataFrame(
            {
                "population": sizes.index,
                "n_cells": sizes.to_numpy(),
                "fraction": sizes.to_numpy() / len(clusters),
                "q_value": np.nan,
                "markers": pd.array(shown, dtype="string"),
                "flags": "",
            }
        ),
        "markers": markers[markers["cluster"].isin(sizes.index)].rename(columns={"cluster": "population"}),
        "cluster_markers": markers,
        "enrichment": enrichment,
        "resolutions": pd.DataFrame(
            {"cell": cell_names} | {f"resolution_{r:g}": part for r, part in zip(resolutions, partitions, strict=True)}
        ),
    }
