"""How small a clone the search can find in a sample, by scoring clones that are made of the sample's own events."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from rarecells.arrays import Floats, Integers
from rarecells.kernels.clones.search import Piece, Search
from rarecells.kernels.clones.shapes import ABERRANT, Shapes
from rarecells.kernels.mixture.gaussians import diagonal

DETECTED_EVENTS = 20
"""The clinical convention for residual disease by flow cytometry."""
BRIGHT_SHARE = 0.02
FOUND_SHARE = 0.75
N_CLONES, MOST_TRIED, N_EVENTS = 40, 200, 40


def trial_clones(search: Search, rng: np.random.Generator) -> Iterator[tuple[Integers, Floats]]:
    """The rows of cells of one kind, and their values once they are aberrant on two markers.

    On one they take the values of another kind of cell, and on the other those of the brightest cells. A clone that
    has become a normal kind of cell is passed over, since no method could find it.
    """
    values, shares, normal, kinds = search.values, search.shares, search.normal, search.as_normal[1]
    common = np.flatnonzero(np.bincount(kinds) >= N_EVENTS)
    if not len(common) or values.shape[1] < 2:
        return
    members = [np.flatnonzero(kinds == kind) for kind in common]
    sizes = np.bincount(kinds, shares)[common]
    means, variances = normal.means[common], diagonal(normal.covariances)[common]
    bright = np.quantile(values, 1 - BRIGHT_SHARE, axis=0, weights=shares, method="inverted_cdf")

    def drawn(rows: Integers) -> Integers:
        return rng.choice(rows, N_EVENTS, replace=len(rows) < N_EVENTS, p=shares[rows] / shares[rows].sum())

    for host in rng.choice(len(common), MOST_TRIED, p=sizes / sizes.sum()):
        apart = np.abs(means - means[host]) / np.sqrt((variances + variances[host]) / 2)
        source, taken = divmod(int(rng.choice(np.flatnonzero(apart >= min(ABERRANT, apart.max())))), values.shape[1])
        gained = rng.choice(np.delete(np.arange(values.shape[1]), taken))
        clone = values[rows := drawn(members[host])]
        clone[:, taken] = values[drawn(members[source]), taken]
        clone[:, gained] = values[drawn(np.flatnonzero(values[:, gained] >= bright[gained])), gained]
        if normal.separations(Shapes.around(clone, np.ones(N_EVENTS), search.prior, normal)).min() >= ABERRANT:
            yield rows, clone


def least_events(search: Search, threshold: float, rng: np.random.Generator) -> int:
    """Of 20, 40, 80, …, the fewest at which most trial clones score over `threshold`; or else all of the sample's."""
    total, n_own = round(search.weights.sum()), len(search.values)
    if not (clones := list(islice(trial_clones(search, rng), N_CLONES))):
        return total
    # They weigh next to nothing, so that each is scored as the sample's only clone, with the share that it is given.
    values = np.vstack([search.values, *(clone for _, clone in clones)])
    planted = replace(search, values=values, weights=np.append(search.weights, np.full(len(values) - n_own, 1e-9)))

    def is_missed(place: int, size: int) -> bool:
        rows, is_other = n_own + place * N_EVENTS + np.arange(min(size, N_EVENTS)), np.arange(len(values)) < n_own
        is_other[clones[place][0]] = False
        shape = replace(planted.shape_of(rows), shares=np.array([size / total]))
        return planted.score([Piece(rows, shape)], is_other) <= threshold

    size, missed = DETECTED_EVENTS, list(range(len(clones)))
    while size < total:
        missed = [place for place in missed if is_missed(place, size)]
        if len(clones) - len(missed) >= FOUND_SHARE * len(clones):
            return size
        size *= 2
    return total
