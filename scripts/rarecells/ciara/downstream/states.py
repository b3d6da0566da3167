"""Which genes change within a population or cluster, judged by each replicate's summed counts."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from rarecells.arrays import Array, Indices
from rarecells.ciara.downstream.findings import Calls, Findings, cell_groups
from rarecells.comparing.checks import check_answerable
from rarecells.comparing.counterparts import counterparts, presence
from rarecells.comparing.designs import cell_design
from rarecells.comparing.questions import Pairs, families
from rarecells.comparing.replicates import Replicates
from rarecells.comparing.states import state_tables
from rarecells.errors import InputError
from rarecells.interface.keywords import takes
from rarecells.kernels.cells.rows import Matrix
from rarecells.kernels.changes import log_shares, share_changes
from rarecells.kernels.pseudobulk import library_sizes, summed_counts
from rarecells.options.downstream import CompositionOptions
from rarecells.report.states import draw_states

LEAST_MEAN_COUNT = 3
"""A gene with fewer counts in the average replicate is not compared."""
GENES_IN_A_TIER = 1000
"""Genes with about as many counts learn their spread from each other."""
MILLION = 1e6


@dataclass(frozen=True)
class Sums:
    sizes: Indices
    sums: Array
    """(samples, genes)."""
    clumping: Array
    genes: pd.DataFrame

    def compare(self, replicates: Replicates) -> pd.DataFrame:
        counts = replicates.weights @ self.sums
        totals, means = library_sizes(counts), counts.mean(axis=0)
        genes = np.argsort(means, kind="stable")[np.count_nonzero(means < LEAST_MEAN_COUNT) :]
        counts, clumping = counts[:, genes], self.clumping[genes]
        if (strata := replicates.plan[0]) and len(genes):
            tiers = np.array_split(np.arange(len(genes)), max(len(genes) // GENES_IN_A_TIER, 1))
            found = (share_changes(counts[:, tier], totals, strata, clumping[tier]) for tier in tiers)
            changes, p_values = np.hstack([(each.effects, each.p_values()) for each in found])
        else:
            changes, p_values = replicates.log_ratio(np.exp(log_shares(counts, totals))), np.nan
        condition, reference = MILLION * replicates.side_means(counts / totals[:, None])
        return self.genes.iloc[genes].assign(
            log2_fold_change=changes / np.log(2), p_value=p_values, cpm_condition=condition, cpm_reference=reference
        )

    def values(self, feature: str) -> dict[str, Array | Indices]:
        counts = self.sums[:, self.genes["gene"] == feature].sum(axis=1)
        return {"n_cells": self.sizes, "cpm": MILLION * counts / np.maximum(self.sums.sum(axis=1), 1)}


def joined_groups(
    counts: Matrix, groups: pd.Series, places: Indices, design: pd.DataFrame, pairs: Pairs
) -> dict[str, list[str]]:
    """Each group with its counterparts in other conditions, under the name of the largest. places: of the samples."""
    names = groups.value_counts().index
    codes, links = names.get_indexer(groups), np.eye(len(names))
    for question in chain(*families(design, pairs)):
        tested = question.tested(design).to_numpy()[places]
        cells = np.flatnonzero(np.abs(tested - 0.5) > 0)
        parts = (tested[cells] > 0.5) * len(names) + codes[cells]
        is_present = presence(np.bincount(parts, minlength=2 * len(names)).reshape(2, -1))
        if (is_present > is_present[::-1]).any(axis=1).all():
            sums = summed_counts(counts, cells, parts, is_present.size)[0].reshape(2, len(names), -1)
            for pair in counterparts(sums, is_present):
                links[pair] = 1
    joined = pd.Series(names).groupby(connected_components(links, directed=False)[1]).agg(list)
    return {first: others for first, *others in joined}


@takes(CompositionOptions)
def measure_states(result: Calls, **options: Any) -> Findings:
    """Find the genes that change within each rare population, and within the rest of each cluster.

    Gives `states`, `states_tested` and, for the strongest changes, `state_values`.
    """
    checked, expression = CompositionOptions.check(options), result.expression
    if not checked.has_questions:
        raise InputError("There is nothing to compare. Give `contrasts`, `trends` or `factors`.")
    samples, design, *_ = cell_design(expression.cells, checked)
    check_answerable(design, checked.contrasts, "composition")
    groups, places = cell_groups(result.tables["cells"]), design.index.get_indexer(samples)
    members = groups.groupby(groups.to_numpy()).indices
    joined = joined_groups(expression.counts, groups, places, design, checked.contrasts)
    genes = pd.DataFrame({"gene": expression.genes.index, "symbol": expression.symbols})

    def summed(name: str) -> Sums:
        cells = np.sort(np.concatenate([members[each] for each in (name, *joined[name])]))
        sizes = np.bincount(places[cells], minlength=len(design))
        return Sums(sizes, *summed_counts(expression.counts, cells, places[cells], len(design)), genes)

    columns = "gene", "log2_fold_change", "cpm_condition", "cpm_reference", "symbol"
    tables = state_tables(list(joined), summed, design, checked.contrasts, columns)
    for name in "states", "states_tested":
        tables[name]["joined_with"] = tables[name]["population"].map({key: ", ".join(joined[key]) for key in joined})
    return Findings(tables, draw_states)
