"""Compare a sample's staining with a reference's, cell type by cell type, so that their numbers do not matter.

The reference's events are parted into coarse clusters, and a landmark is one quantile of one marker in one cluster.
Shapes use K clusters, Q quantiles and D markers. All values are standardised.
"""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from rarecells.arrays import Array, Indices, Integers, Mask

N_CLUSTERS = 16
LEVELS = ndtr(np.linspace(-2, 2, 10))
"""Evenly spaced over a peak, so that its flanks count as much as its top."""
FEW_EVENTS = 20
"""A cluster with this many events has half its influence."""
MOST_EVENTS = 4000
"""Of one sample."""
GAP = 1.0
"""Cells that a marker parts by less than this may be of one kind."""
REACH = 1.0
"""How far beyond a cluster's outer landmarks its events may lie, in units of its width."""
VALLEY = 0.5
"""Two clusters lie in one lineage if the density between them is more than this share of theirs."""


def thinned(values: NDArray[Any], most: int = MOST_EVENTS) -> NDArray[Any]:
    return values[:: max(1, -(-len(values) // most))]


def nearest(values: NDArray[Any], centres: Array) -> Indices:
    return ((centres**2).sum(axis=1) / 2 - values @ centres.T).argmin(axis=1)


def cluster_quantiles(values: NDArray[Any], cluster: Indices, n_clusters: int) -> tuple[Indices, Array]:
    """Each cluster's number of events (K,), and its quantiles (D, K, Q)."""
    counts, quantiles = np.bincount(cluster, minlength=n_clusters), np.zeros((values.shape[1], n_clusters, len(LEVELS)))
    for each in np.flatnonzero(counts):
        quantiles[:, each] = np.sort(values[cluster == each].T)[:, (LEVELS * counts[each]).astype(int)]
    return counts, quantiles


def is_mixed(quantiles: Array) -> Mask:
    """(D, K): whether a cluster holds two kinds of cells on that marker. Its quantiles would follow their numbers."""
    return np.diff(quantiles).max(axis=-1) > np.maximum(np.ptp(quantiles, axis=-1) / 2, GAP)


def lineages(values: NDArray[Any], cluster: Indices, centres: Array) -> Integers:
    """(K,): the same number for clusters that no valley parts, on the line from one centre to the next."""
    lineage_of, members = np.arange(len(centres)), [values[cluster == each] for each in range(len(centres))]
    for first, second in combinations(range(len(centres)), 2):
        line = centres[second] - centres[first]
        places = (np.concatenate([members[first], members[second]]) - centres[first]) @ line / (line @ line)
        start, middle, end = (np.count_nonzero(np.abs(places - place) < 1 / 6) for place in (0, 0.5, 1))
        if middle > VALLEY * np.sqrt(start * end):
            lineage_of[lineage_of == lineage_of[second]] = lineage_of[first]
    return np.unique(lineage_of, return_inverse=True)[1]


@dataclass(frozen=True)
class Landmarks:
    centres: Array
    """(K, D)"""
    shares: Array
    """(K,)"""
    quantiles: Array
    """(D, K, Q)"""
    lineage_of: Integers
    """(K,)"""

    @classmethod
    def of(cls, values: NDArray[Any], seed: int) -> Self:
        """From a uniform draw of the reference's events (events, D)."""
        from scipy.cluster.vq import kmeans2

        tamed = values.clip(-8, 8).astype(np.float64)
        n_clusters = np.clip(len(np.unique(tamed.sum(axis=1))) // (2 * FEW_EVENTS), 1, N_CLUSTERS)
        with warnings.catch_warnings(action="ignore"):  # An empty cluster is simply dropped.
            centres = kmeans2(tamed, int(n_clusters), minit="++", seed=np.random.default_rng(seed))[0]
        used, cluster = np.unique(nearest(values, centres), return_inverse=True)
        counts, quantiles = cluster_quantiles(values, cluster, len(used))
        return cls(centres[used], counts / len(values), quantiles, lineages(values, cluster, centres[used]))

    def unexplained(self, values: NDArray[Any]) -> float:
        """The share of the variance of events (events, D) that lies within the clusters."""
        within = ((values - self.centres[nearest(values, self.centres)]) ** 2).mean(axis=0)
        return float(within.sum() / (values.var(axis=0).sum() + 1e-9))

    def found_in(self, values: NDArray[Any], aligned: NDArray[Any]) -> tuple[Array, Array]:
        """The landmarks (D, K, Q) of a sample's events (events, D), each of which joins a cluster as it is `aligned`.

        Also each cluster's influence (D, K), which being commoner than in the reference cannot raise.
        """
        cluster, low, high = nearest(aligned, self.centres), self.quantiles[..., 0].T, self.quantiles[..., -1].T
        reach = (high - low) / 2 + np.maximum(REACH * (high - low), GAP)
        # Cells of a type that the reference lacks must not pass for its nearest one.
        is_alike = (np.abs(aligned - ((low + high) / 2)[cluster]) < reach[cluster]).all(axis=1)
        counts, quantiles = cluster_quantiles(values[is_alike], cluster[is_alike], len(self.centres))
        shares = np.minimum(counts / max(len(values), 1), self.shares)
        is_pure = ~(is_mixed(quantiles) | is_mixed(self.quantiles))
        return quantiles, is_pure * np.sqrt(shares) * counts / (counts + FEW_EVENTS)
