"""Search all sizes for rare populations, and settle which of the overlapping candidates are called."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rarecells.arrays import Indices
from rarecells.ciara.populations.candidates import MIN_OVERLAP, Candidate, Tester, overlap, selection_penalty
from rarecells.ciara.populations.cells import MOST_COMPARED, Cells, evenly
from rarecells.ciara.populations.rarity import Rarity
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.cells.genes.evidence import MIN_CELLS
from rarecells.kernels.cells.genes.seeds import find_seeds
from rarecells.kernels.cells.graph.tree import Tree, average_linkage, rank_nodes

PATIENCE = 24
"""A ranked list is given up after this many entries in a row that lead nowhere."""
MOST_TRIED = 2000
OVERSIZE = 1.3
"""Sets up to this many times the largest rare size are tested too, so that they can stand for their own slices."""
FEWEST_COMMON = 10
"""Sets up to this size are tested however few the cells, and no common cluster starts from a smaller one."""
MOST_REACH = 1.5
"""Markers that reach more than this many times the largest rare size belong to a common type."""
SEED_CELLS = 30
MIN_GAP = 0.55
MUTUAL_PENALTY_SHARE = 0.1
MOSTLY = 0.8
ONE_TYPE = 0.4
"""The directions of cells of one type have a mean that is longer than this, and those of a mix of types cancel out."""
MIRRORED_WITHIN = 2
"""Cells of several types differ among themselves as much as their likest cells do, to within this factor."""
ISOLATED = 0.8
"""The cohesion at which the graph sets a group apart."""
LEAST_SHARED = 1 / 3
"""Two sets with this Jaccard index are versions of one population."""


def differ(cells: Cells, first: Indices, second: Indices) -> bool:
    """Whether each set has genes of its own against the other, beyond what the best cut of one type would show."""
    sizes = [min(len(part), MOST_COMPARED) for part in (first, second)]
    cost = selection_penalty(min(sizes), sum(sizes))
    factors = [cells.compare(first, second).log_factor, cells.compare(second, first).log_factor]
    return sum(factors) > cost and min(factors) > MUTUAL_PENALTY_SHARE * cost


def mirrored_share(cells: Cells, members: Indices, likest: Indices) -> float:
    """Of the main difference in genes among the members' likest cells, how much the members show too."""
    directions = cells.directions[likest]
    sides = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)[0][:, 0]
    own, theirs, beside = (sides @ cells.values[each] for each in (members, likest, cells.neighbours[likest, 1]))
    # Measured along the difference of their neighbours, whose noise is not theirs.
    return float(own @ beside / max(theirs @ beside, 1e-9))


def by_size(tree: Tree, nodes: Indices) -> Iterator[Indices]:
    """The nodes in their order, for each doubling of size."""
    size_class = np.log2(tree.size[nodes] / MIN_CELLS).astype(int)
    return (nodes[size_class == each][:MOST_TRIED] for each in np.unique(size_class))


class Distinct(NamedTuple):
    """Disjoint sets with genes of their own and a boundary."""

    rare: list[Candidate]
    """The most certain first."""
    common: list[Candidate]


@dataclass(frozen=True)
class Search:
    tester: Tester
    rarity: Rarity
    max_q_value: float

    @property
    def largest_tested(self) -> int:
        return max(int(OVERSIZE * self.rarity.most) + 1, FEWEST_COMMON)

    @cached_property
    def tree(self) -> Tree:
        cells = self.tester.cells
        return average_linkage(cells.directions, cells.neighbours, max(3 * self.rarity.largest + 30, self.rarity.most))

    @cached_property
    def ranked_nodes(self) -> Indices:
        """Those that are rare or nearly so, the best separated first."""
        nodes = rank_nodes(self.tree, self.tester.cells.neighbours, MIN_CELLS, self.largest_tested)
        is_tested = self.tree.size[nodes] <= max(OVERSIZE * self.rarity.largest + 1, FEWEST_COMMON)
        is_tested[~is_tested] = [self.rarity.excess(self.tree.cells(node)) <= OVERSIZE for node in nodes[~is_tested]]
        return nodes[is_tested]

    def is_significant(self, candidate: Candidate | None) -> bool:
        return candidate is not None and candidate.q_value <= self.max_q_value

    def follow(self, ranked: Indices | list[Indices], settle: Callable[[Any], Candidate | None]) -> Iterator[Candidate]:
        for start in range(0, len(ranked), PATIENCE):
            settled = map_threads(settle, ranked[start : start + PATIENCE])
            found = [candidate for candidate in settled if candidate and self.is_significant(candidate)]
            if not found:
                return
            yield from found

    @cached_property
    def settled(self) -> list[Candidate]:
        """What each start settled on, if that is significant. Several starts may give the same set."""
        cells, most = self.tester.cells, self.largest_tested
        found: list[Candidate] = []
        for nodes in by_size(self.tree, self.ranked_nodes):
            found += self.follow(nodes, lambda node: self.tester.refine(self.tree.cells(node)))
        seeds = find_seeds(self.tester.top_cells[:, :SEED_CELLS], len(cells), MOST_TRIED)
        found += self.follow(seeds, lambda seed: self.tester.grow(seed, most))
        # Batch correction may scatter a sorted sample among other cells, so that no node holds it.
        sorted_samples = [batch for batch in cells.by_batch if self.rarity.excess(batch) <= OVERSIZE]
        found += self.follow(sorted_samples, self.tester.refine)
        return found

    @cached_property
    def settled_beside(self) -> Callable[[Candidate], list[Candidate]]:
        return overlapping(self.settled, len(self.tester.cells))

    def best_version(self, call: Candidate, beside: list[Candidate], is_taken: NDArray[np.bool_]) -> Candidate:
        """Markers leave its edge open, so take the version that markers and graph together set apart most clearly."""
        versions = [
            each
            for each in beside
            if overlap(each.members, call.members) >= LEAST_SHARED
            and not is_taken[each.members].any()
            and each.gap >= MIN_GAP
            and overlap(each.members, each.proposal) >= MIN_OVERLAP
            and not np.isin(np.setdiff1d(call.members, each.members), each.proposal).any()
            and self.is_rare(each)
            and not self.is_one_batch_of(each, [call])
        ]
        cohesions = [(each, self.tester.cohesion(each.members)) for each in (call, *versions)]
        # A type that the graph already sets apart is not given up for the lineage that holds it.
        isolated = [pair for pair in cohesions if pair[1] >= ISOLATED and pair[0].strength >= MOSTLY * call.strength]
        smallest = min((len(each.members) for each, _ in isolated), default=0)
        isolated = [pair for pair in isolated if MIN_OVERLAP * len(pair[0].members) <= smallest]
        return max(isolated or cohesions, key=lambda pair: pair[0].gap * pair[1])[0]

    def tested_beside(self) -> Callable[[Candidate], list[Candidate]]:
        tested = strongest_first(each for each in self.tester.known.values() if each and self.is_significant(each))
        return overlapping(tested, len(self.tester.cells))

    def split(self, whole: Candidate, parts: list[Candidate]) -> list[Candidate]:
        """Cut a candidate into the populations that it holds, along the parts that lie furthest from the rest."""
        cells, cuts = self.tester.cells, []
        for part in parts:
            inside = np.intersect1d(part.members, whole.members, assume_unique=True)
            rest = np.setdiff1d(whole.members, inside, assume_unique=True)
            if (
                len(inside) >= max(MIN_CELLS, MOSTLY * len(part.members))
                and len(rest) >= MIN_CELLS
                and cells.share_batches(inside, rest)
            ):
                cuts.append((1 - float(cells.centre(inside) @ cells.centre(rest)), inside, rest, part))
        cuts.sort(key=lambda cut: -cut[0])
        for _, inside, rest, _ in cuts[:PATIENCE]:
            if differ(cells, inside, rest):
                halves = [half for half in map(self.tester.test, (inside, rest)) if half and self.is_significant(half)]
                return [piece for half in halves for piece in self.split(half, [cut[3] for cut in cuts])]
        return [whole]

    def is_one_batch_of(self, part: Candidate, others: list[Candidate]) -> bool:
        """Whether another candidate holds this one, and beside it only the same cells of other batches."""
        cells = self.tester.cells
        for whole in others if len(cells.by_batch) > 1 else ():
            rest = np.setdiff1d(whole.members, part.members, assume_unique=True)
            holds_it = len(whole.members) - len(rest) >= MOSTLY * len(part.members)
            is_clearer = whole.gap > part.gap and len(rest) >= MIN_CELLS
            if holds_it and is_clearer and not cells.share_batches(part.members, rest):
                return True
        return False

    def is_whole_batch(self, members: Indices) -> bool:
        """Whether they fill their batch and resemble several types. A sorted sample fills its batch with one."""
        cells = self.tester.cells
        if 2 * len(members) < len(cells.by_batch[np.bincount(cells.batches[members]).argmax()]):
            return False
        others, some = np.delete(np.arange(len(cells)), members), evenly(members, SEED_CELLS)
        likest = others[(cells.directions[some] @ cells.directions[others].T).argmax(axis=1)]
        if np.linalg.norm(cells.directions[likest].mean(axis=0)) >= ONE_TYPE:
            return False
        # A type with no relative in the data is nearest to all sorts of cells too, but by chance.
        return 1 / MIRRORED_WITHIN <= mirrored_share(cells, some, likest) <= MIRRORED_WITHIN

    def is_rare(self, candidate: Candidate, share: float = 1) -> bool:
        """share: of the cells that are left, in a subsample."""
        excess = self.rarity.excess
        return excess(candidate.members) <= share and excess(candidate.reach) <= MOST_REACH * share

    def disjoint_candidates(self) -> list[Candidate]:
        settled = strongest_first(
            {each.members.tobytes(): each for each in self.settled if each.gap >= MIN_GAP}.values()
        )
        settled_beside, parts_beside = overlapping(settled, len(self.tester.cells)), self.tested_beside()
        is_taken = np.zeros(len(self.tester.cells), bool)
        calls: list[Candidate] = []
        for whole in settled:
            if self.is_one_batch_of(whole, settled_beside(whole)) or self.is_whole_batch(whole.members):
                continue
            is_free = ~is_taken[whole.members]
            candidate: Candidate | None = whole
            if not is_free.all():
                if is_free.mean() < MOSTLY:
                    continue
                candidate = self.tester.refine(whole.members[is_free], is_taken.copy())
            if not candidate or not self.is_significant(candidate) or candidate.gap < MIN_GAP:
                continue
            is_taken[candidate.members] = True
            calls += self.split(candidate, parts_beside(candidate))
        return calls

    def populations(self) -> Distinct:
        found, is_taken = self.disjoint_candidates(), np.zeros(len(self.tester.cells), bool)
        for each in found:
            is_taken[each.members] = True
        rare = list(filter(self.is_rare, found))
        calls: list[Candidate] = []
        for call in rare:
            if self.tester.cohesion(call.members) < ISOLATED:
                self.tester.widen(call, min(int(len(call.members) / LEAST_SHARED), self.rarity.most))
        beside = self.tested_beside()
        for call in rare:
            is_taken[call.members] = False
            best = self.best_version(call, beside(call), is_taken)
            is_taken[best.members] = True
            calls += [call] if best is call else filter(self.is_rare, self.split(best, beside(best)))
        common = [each for each in found if self.rarity.excess(each.members) > 1]
        return Distinct(sorted(calls, key=lambda call: -call.log_odds), common)


def overlapping(candidates: list[Candidate], n_cells: int) -> Callable[[Candidate], list[Candidate]]:
    """A look-up of the candidates that share a cell with a given one, in their order."""
    cells = np.concatenate([np.zeros(0, np.intp), *(candidate.members for candidate in candidates)])
    owners = np.repeat(np.arange(len(candidates)), [len(candidate.members) for candidate in candidates])
    by_cell = csr_array((np.ones(len(cells), bool), (cells, owners)), shape=(n_cells, len(candidates)))
    return lambda given: [candidates[owner] for owner in np.unique(by_cell[given.members].indices)]


def strongest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.strength, candidate.members.tobytes()))
