"""How often a call would be made again from nine cells in ten."""

import numpy as np
from numpy.typing import NDArray

from rarecells.ciara.populations.candidates import MIN_OVERLAP, Candidate, overlap
from rarecells.ciara.populations.search import MIN_GAP, Search
from rarecells.kernels.cells.blocks import map_threads

N_SUBSAMPLES = 8
KEPT_SHARE = 0.9
SAME_CALL = 0.5
"""Two sets with a higher Jaccard index are the same population."""
START_FAILS = 0.55
"""The chance that one start of the search no longer leads to a population, once the cells are embedded anew."""


def stability(search: Search, call: Candidate, rng: np.random.Generator) -> float:
    """The chance that the search proposes it again, times the share of subsamples in which it passes as a call.

    The embedding is kept, since a new one for each subsample would cost more than the whole search. What a new one
    would do is judged by how many starts led to the call.
    """

    def survives(is_dropped: NDArray[np.bool_]) -> bool:
        left = call.members[~is_dropped[call.members]]
        again = search.tester.test(left, is_dropped if call.without is None else is_dropped | call.without)
        if again is None or not search.is_significant(again):
            return False
        return (
            again.gap >= MIN_GAP and search.is_rare(again, KEPT_SHARE) and overlap(again.proposal, left) >= MIN_OVERLAP
        )

    subsamples = [rng.random(len(search.tester.cells)) > KEPT_SHARE for _ in range(N_SUBSAMPLES)]
    n_starts = sum(overlap(each.members, call.members) > SAME_CALL for each in search.settled_beside(call))
    return float((1 - START_FAILS ** max(n_starts, 1)) * np.mean(map_threads(survives, subsamples)))
