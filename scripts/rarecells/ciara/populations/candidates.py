"""Test a set of cells, and move it to the cells that its own markers point to."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Indices
from rarecells.ciara.populations.cells import MOST_COMPARED, VOTERS, Cells, evenly
from rarecells.kernels.cells.columns import dense_part
from rarecells.kernels.cells.genes.evidence import MIN_CELLS, Evidence, compare
from rarecells.kernels.cells.genes.localization import log_choose
from rarecells.kernels.cells.genes.membership import VOTE_WEIGHT, belongs, levels, marker_scores

NEAR_CELLS = 100
WIDE_CELLS = 1000
NEAR_PENALTY_SHARE = 0.5
"""The nearest cells are chosen to resemble the set, which hides part of its difference, so they pay half."""
WORTH_REFINING = 0.2
N_MARKERS = 50
MARKERS_PER_CELL = 30
MOST_MARKERS = 1500
MIN_OVERLAP = 0.6
MAX_ROUNDS = 4
SCORED_AT_ONCE = 4096


def selection_penalty(n_members: int, n_cells: int) -> float:
    """ln of the number of ways to pick the members among the cells, with a share for each size of set."""
    return float(log_choose(n_cells, n_members) + np.log(n_members * (n_members - 1) / 2))


def overlap(first: Indices, second: Indices) -> float:
    shared = len(np.intersect1d(first, second, assume_unique=True))
    return shared / (len(first) + len(second) - shared)


def scoring_markers(evidence: Evidence) -> Indices:
    """The best markers: 50, or in data as sparse as ATAC's, enough that a typical member shows 30."""
    genes = evidence.best_genes(MOST_MARKERS)
    shown = np.cumsum(evidence.group.sums[genes, 2]) / evidence.group.size
    return genes[: max(N_MARKERS, int(np.searchsorted(shown, MARKERS_PER_CELL)))]


@dataclass(frozen=True)
class Candidate:
    members: Indices
    without: NDArray[np.bool_] | None
    """The cells that were left out of its test."""
    near_log_odds: float
    wide_log_odds: float
    """Against the near and the wide reference: the log Bayes factor that is left once the search is paid for."""
    strength: float
    """The evidence against the nearest cells, for each member."""
    gap: float
    """How far the best other cells fall short of the members' marker score: 0 not at all, 1 by all of it."""
    reach: Indices
    """The cells with a third of the members' marker score."""
    carriers: Indices
    """The cells with at least half of the members' marker score."""
    proposal: Indices
    """The members that its markers and its neighbours call for."""
    rivals: Indices
    """As many other cells as it has members: those that come nearest to joining."""

    @classmethod
    def as_given(cls, members: Indices, log_odds: float) -> Self:
        """A set that another test than the search's supports."""
        return cls(members, None, log_odds, np.inf, np.nan, np.nan, members, members, members, members[:0])

    @property
    def log_odds(self) -> float:
        return min(self.near_log_odds, self.wide_log_odds)

    @property
    def q_value(self) -> float:
        return float(np.exp(-np.clip(self.log_odds, 0, 690)))


@dataclass(frozen=True)
class Contrast:
    """A set of cells beside the cells around it."""

    members: Indices
    fitted: Indices
    """The members that the evidence is drawn from: all of them, unless they are many."""
    around: Indices
    """Nearest first."""
    near_cells: Indices
    wide: Indices
    near: Evidence


@dataclass
class Tester:
    cells: Cells
    top_cells: NDArray[np.int32]
    """(genes, a few): each gene's highest cells, among which members may hide that the embedding does not show."""
    known: dict[bytes, Candidate | None] = field(default_factory=dict)

    def contrast(self, members: Indices, without: NDArray[np.bool_] | None = None) -> Contrast | None:
        n_near = int(self.cells.sparseness * max(3 * len(members), NEAR_CELLS))
        n_wide = int(self.cells.sparseness * WIDE_CELLS)
        around = self.cells.nearest(members, max(2 * n_near, n_wide), without)
        if len(members) < MIN_CELLS or len(around) < min(len(members), MOST_COMPARED):
            return None
        fitted, near = evenly(members, MOST_COMPARED), around[:n_near]
        wide = evenly(around[: max(n_near, n_wide)], n_wide)
        return Contrast(members, fitted, around, near, wide, self.cells.compare(fitted, near))

    def wide_evidence(self, contrast: Contrast) -> Evidence:
        return compare(contrast.near.group, self.cells.group(contrast.wide))

    def pool(self, contrast: Contrast, markers: Indices) -> Indices:
        """The members, then the cells that could join them."""
        members, directions = contrast.members, self.cells.directions
        high, n_markers = np.unique(self.top_cells[markers[:N_MARKERS]], return_counts=True)
        high = high[(high >= 0) & (n_markers >= 2)]
        centre = self.cells.centre(members)
        high = high[directions[high] @ centre > 0.5 * np.median(directions[members] @ centre)]
        count = max(6 * len(members), 3 * NEAR_CELLS)
        others = np.union1d(contrast.around[:count], high)
        if len(self.cells.by_batch) > 1:
            # The same type in the batches that the members lack.
            others = np.union1d(others, self.cells.nearest(members, count, in_any_batch=True))
        return np.concatenate([members, np.setdiff1d(others, members, assume_unique=True)])

    def votes(self, pool: Indices, members: Indices) -> NDArray[np.float64]:
        """The share of each cell's nearest neighbours that are members."""
        return np.isin(self.cells.neighbours[pool, 1 : min(len(members), VOTERS + 1)], members).mean(axis=1)

    def test(self, members: Indices, without: NDArray[np.bool_] | None = None) -> Candidate | None:
        """None if the set shows too little to go on with. Cells marked in `without` are neither rivals nor recruits."""
        if without is not None:
            return self.assess(members, without)
        if (key := members.tobytes()) not in self.known:
            self.known[key] = self.assess(members, None)
        return self.known[key]

    def assess(self, members: Indices, without: NDArray[np.bool_] | None) -> Candidate | None:
        if len(members) < MIN_CELLS or not (contrast := self.contrast(members, without)):
            return None
        near, size, n_cells = contrast.near, len(members), len(self.cells)
        n_fitted, n_near = near.group.size, near.reference.size
        near_penalty = float(log_choose(n_fitted + n_near, n_fitted)) + np.log(n_cells / n_near)
        markers = scoring_markers(near)
        if near.log_factor < WORTH_REFINING * near_penalty or not len(markers):
            return None
        wide_log_odds = self.wide_evidence(contrast).log_factor - selection_penalty(size, n_cells) * n_fitted / size

        pool = self.pool(contrast, markers)
        if without is not None:
            pool = pool[~without[pool] | (np.arange(len(pool)) < size)]
        parts = (pool[start : start + SCORED_AT_ONCE] for start in range(0, len(pool), SCORED_AT_ONCE))
        values = ((dense_part(self.cells.values, part, markers), np.isin(part, contrast.fitted)) for part in parts)
        scores = np.concatenate([marker_scores(*part, near, markers) for part in values])
        typical, rivals = levels(scores, size)
        if typical <= 0:
            return None
        scores /= typical
        votes = self.votes(pool, members)
        return Candidate(
            members,
            without,
            near.log_factor - NEAR_PENALTY_SHARE * near_penalty,
            wide_log_odds,
            strength=near.log_factor / n_fitted,
            gap=1 - rivals / typical,
            reach=pool[scores > (1 + 2 * min(np.median(scores), 0.5)) / 3],
            carriers=np.sort(pool[scores > 0.5]),
            proposal=np.sort(pool[belongs(scores, votes, size)]),
            rivals=pool[size:][np.argsort(-(scores + VOTE_WEIGHT * votes)[size:], kind="stable")[:size]],
        )

    def cohesion(self, members: Indices) -> float:
        """Of the graph's edges that start or end at a member, the share that do both."""
        k = min(len(members), VOTERS + 1, self.cells.neighbours.shape[1])
        inside = np.isin(self.cells.neighbours[members, 1:k], members).sum()
        return float(inside / (len(members) * (k - 1) + self.cells.in_degrees[k - 2, members].sum() - inside))

    def widen(self, candidate: Candidate, largest: int) -> None:
        """Test it together with its rivals. Half of a type can settle, on markers that only that half has."""
        for _ in range(MAX_ROUNDS):
            members = np.union1d(candidate.members, candidate.rivals)
            tested = self.test(members) if len(members) <= 1.5 * largest else None
            wider = self.refine(tested.proposal) if tested else None
            if not wider or len(wider.members) <= len(candidate.members):
                return
            candidate = wider

    def refine(self, members: Indices, without: NDArray[np.bool_] | None = None) -> Candidate | None:
        """Follow the proposals. A slice of a larger type or of a continuum does not settle, and gives None."""
        for _ in range(MAX_ROUNDS):
            candidate = self.test(members, without)
            if not candidate or overlap(members, candidate.proposal) < MIN_OVERLAP:
                return None
            if np.array_equal(members, candidate.proposal):
                break
            members = candidate.proposal
        return candidate

    def grow(self, seed: Indices, largest: int) -> Candidate | None:
        """Refine a seed, which may hold only a few of a population's cells."""
        for _ in range(MAX_ROUNDS):
            candidate = self.test(seed)
            if not candidate or len(candidate.carriers) > largest:
                return None
            if len(candidate.carriers) * MIN_OVERLAP <= len(seed):
                break
            seed = candidate.carriers
        return self.refine(seed)
