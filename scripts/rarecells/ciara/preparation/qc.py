"""Choose the cells to analyse, and account for every one that is removed."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from rarecells.errors import InputError
from rarecells.io.matrices.disk.attached import attach, matrix_of
from rarecells.io.matrices.features import is_mitochondrial
from rarecells.io.matrices.sparse import keep_rows
from rarecells.io.matrices.values import linear_totals
from rarecells.kernels.cells.rows import Matrix, revalued
from rarecells.options.counts import CountsOptions

logger = logging.getLogger(__name__)

METRICS = ["qc_n_counts", "qc_n_genes", "qc_mitochondrial_share"]
REASONS = ["", "no counts", "empty droplet", "few features", "mitochondrial"]
KEPT, NO_COUNTS, EMPTY_DROPLET, FEW_FEATURES, MITOCHONDRIAL = range(len(REASONS))
MAD_TO_SD = 1.4826
FEWEST_DROPLETS = 200
FEWEST_CELLS_PER_SAMPLE = 10


def filter_cells(
    adata: AnnData, options: CountsOptions, *, seed: int = 0, overwrite: bool = False
) -> tuple[AnnData, pd.DataFrame]:
    """The cells that pass QC, and a table of the others: `cell`, `reason` and their metrics.

    `adata` comes from `io.counts`. The result has METRICS and `qc_flag` in `obs`, and `qc_mitochondrial` in `var`. Each
    value of `obs["sample"]` is judged on its own. `seed` is for cell calling. `overwrite` saves a copy of the matrix by
    reusing the memory of `adata.X`, which must then not be used again.
    """
    counts, normalised = matrix_of(adata), adata.uns["rarecells"]["normalised"]
    mitochondrial = is_mitochondrial(adata.var) if options.modality == "rna" else np.zeros(adata.n_vars, bool)
    cells = adata.obs.assign(**measure(counts, mitochondrial, normalised=normalised))
    reasons = np.full(adata.n_obs, KEPT, np.int8)
    if options.qc:
        if options.modality == "rna" and not mitochondrial.any():
            logger.warning("QC found no mitochondrial gene by symbol, id or chromosome, so it cannot filter on them.")
        for name, rows in rows_by_sample(cells).items():
            metrics = cells[METRICS].iloc[rows]
            is_empty = empty_droplets(counts, rows, metrics["qc_n_counts"].to_numpy(), options, seed, name)
            reasons[rows] = judge(metrics, is_empty, options, name)
    is_spared = spared(counts, reasons, mitochondrial, options, normalised=normalised)
    if options.qc:
        cells["qc_flag"] = np.array(REASONS, object)[np.where(is_spared, reasons, KEPT)]
    else:
        # A column of that name from the user's own QC would be read as cells that failed this one.
        cells = cells.drop(columns="qc_flag", errors="ignore")
    keep = (reasons == KEPT) | is_spared
    removed = cells.loc[~keep, METRICS].rename(columns=lambda name: name.removeprefix("qc_"))
    removed.insert(0, "reason", np.array(REASONS, object)[reasons[~keep]])
    report(cells, keep, removed["reason"])
    genes = adata.var.assign(qc_mitochondrial=mitochondrial)
    kept = AnnData(None, cells[keep].copy(), genes, uns={"rarecells": adata.uns["rarecells"]})
    return attach(kept, keep_rows(counts, keep, overwrite=overwrite)), removed.rename_axis("cell").reset_index()


def spared(
    counts: Matrix,
    reasons: NDArray[np.int8],
    mitochondrial: NDArray[np.bool_],
    options: CountsOptions,
    *,
    normalised: bool,
) -> NDArray[np.bool_]:
    """The cells that fail a default limit, but form a group with markers of its own. A user's limit is final."""
    limits = {FEW_FEATURES: options.min_genes, MITOCHONDRIAL: options.max_mitochondrial_share}
    failed = np.flatnonzero(np.isin(reasons, [reason for reason, limit in limits.items() if limit is None]))
    is_spared = np.zeros(len(reasons), bool)
    if len(failed) and options.modality == "rna" and (reasons == KEPT).any():
        from rarecells.ciara.preparation.rescue import have_own_markers

        linear = revalued(counts, lambda _, block: np.expm1(block.data)) if normalised else counts
        is_spared[failed] = have_own_markers(linear, failed, reasons == KEPT, mitochondrial)
    if is_spared.any():
        logger.info("%d cells fail QC but share markers of their own, so they are kept and flagged.", is_spared.sum())
    return is_spared


def measure(counts: Matrix, mitochondrial: NDArray[np.bool_], *, normalised: bool) -> dict[str, np.ndarray]:
    n_genes, totals, in_mitochondria = linear_totals(
        counts, np.array([np.ones_like(mitochondrial), mitochondrial]), normalised=normalised
    )
    unknown = np.full(len(totals), np.nan)
    share = np.divide(in_mitochondria, totals, out=unknown.copy(), where=(totals > 0) & mitochondrial.any())
    return dict(zip(METRICS, (unknown if normalised else totals, n_genes.astype(np.int32), share), strict=True))


def rows_by_sample(cells: pd.DataFrame) -> dict[str, NDArray[np.intp]]:
    # On plates, each cell is often a "sample" of its own.
    if "sample" not in cells or len(cells) < FEWEST_CELLS_PER_SAMPLE * cells["sample"].nunique():
        return {"the input": np.arange(len(cells))}
    return {f"sample {name}": rows for name, rows in cells.groupby(cells["sample"].astype(str)).indices.items()}


def is_unfiltered(totals: NDArray[np.float64]) -> bool:
    """Whether most droplets are nearly empty, far below the cells. A shallow panel has no such gap."""
    filled = np.sort(totals[totals > 0])
    if len(filled) < FEWEST_DROPLETS:
        return False
    typical, deep = np.median(filled), filled[-10]
    return bool(typical <= 100 and deep >= max(500, 15 * typical))


def empty_droplets(
    counts: Matrix, rows: NDArray[np.intp], totals: NDArray[np.float64], options: CountsOptions, seed: int, name: str
) -> NDArray[np.bool_]:
    """Which of one sample's `rows` hold only ambient molecules."""
    if not (is_unfiltered(totals) if options.call_cells is None else options.call_cells):
        return np.zeros(len(rows), bool)
    from rarecells.kernels.cells.droplets import call_cells

    bound = options.ambient_max_counts
    n_ambient = np.sum((totals > 0) & (totals <= bound))
    if n_ambient < FEWEST_DROPLETS // 4:
        raise InputError(
            f"Cell calling needs raw counts with their empty droplets, but {name} has {n_ambient} droplets of at most "
            f"{bound} counts. Set `call_cells: false`, or raise `ambient_max_counts`."
        )
    logger.debug("Telling cells from empty droplets in %s", name)
    is_cell = call_cells(counts, rows, totals, bound, options.cell_fdr, np.random.default_rng(seed))
    logger.info("Cell calling finds %d cells among the %d droplets of %s.", is_cell.sum(), len(rows), name)
    return ~is_cell


def judge(metrics: pd.DataFrame, is_empty: NDArray[np.bool_], options: CountsOptions, name: str) -> NDArray[np.int8]:
    """The first reason to remove each cell of one sample."""
    _, n_genes, share = metrics.to_numpy(float).T
    reasons = np.select([n_genes == 0, is_empty], [NO_COUNTS, EMPTY_DROPLET], KEPT).astype(np.int8)
    is_cell = reasons == KEPT
    if not is_cell.any():
        return reasons
    # Platelets, erythrocytes and neutrophils detect a fraction of what their neighbours do, so the limit is low.
    min_genes = min(np.median(n_genes[is_cell]) / 10, 100) if options.min_genes is None else options.min_genes
    reasons[is_cell & (n_genes < min_genes)] = FEW_FEATURES
    max_share = options.max_mitochondrial_share
    max_share = usual_share_limit(share[reasons == KEPT]) if max_share is None else max_share
    reasons[(reasons == KEPT) & (share > max_share)] = MITOCHONDRIAL
    logger.info(
        "QC of %s: at least %d features, at most %.0f%% mitochondrial.", name, np.ceil(min_genes), 100 * max_share
    )
    return reasons


def usual_share_limit(shares: NDArray[np.float64]) -> float:
    """A quarter, or three robust standard deviations above the median in tissues as rich in mitochondria as kidney."""
    if np.isnan(shares).all():
        return 1.0
    median = np.median(shares)
    return float(np.clip(median + 3 * MAD_TO_SD * np.median(np.abs(shares - median)), 0.25, 1))


def report(cells: pd.DataFrame, keep: NDArray[np.bool_], reasons: pd.Series) -> None:
    tally = ", ".join(f"{reason}: {number:,}" for reason, number in reasons.value_counts().items()) or "none"
    if not keep.any():
        raise InputError(
            f"QC removed all {len(keep):,} cells ({tally}). The median cell detects {cells['qc_n_genes'].median():.0f} "
            "features. Lower `min_genes`, raise `max_mitochondrial_share`, or set `qc: false`."
        )
    logger.info("QC keeps %d of %d cells. Removed: %s.", keep.sum(), len(keep), tally)
    for name, rows in rows_by_sample(cells).items():
        if not keep[rows].any():
            logger.warning("QC removed all %d cells of %s.", len(rows), name)
