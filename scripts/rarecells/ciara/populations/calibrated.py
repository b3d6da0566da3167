"""The default route: from the graph to rare populations with q-values. docs/calls.md explains the test."""

import logging
import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from rarecells.ciara.populations.candidates import Candidate, Tester
from rarecells.ciara.populations.cells import Cells
from rarecells.ciara.populations.checks.doublets import find_doublets
from rarecells.ciara.populations.checks.flags import Checker
from rarecells.ciara.populations.checks.misses import near_misses
from rarecells.ciara.populations.clusters import common_clusters
from rarecells.ciara.populations.describe import Describer
from rarecells.ciara.populations.rarity import Rarity
from rarecells.ciara.populations.search import Search
from rarecells.ciara.preparation.embedding import Embedding
from rarecells.ciara.preparation.scores import count_shared_genes, top_genes
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.io.sheets.cell_columns import condition_column
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.cells.genes.evidence import MIN_CELLS, q_values_from_log_factors
from rarecells.kernels.cells.genes.top_cells import top_cells
from rarecells.options.ciara import CallOptions
from rarecells.wording import counted, searched_words

logger = logging.getLogger(__name__)

LOCALIZED_Q_VALUE = 0.05
POPULATION_COLUMNS = {
    **{"population": "str", "n_cells": "int64", "fraction": "float64", "q_value": "float64", "markers": "str"},
    **dict.fromkeys(["flags", "nearest_cluster", "higher_than_nearest", "lower_than_nearest"], "str"),
    **{"stability": "float64", "gap": "float64", "n_samples": "int64", "n_replicates": "int64"},
    **dict.fromkeys(["depth_ratio", "mitochondrial_share", "cell_cycle_share", "stress_share"], "float64"),
    **dict.fromkeys(["duplicated_share", "interferon_share", "hypoxia_share", "haemoglobin_share"], "float64"),
    **{"failed_qc_share": "float64", "untested": "str", "rare_in": "str"},
}
MARKER_COLUMNS = (
    {"population": "str", "gene": "str"}
    | dict.fromkeys(["p_adjusted", "log2_fold_change", "detected", "detected_nearby"], "float64")
    | {"symbol": "str"}
)
CLUSTER_COLUMNS = {"cluster": "str", "n_cells": "int64", "fraction": "float64", "markers": "str"}
CLUSTER_MARKER_COLUMNS = {
    "cluster": "str",
    "gene": "str",
    "p_adjusted": "float64",
    "log2_fold_change": "float64",
    "symbol": "str",
}
MISS_COLUMNS = {
    **{"n_cells": "int64", "fraction": "float64", "q_value": "float64", "gap": "float64"},
    **dict.fromkeys(["markers", "reason", "cluster", "cells"], "str"),
}


def as_table(rows: list[dict[str, object]], columns: dict[str, str]) -> pd.DataFrame:
    """With the same columns and types, whether or not there are rows."""
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def count_by_sample(members: dict[str, NDArray[np.intp]], samples: pd.Series) -> pd.DataFrame:
    """A row for each population in each sample, also where it is absent."""
    codes, names = samples.factorize(sort=True)
    sizes = np.bincount(codes)
    rows: list[dict[str, object]] = [
        {"population": name, "sample": sample, "n_cells": n_cells, "fraction": n_cells / size}
        for name, cells in members.items()
        for sample, size, n_cells in zip(names, sizes, np.bincount(codes[cells], minlength=len(sizes)), strict=True)
    ]
    return as_table(rows, {"population": "str", "sample": "str", "n_cells": "int64", "fraction": "float64"})


def search_table(search: Search, expression: Expression, options: CallOptions) -> pd.DataFrame:
    """One row, which says what was searched."""
    row = {
        "n_cells": len(search.tester.cells),
        "smallest": MIN_CELLS,
        "largest": search.rarity.largest,
        "largest_by_condition": search.rarity.most,
        "n_groups_tested": len(search.tester.known),
        "batch_columns": ", ".join(expression.batch_columns(options.batch_column)),
        "condition_column": condition_column((expression.whole or expression).cells) or "",
    }
    return pd.DataFrame([row])


class Found(NamedTuple):
    calls: list[tuple[Candidate, tuple[str, str] | None]]
    """Each with the two clusters that it mixes, if it is a group of doublets."""
    clusters: pd.Series
    checker: Checker


def start_search(
    expression: Expression,
    embedding: Embedding,
    neighbours: NDArray[np.int32],
    options: CallOptions,
    earlier: Tester | None = None,
) -> Search:
    """earlier: that of a search of the same counts in another embedding."""
    logger.debug("Building the tree of cells")
    rarity = Rarity.of(expression, options.max_fraction)
    if earlier:
        tester = Tester(earlier.cells.moved(embedding.components, neighbours), earlier.top_cells)
        return Search(tester, rarity, options.max_q_value)
    cells = Cells.prepare(expression, embedding.components, neighbours, expression.batches(options.batch_column))
    search = Search(Tester(cells, np.zeros((0, 0), np.int32)), rarity, options.max_q_value)

    def read_counts() -> object:
        search.tester.top_cells = top_cells(expression.counts, expression.scale, max(50, len(cells) // 500))
        return cells.sparse_sums

    # The tree takes one thread, so the others meanwhile pass over the counts.
    map_threads(operator.call, [lambda: search.ranked_nodes, read_counts])
    return search


def find_populations(expression: Expression, search: Search, options: CallOptions) -> Found:
    given = expression.cell_labels(options.cluster_column, "cluster_column") if options.cluster_column else None
    logger.debug("Testing groups of cells")
    found = search.populations()
    calls = found.rare

    is_rare = np.zeros(len(search.tester.cells), bool)
    for call in calls:
        is_rare[call.members] = True
    if given is not None:
        clusters = given.reset_index(drop=True)
    else:
        clusters = "C" + pd.Series(common_clusters(search, found) + 1).astype(str)
    logger.debug("Looking for doublets")
    checker = Checker(expression, clusters.mask(is_rare), expression.samples(options.batch_column))
    return Found([*((call, None) for call in calls), *find_doublets(search, checker)], clusters, checker)


def describe_calls(
    calls: Mapping[str, tuple[Candidate, tuple[str, str] | None]], describer: Describer
) -> tuple[Tables, ExtensionArray, NDArray[np.float64]]:
    """The tables of these populations, each cell's population, and each gene's evidence of marking one."""
    checker, (n_cells, n_genes) = describer.checker, describer.tester.cells.values.shape
    population, log_factors, rows, marker_rows = np.full(n_cells, None), np.full(n_genes, -np.inf), [], []
    for name, (call, doublet_of) in calls.items():
        logger.debug("Describing %s", name)
        described, population[call.members] = describer.describe(name, call, doublet_of), name
        rows.append(described.row)
        marker_rows += described.marker_rows
        log_factors = np.logaddexp(log_factors, described.gene_log_factors - np.log(len(calls)))
    samples = pd.Series("all", range(n_cells)) if checker.samples is None else checker.samples
    tables = {
        "populations": as_table(rows, POPULATION_COLUMNS),
        "markers": as_table(marker_rows, MARKER_COLUMNS),
        "sample_counts": count_by_sample({name: call.members for name, (call, _) in calls.items()}, samples),
    }
    return tables, pd.array(population, dtype="string"), log_factors


def gene_table(describer: Describer, log_factors: NDArray[np.float64]) -> pd.DataFrame:
    expression, tested = describer.checker.expression, describer.tested
    q_values = q_values_from_log_factors(log_factors[tested])
    genes = {"gene": expression.genes.index[tested], "n_cells": expression.n_detected[tested], "score": 1.0}
    return pd.DataFrame(genes | {"q_value": q_values, "localized": q_values <= LOCALIZED_Q_VALUE}, index=tested)


def call_briefly(expression: Expression, search: Search, options: CallOptions) -> Tables:
    """Only what reruns are compared by: each population's name, each cell's population, and the genes' q-values."""
    calls, _, checker = find_populations(expression, search, options)
    describer, names = Describer(search, checker, options, 0), [f"R{n}" for n in range(1, len(calls) + 1)]
    population, log_factors = np.full(len(expression.scale), None), np.full(len(expression.genes), -np.inf)
    for name, (call, _) in zip(names, calls, strict=True):
        population[call.members] = name
        log_factors = np.logaddexp(log_factors, describer.weigh_genes(call)[2] - np.log(len(calls)))
    return {
        "populations": pd.DataFrame({"population": names}),
        "cells": pd.DataFrame({"population": pd.array(population, dtype="string")}),
        "genes": gene_table(describer, log_factors),
    }


def call_rare_populations(
    expression: Expression,
    embedding: Embedding,
    neighbours: NDArray[np.int32],
    scores: pd.DataFrame,
    options: CallOptions,
    seed: int,
) -> Tables:
    search = start_search(expression, embedding, neighbours, options)
    calls, clusters, checker = find_populations(expression, search, options)
    searched = search_table(search, expression, options)
    level = logging.INFO if search.rarity.most >= MIN_CELLS else logging.WARNING
    logger.log(level, "%s", searched_words(searched.iloc[0].to_dict()))
    logger.info("Called %s.", counted(len(calls), "rare population"))
    misses, describer = near_misses(search, [call for call, _ in calls]), Describer(search, checker, options, seed)
    described, population, log_factors = describe_calls({f"R{n}": call for n, call in enumerate(calls, 1)}, describer)
    cluster_rows, cluster_marker_rows = describer.describe_clusters()

    cells = {"cell": expression.cells.index, "cluster": clusters, "population": population}
    tables = described | {
        "genes": gene_table(describer, log_factors),
        "cells": pd.DataFrame(cells | {"n_localized": 0, "qc_flag": checker.qc_flags}),
        "clusters": as_table(cluster_rows, CLUSTER_COLUMNS),
        "cluster_markers": as_table(cluster_marker_rows, CLUSTER_MARKER_COLUMNS),
        "search": searched,
        "near_misses": as_table([describer.describe_miss(*miss) for miss in misses], MISS_COLUMNS),
    }
    return with_scores(tables, expression, neighbours, scores, options)


def with_scores(
    tables: Tables, expression: Expression, neighbours: NDArray[np.int32], scores: pd.DataFrame, options: CallOptions
) -> Tables:
    """Set all that depends on the published score: each gene's `score` and rank, and each cell's `n_localized`."""
    logger.debug("Counting each cell's localized genes")
    genes = tables["genes"].sort_index()
    genes["score"] = scores["score"].reindex(genes.index, fill_value=1.0)
    genes = genes.sort_values(["q_value", "score"], kind="stable")
    top = top_genes(genes, options.n_top_genes)
    n_localized = count_shared_genes(expression, neighbours[:, : options.k], top, options.threshold)
    return tables | {"genes": genes, "cells": tables["cells"].assign(n_localized=n_localized)}
