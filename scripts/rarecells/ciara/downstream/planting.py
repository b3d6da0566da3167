"""Plant rare populations among the user's own cells, and see which of them CIARA finds."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from rarecells.ciara.populations.calibrated import start_search
from rarecells.ciara.populations.routes import call
from rarecells.ciara.preparation.embedding import embed
from rarecells.ciara.preparation.graph import find_neighbours
from rarecells.ciara.preparation.scores import score_background
from rarecells.detection import rerun_sizes, trial_rows
from rarecells.errors import InputError
from rarecells.io.results.expression import Expression, Margins
from rarecells.kernels.cells.rows import Places, changed, rows_of, stored_in_columns
from rarecells.options.ciara import CallOptions
from rarecells.options.report import CellPlantingOptions
from rarecells.simulate.counts import draw_counts

MARKER_SHARE = 1e-3
"""A planted marker's mean share of its cell's counts."""
QUIET_SHARE = 0.3

logger = logging.getLogger(__name__)


def plant(
    expression: Expression,
    hosts: pd.Series,
    sizes: Sequence[int],
    n_markers: int,
    rng: np.random.Generator,
    *,
    binarise: bool,
) -> tuple[Expression, list[NDArray[np.intp]]]:
    """For each size, switch on genes that are otherwise quiet in random cells of one cluster.

    hosts: each cell's cluster, and null for those in rare populations. Returns the changed cells of each size too.
    """
    n_detected, hosts = expression.n_detected, hosts.copy()
    seen = np.flatnonzero(n_detected)
    if (needed := n_markers * len(sizes)) > len(seen):
        raise InputError(f"detection_limit.distinctness: {len(seen)} genes are too few for {n_markers} markers each.")
    quiet = seen[np.argsort(n_detected[seen], kind="stable")[: max(needed, int(QUIET_SHARE * len(seen)))]]
    extra, planted = csr_array(expression.counts.shape, dtype=np.float32), []
    for size, genes in zip(sizes, rng.choice(quiet, (len(sizes), n_markers), replace=False), strict=True):
        roomy = hosts[hosts.map(hosts.value_counts()) >= 2 * size]
        if roomy.empty:
            raise InputError(f"detection_limit.sizes: no common cluster has room for {size} cells. Give smaller sizes.")
        cells = rng.choice(np.flatnonzero(hosts.isin([roomy.iloc[rng.integers(len(roomy))]])), size, replace=False)
        added = draw_counts(np.full((1, n_markers), MARKER_SHARE), np.ones((size, 1)), expression.depth[cells], rng)
        entries = added.tocoo()
        places = cells[entries.row].astype(np.int32), genes[entries.col].astype(np.int32)
        extra = extra + coo_array((entries.data, places), shape=extra.shape).tocsr()
        hosts.iloc[cells] = None
        planted.append(cells)

    def add(cells: Places, block: csr_array) -> csr_array:
        added = block + rows_of(extra, cells)
        if binarise:
            added.data[:] = 1
        return added

    # Only the planted cells' totals change.
    own = np.concatenate(planted)
    before, depth = expression.counts[own], expression.depth.copy()
    after = add(own, before)
    depth[own] = after.sum(axis=1)
    margins = Margins(depth, n_detected + stored_in_columns(after) - stored_in_columns(before))
    scale = np.asarray(expression.scale * np.maximum(expression.depth, 1) / np.maximum(depth, 1), np.float32)
    counts = changed(expression.counts, add, len(n_detected))
    return Expression(counts, scale, expression.cells, expression.genes, known_margins=margins), planted


def population_codes(expression: Expression, options: CallOptions, seed: int) -> NDArray[np.intp]:
    """Each cell's rare population, or −1. The default route needs no scores, clusters or descriptions for that."""
    embedding = embed(expression, options, seed)
    neighbours = find_neighbours(embedding.components, options)
    if options.preset == "paper":
        tables = call(
            expression, embedding, neighbours, score_background(expression, neighbours, options), options, seed
        )
        return pd.factorize(tables["cells"]["population"])[0]
    codes = np.full(len(neighbours), -1)
    for code, found in enumerate(start_search(expression, embedding, neighbours, options).populations().rare):
        codes[found.members] = code
    return codes


def detection_trials(
    expression: Expression,
    cells: pd.DataFrame,
    options: CallOptions,
    planting: CellPlantingOptions,
    seed: int,
    repeat: int,
) -> pd.DataFrame:
    """One planting of each size at each distinctness. cells: the analysis's own table."""
    rng, rows = np.random.default_rng([seed, repeat]), []
    hosts = cells["cluster"].astype(object).mask(cells["population"].notna())
    for n_markers in dict.fromkeys(planting.distinctness):
        for sizes in rerun_sizes(planting.sizes, len(cells), options.max_fraction):
            logger.debug("Planting populations with %d markers", n_markers)
            altered, planted = plant(expression, hosts, sizes, n_markers, rng, binarise=options.modality == "atac")
            rows.append(trial_rows(n_markers, planted, population_codes(altered, options, seed)))
            # Or two copies of the counts would be held during the next planting.
            del altered
    return pd.concat(rows, ignore_index=True)
