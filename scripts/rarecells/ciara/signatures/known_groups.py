"""Answer a question from the clusters and populations that the analysis already has.

A common type has no few best cells that stand apart from the next best, and in shallow data most of its cells miss
each marker. So it is known by its markers against all other cells.
"""

import numpy as np
import pandas as pd

from rarecells.arrays import Indices
from rarecells.ciara.populations.candidates import selection_penalty
from rarecells.ciara.populations.cells import MOST_COMPARED, evenly
from rarecells.ciara.signatures.asking import Answer, Match, Question

BEST_MARKERS = 100
FAINT, STRONG = 1 / 3, 2 / 3
"""Shares of a group's cells that detect the typical listed gene."""
LEAST_HELD = 0.4
"""Of all cells that detect the typical gene, a type holds this share. The tip of a relative holds less."""
MOST_CORRELATION = 0.1
"""Within one type, its markers vary by chance alone. In a relative, they rise together towards the type."""


def highest_groups(question: Question, groups: pd.Series) -> pd.Index:
    """The groups above the cut that best divides all cells into those with the listed genes and those without."""
    listed = question.listed
    scores = listed @ (np.where(question.is_high, 1, -1) / np.maximum(listed.mean(axis=0), 1e-9))
    by_group = pd.Series(scores - scores.mean()).groupby(groups.to_numpy()).agg(["mean", "sum", "size"])
    above = by_group.sort_values("mean", ascending=False, kind="stable").cumsum()[:-1]
    variance_explained = above["sum"] ** 2 / (above["size"] * (len(scores) - above["size"]))
    return above.index[: variance_explained.argmax() + 1]


def mean_correlation(question: Question, members: Indices) -> float:
    """Between two `high` genes among these cells, beyond what depth explains."""
    values, indptr = question.listed[members][:, question.is_high], question.cells.values.indptr
    known = np.column_stack([np.ones(len(members)), np.log1p(indptr[members + 1] - indptr[members])])
    residuals = values - known @ np.linalg.lstsq(known, values)[0]
    residuals /= np.linalg.norm(residuals, axis=0) + 1e-9
    pairs = (residuals.T @ residuals)[np.triu_indices(values.shape[1], 1)]
    return float(pairs.sum() / max(len(pairs), 1))


def may_be_relative(question: Question, members: Indices, detected: float) -> bool:
    """Whether the genes are not their own, or are those of only some of them."""
    is_detected = question.listed[:, question.is_high] > 0
    held = np.median(is_detected[members].sum(axis=0) / is_detected.sum(axis=0).clip(1))
    some = evenly(members, 3 * MOST_COMPARED)
    return bool(held < LEAST_HELD or (detected < 0.5 and mean_correlation(question, some) > MOST_CORRELATION))


def among_known_groups(question: Question, groups: pd.Series) -> Answer | None:
    """None unless most of the `high` genes are among the best markers of some groups.

    groups: (cells,), each cell's rare population, or else its cluster.
    """
    if groups.nunique() < 2:
        return None
    names = highest_groups(question, groups)
    members, others = (np.flatnonzero(groups.isin(names) == side) for side in (True, False))
    evidence = question.cells.compare(members, others)
    n_members, n_others = evidence.group.size, evidence.reference.size
    match = Match(members, others, evidence.log_factor - selection_penalty(max(n_members, 2), n_members + n_others))
    is_high, genes = question.is_high, question.gene_table(match)
    genes.loc[is_high, "shown"] = np.isin(question.genes[is_high], evidence.best_genes(BEST_MARKERS))
    if genes["shown"][is_high].mean() <= 0.5 or not genes["shown"][~is_high].all():
        return None
    note = (
        f"{genes['shown'][is_high].sum()} of the {is_high.sum()} high genes are markers of the "
        f"{len(members):,} cells of {', '.join(sorted(names))}"
    )
    detected = genes["detected"][is_high].median()
    if detected < STRONG and may_be_relative(question, members, detected):
        note = f"{note}, but only some of those cells have them, as in a related type."
        verdict, q_value = ("absent", 1.0) if detected < FAINT else ("undecidable", np.nan)
        return Answer(verdict, match, q_value, note, genes)
    if match.q_value > question.max_q_value:
        return Answer("undecidable", match, np.nan, f"{note}, which differ too little from other cells.", genes)
    return Answer("present", match, match.q_value, f"{note}.", genes)


def answer(question: Question, groups: pd.Series) -> Answer:
    """From known groups, unless the cells with the highest score give over twice as many matches."""
    best, known = question.answer(), among_known_groups(question, groups)
    return known if known and best.n_matches <= 2 * known.n_matches else best
