"""How well groups of cells or events, and rankings of genes, agree with true labels.

`labels` number the groups from 0. A negative label is in no group.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.stats import fisher_exact

UNLABELLED = "unlabelled"
NEVER_RARE = (UNLABELLED, "other", "excluded", "doublet")
FEWEST_MEMBERS = 3
RARE_SHARE, COMMON_SHARE = 0.03, 0.05
Labels = NDArray[np.integer]


def rare_types(truth: pd.Series) -> list[str]:
    sizes = truth.value_counts().drop(list(NEVER_RARE), errors="ignore")
    return sorted(sizes.index[sizes.between(FEWEST_MEMBERS, RARE_SHARE * len(truth))])


def small_groups(labels: Labels) -> NDArray[np.bool_]:
    """What a plain clustering is taken to call rare: the members of its clusters of at most 5%."""
    return (labels >= 0) & (np.bincount(labels.clip(-1) + 1)[labels.clip(-1) + 1] <= COMMON_SHARE * len(labels))


def contingency(truth: pd.Series, labels: Labels) -> pd.DataFrame:
    """(true types, 1 + groups) of the labelled members. The first column counts those in no group."""
    types, width = pd.Categorical(truth), max(int(labels.max()), 0) + 2
    pairs = types.codes.astype(np.int64) * width + labels.clip(-1) + 1
    counts = np.bincount(pairs, minlength=len(types.categories) * width).reshape(-1, width)
    return pd.DataFrame(counts, types.categories).drop(UNLABELLED, errors="ignore")


def shared_and_sizes(truth: pd.Series, labels: Labels) -> tuple[NDArray[np.float64], ...]:
    """The members that each rare type shares with each group, the sizes of both, and the number of all."""
    table = contingency(truth, labels).astype(float)
    rare = table.loc[rare_types(truth)].to_numpy()
    return rare[:, 1:], rare.sum(axis=1, keepdims=True), table.sum().to_numpy()[1:], table.to_numpy().sum()


def matched_f1(truth: pd.Series, labels: Labels) -> pd.Series:
    """Each rare type's F1, when types and groups are paired one to one for the best total. Unpaired types get 0."""
    shared, type_sizes, group_sizes, _ = shared_and_sizes(truth, labels)
    f1 = 2 * shared / (type_sizes + group_sizes)
    types, groups = linear_sum_assignment(-f1)
    return pd.Series(np.bincount(types, f1[types, groups], len(f1)), rare_types(truth), float)


def best_mcc(truth: pd.Series, labels: Labels) -> pd.Series:
    """Each rare type's highest Matthews correlation with any one group, as in the CIARA paper."""
    shared, type_sizes, group_sizes, total = shared_and_sizes(truth, labels)
    spread = np.sqrt(type_sizes * (total - type_sizes) * group_sizes * (total - group_sizes))
    mcc = (total * shared - type_sizes * group_sizes) / np.maximum(spread, 1)
    return pd.Series(mcc.max(axis=1), rare_types(truth), float)


def pooled_f1(truth: pd.Series, is_called: NDArray[np.bool_]) -> float:
    """F1 of being called against being of any rare type. Types of 3 to 5% count neither way."""
    table = contingency(truth, is_called.astype(int) - 1)
    table = table[~(table.sum(axis=1) / len(truth)).between(RARE_SHARE, COMMON_SHARE, inclusive="right")]
    rare = table.loc[rare_types(truth)]
    return 2 * rare[1].sum() / max(rare.to_numpy().sum() + table[1].sum(), 1)


def n_artefacts(truth: pd.Series, labels: Labels) -> int:
    """How many groups are mostly events that the authors excluded."""
    shares = pd.Series(np.asarray(truth == "excluded", float)).groupby(labels).mean()
    return int((shares[shares.index >= 0] > 0.5).sum())


def enrichment(is_top: NDArray[np.bool_], is_marker: NDArray[np.bool_]) -> tuple[float, float]:
    """How many times as common markers are among the top genes as among all, and Fisher's two-sided p-value."""
    table = np.bincount(2 * is_top + is_marker, minlength=4).reshape(2, 2)
    fold = table[1, 1] * len(is_top) / max(is_top.sum() * is_marker.sum(), 1)
    return float(fold), float(fisher_exact(table).pvalue)


def neighbour_recall(directions: NDArray[np.float32], neighbours: Labels, cells: Labels) -> float:
    """The share of these cells' exact neighbours by cosine distance that the graph has, themselves left out.

    directions: (cells, components), each row of length 1. neighbours: (cells, k), each cell itself first.
    """
    k, found = neighbours.shape[1], 0
    for cell in cells:
        exact = np.argpartition(directions @ -directions[cell], k - 1)[:k]
        found += int(np.isin(neighbours[cell, 1:], exact).sum())
    return float(found / (len(cells) * (k - 1)))
