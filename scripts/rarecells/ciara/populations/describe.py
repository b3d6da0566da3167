"""Describe a called population: its markers, its nearest cluster and its stability."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Indices
from rarecells.ciara.populations.candidates import Candidate, Contrast, Tester
from rarecells.ciara.populations.cells import MOST_COMPARED, Cells, evenly
from rarecells.ciara.populations.checks.flags import Checker
from rarecells.ciara.populations.checks.stability import stability
from rarecells.ciara.populations.search import Search
from rarecells.io.results.tables import MARKERS_SHOWN
from rarecells.kernels.cells.genes.evidence import MIN_CELLS, Evidence, compare
from rarecells.options.ciara import CallOptions

MOST_CLUSTER_MARKERS = 50
MOST_CELLS_NAMED = 100


class Description(NamedTuple):
    row: dict[str, object]
    """Of `populations.tsv`."""
    marker_rows: list[dict[str, object]]
    gene_log_factors: NDArray[np.float64]


@dataclass(frozen=True)
class Describer:
    search: Search
    checker: Checker
    options: CallOptions
    seed: int

    @property
    def tester(self) -> Tester:
        return self.search.tester

    @cached_property
    def tested(self) -> Indices:
        """The genes that enough cells detect."""
        return np.flatnonzero(self.tester.cells.n_detected >= MIN_CELLS)

    def size(self, cells: Indices) -> dict[str, object]:
        expression = self.checker.expression
        return {"n_cells": len(cells), "fraction": len(cells) / len((expression.whole or expression).scale)}

    def listed(self, genes: Indices) -> str:
        return ", ".join(self.checker.expression.symbols[genes[:MARKERS_SHOWN]])

    def weigh_genes(self, call: Candidate) -> tuple[Contrast, Evidence, NDArray[np.float64]]:
        """The call beside its nearest cells, its evidence against the wide reference, and `gene_log_factors`."""
        contrast = self.tester.contrast(call.members, call.without)
        assert contrast is not None
        wide = self.tester.wide_evidence(contrast)
        return contrast, wide, gene_log_factors(contrast, wide, call, self.options.max_q_value)

    def describe(self, name: str, call: Candidate, doublet_of: tuple[str, str] | None) -> Description:
        tester, checker, members = self.tester, self.checker, call.members
        genes, symbols = checker.expression.genes.index, checker.expression.symbols
        contrast, wide, factors = self.weigh_genes(call)
        markers = marker_table(tester, contrast, wide, factors, len(self.tested), self.options.marker_p_value)
        best = markers.index.to_numpy() if len(markers) else contrast.near.best_genes(MARKERS_SHOWN)
        nearest, higher, lower = nearest_cluster(tester, contrast, checker.clusters)
        row = {
            "population": name,
            **self.size(members),
            "q_value": call.q_value,
            "markers": self.listed(best),
            "nearest_cluster": nearest,
            "higher_than_nearest": self.listed(higher),
            "lower_than_nearest": self.listed(lower),
            "stability": np.nan
            if np.isnan(call.gap)
            else stability(self.search, call, np.random.default_rng(self.seed)),
            "gap": call.gap,
            "n_samples": 1 if checker.samples is None else checker.samples.iloc[members].nunique(),
            "n_replicates": 1 if checker.replicates is None else checker.replicates.iloc[members].nunique(),
            "rare_in": self.search.rarity.rare_in(members),
        }
        named = markers.assign(population=name, gene=genes[markers.index], symbol=symbols[markers.index])
        checks = checker.check(members, contrast.near_cells, best, doublet_of)
        return Description(row | checks, named.to_dict("records"), factors)

    def describe_miss(self, miss: Candidate, reason: str) -> dict[str, object]:
        """A row of `near_misses.tsv`."""
        contrast = self.tester.contrast(miss.members)
        assert contrast is not None
        return {
            **self.size(miss.members),
            "q_value": miss.q_value,
            "gap": miss.gap,
            "markers": self.listed(contrast.near.best_genes(MARKERS_SHOWN)),
            "reason": reason,
            "cluster": self.checker.clusters.iloc[miss.members].mode().iloc[0],
            "cells": ", ".join(self.checker.expression.cells.index[miss.members[:MOST_CELLS_NAMED]]),
        }

    def describe_clusters(self) -> tuple[list[dict[str, object]], list[dict[str, object]]]:
        """The rows of `clusters.tsv` and of `cluster_markers.tsv`. Each cluster is compared with all others."""
        cells, expression, rows, marker_rows = self.tester.cells, self.checker.expression, [], []
        common = np.flatnonzero(self.checker.clusters.notna())
        for name, own in sorted(self.checker.by_cluster.items(), key=lambda item: -len(item[1])):
            genes = np.zeros(0, np.intp)
            if len(others := np.setdiff1d(common, own, assume_unique=True)):
                inside, outside = evenly(own, MOST_COMPARED), evenly(others, 3 * MOST_COMPARED)
                evidence = cells.compare(inside, outside)
                p_adjusted = adjusted(evidence.gene_log_factors, len(self.tested))
                genes = evidence.best_genes(MOST_CLUSTER_MARKERS)
                genes = genes[p_adjusted[genes] <= self.options.marker_p_value]
                markers = {
                    "gene": expression.genes.index[genes],
                    "p_adjusted": p_adjusted[genes],
                    "log2_fold_change": log2_fold_changes(cells, inside, outside, genes),
                    "symbol": expression.symbols[genes],
                }
                marker_rows += pd.DataFrame(markers).assign(cluster=name).to_dict("records")
            rows.append({"cluster": name, **self.size(own), "markers": self.listed(genes)})
        return rows, marker_rows


def adjusted(log_factors: NDArray[np.float64], n_tested: int) -> NDArray[np.float64]:
    """Bonferroni's p-values."""
    return np.exp(np.clip(np.log(n_tested) - log_factors, -690, 0))


def log2_fold_changes(cells: Cells, inside: Indices, outside: Indices, genes: Indices) -> NDArray[np.float64]:
    """One count among the cells outside stands in for none."""
    own, other = (cells.values[each][:, genes].expm1().mean(axis=0) + 1 / len(outside) for each in (inside, outside))
    return np.asarray(np.log2(own / other))


def gene_log_factors(contrast: Contrast, wide: Evidence, call: Candidate, max_q_value: float) -> NDArray[np.float64]:
    """Each gene's evidence of being higher in the population, less what it owes to having helped choose the cells.

    A gene must also be higher than in the nearest cells. Where the call would fail without the gene, the gene pays the
    shortfall, so that no gene vouches for a set that it alone holds together.
    """
    own_part = np.logaddexp(0, np.log(wide.marker_share) + wide.gene_log_factors)
    shortfall = np.maximum(own_part - call.wide_log_odds - np.log(max_q_value), 0)
    return np.where(contrast.near.gene_log_factors > 0, wide.gene_log_factors - shortfall, -np.inf)


def marker_table(
    tester: Tester, contrast: Contrast, wide: Evidence, log_factors: NDArray[np.float64], n_tested: int, most: float
) -> pd.DataFrame:
    """Indexed by the gene's position, the most telling against the nearest cells first."""
    p_adjusted = adjusted(log_factors, n_tested)
    genes = np.flatnonzero((p_adjusted <= most) & np.isfinite(log_factors))
    genes = genes[np.argsort(-contrast.near.gene_log_factors[genes], kind="stable")]
    columns = {
        "p_adjusted": p_adjusted[genes],
        "log2_fold_change": log2_fold_changes(tester.cells, contrast.fitted, contrast.wide, genes),
        "detected": wide.group.sums[genes, 2] / wide.group.size,
        "detected_nearby": contrast.near.reference.sums[genes, 2] / contrast.near.reference.size,
    }
    return pd.DataFrame(columns, index=genes)


def nearest_cluster(tester: Tester, contrast: Contrast, clusters: pd.Series) -> tuple[str, Indices, Indices]:
    """The cluster that most of the nearest cells are in, and the genes that are higher and lower than in it.

    clusters: null for the cells of rare populations.
    """
    around = clusters.iloc[contrast.around].dropna()
    if around.empty:
        return "", np.zeros(0, np.intp), np.zeros(0, np.intp)
    name = around.iloc[: len(contrast.near_cells)].mode().iloc[0]
    cluster = tester.cells.group(evenly(np.flatnonzero(clusters.isin([name])), len(contrast.wide)))
    group = contrast.near.group
    higher, lower = (compare(*pair).best_genes(5, least_log_factor=5) for pair in ((group, cluster), (cluster, group)))
    return name, higher, lower
