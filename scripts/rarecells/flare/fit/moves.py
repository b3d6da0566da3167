"""Births, splits, merges and deletions: how the model finds its own size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarecells.arrays import Array
from rarecells.flare.fit.members import Members
from rarecells.flare.ranks import Ranks
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture import seeds
from rarecells.kernels.mixture.gaussians import inverse, log_peaks, summed_features, to_coefficients
from rarecells.kernels.mixture.shared_shape import Mixture, ShapePrior, fit_gaussians, information_per_count
from rarecells.kernels.mixture.trials import Trial, complexity, run_trials

MARGIN = 5.0
"""The nats that a new component must gain. It is kept while it gains any, so chance cannot add and drop it in turn."""


class Move(NamedTuple):
    kind: str
    gain: float
    touched: tuple[int, ...]
    """No two moves of a round may share a component, since each was judged with the others unchanged."""
    removed: tuple[int, ...]
    added: tuple[Array, Array, Array, Array] | None = None
    """The arguments of `Mixture.extended`."""


@dataclass(frozen=True)
class Proposer:
    """Proposes and judges one round's moves. The first `n_fixed` components can only give birth."""

    members: Members
    prior: ShapePrior
    min_events: int
    n_fixed: int
    seeds: tuple[int, ...]

    @property
    def mixture(self) -> Mixture:
        return self.members.mixture

    def centre(self, component: int) -> Array:
        return (
            self.mixture.means[component] if component < len(self.mixture) else np.zeros_like(self.prior.noise_variance)
        )

    def growth_trials(self, component: int) -> Iterator[Trial]:
        values, weights = self.members.values(component) - self.centre(component), self.members.weights(component)
        if len(values) < max(self.min_events, seeds.SEED_EVENTS):
            return
        rng, origin = np.random.default_rng([*self.seeds, component]), np.zeros(values.shape[1])
        if component == len(self.mixture):
            flat = to_coefficients(origin, np.diag(origin), np.array(self.prior.background))
            for _ in range(3):
                some = rng.permutation(len(values))
                seed = seeds.among_misfits(values[some], np.zeros(len(values)), self.prior.variances)
                yield Trial(values[some], weights[some], seed, flat)
            return
        covariance = self.mixture.covariances[component]
        precision = inverse(covariance)
        is_fixed = component < self.n_fixed
        fixed = (
            to_coefficients(origin, precision, log_peaks(precision, self.prior.noise_variance)) if is_fixed else None
        )
        misfit = (values @ precision * values).sum(axis=1)
        # Every other round has the events of the one before, and would find the same misfits.
        if is_fixed or self.seeds[-1] % 2 == 0:
            yield Trial(values, weights, seeds.among_misfits(values, misfit, self.prior.variances), fixed)
        else:
            yield Trial(values, weights, seeds.at_densest(values, weights, covariance, rng))
        if is_fixed:
            yield Trial(values, weights, misfit > np.median(misfit), fixed)
        elif rng.random() < 2 / 3:
            yield Trial(values, weights, seeds.marker_cut(values, weights, rng))
        else:
            yield Trial(values, weights, seeds.long_axis_cut(values, covariance, rng))

    def growths(self, components: Sequence[int]) -> list[list[Move]]:
        """For each component, the splits and births that would pay."""
        proposed = map_threads(lambda each: [(each, trial) for trial in self.growth_trials(each)], components)
        trials = [each for own in proposed for each in own]
        moves: dict[int, list[Move]] = {component: [] for component in components}
        for (parent, trial), verdict in zip(trials, run_trials([each for _, each in trials], self.prior), strict=True):
            children = [0, 1] if trial.fixed is None else [1]
            if verdict.gain < MARGIN or verdict.counts[children].min() < self.min_events - 0.5:
                continue
            is_background = parent == len(self.mixture)
            offsets = np.zeros_like(self.mixture.shifts) if is_background else self.mixture.offsets[:, parent]
            added = (
                verdict.means[children] + self.centre(parent),
                verdict.covariances[children],
                np.outer(self.mixture.counts[:, parent], verdict.counts[children] / verdict.counts.sum()),
                np.stack([offsets] * len(children), axis=1),
            )
            kind, removed = ("split", (parent,)) if trial.fixed is None else ("birth", ())
            moves[parent].append(Move(kind, verdict.gain, (parent,), removed, added))
        return list(moves.values())

    def merge_candidates(self) -> list[tuple[int, int]]:
        """Each component with the one that it shares most of its events with."""
        free = slice(self.n_fixed, len(self.mixture))
        shared, sizes = self.members.confusion()[free, free], self.members.totals(1.0)[free]
        if not len(sizes):
            return []
        overlap = shared / np.sqrt(np.outer(sizes + 1, sizes + 1))
        np.fill_diagonal(overlap, 0)
        pairs = {(min(one, other), max(one, other)) for one, other in enumerate(overlap.argmax(axis=1).tolist())}
        return [
            (one + self.n_fixed, other + self.n_fixed) for one, other in sorted(pairs) if overlap[one, other] > 0.01
        ]

    def merge_trial(self, pair: tuple[int, int]) -> tuple[Trial, Array]:
        """And the summed features of all its events."""
        values = np.concatenate([self.members.values(each) for each in pair]) - self.centre(pair[0])
        weights = np.concatenate([self.members.weights(each) for each in pair])
        seed = np.repeat([False, True], [len(self.members.of[each]) for each in pair])
        return Trial(values, weights, seed), summed_features(values, weights)

    def merges(self, pairs: Sequence[tuple[int, int]]) -> list[Move]:
        """What merging each pair would gain; mostly less than nothing."""
        trials, moves = map_threads(self.merge_trial, pairs), []
        verdicts = run_trials([trial for trial, _ in trials], self.prior)
        for pair, (trial, moments), verdict in zip(pairs, trials, verdicts, strict=True):
            information = information_per_count(
                np.array([trial.weights.sum()]), np.array([trial.weights @ trial.weights])
            )
            size, mean, scatter = fit_gaussians(moments[None], information, self.prior)
            counts = self.mixture.counts[:, pair, None] + 1e-9
            offsets = (counts * self.mixture.offsets[:, pair]).sum(axis=1) / counts.sum(axis=1)
            added = (
                mean + self.centre(pair[0]),
                self.prior.covariances(size, scatter),
                counts.sum(axis=1),
                offsets[:, None],
            )
            moves.append(Move("merge", -verdict.gain, pair, pair, added))
        return moves

    def deletions(self) -> Iterator[Move]:
        """Components that are too small, or whose events the others explain at less than their cost."""
        members = self.members
        lead = members.lead.astype(np.float64).clip(-10, 1e4)
        counts = members.totals(1.0)[:-1]
        information = information_per_count(
            counts, members.totals(members.subset.tiles.weights.astype(np.float64))[:-1]
        )
        # Over events drawn with probability r, this estimates Σ −ln(1 − r) − r, the fall in log likelihood.
        losses = members.totals(np.logaddexp(0, lead) * (1 + np.exp(-lead)) - 1)[:-1]
        gains = (
            complexity(np.maximum(information * counts, 1), self.mixture.covariances, self.prior) - information * losses
        )
        for component in range(self.n_fixed, len(self.mixture)):
            if self.mixture.counts[:, component].sum() < self.min_events - 1:
                yield Move("deletion", np.inf, (component,), (component,))
            elif gains[component] > 0:
                heirs = np.bincount(members.rival[members.of[component]], minlength=1)
                yield Move("deletion", gains[component], (component, int(heirs.argmax())), (component,))


def choose(growths: list[Move], shrinkages: list[Move], room: int) -> list[Move]:
    """The best moves that do not clash. At the limit of size, a cheap merge makes way for a much better component."""
    chosen: list[Move] = []

    def take(move: Move) -> bool:
        is_free = not any(set(move.touched) & set(other.touched) for other in chosen)
        if is_free:
            chosen.append(move)
        return is_free

    shrinkages = sorted(shrinkages, key=lambda move: -move.gain)
    # Only half of the room is used, so that what later rounds uncover still finds some.
    room = (room + sum(take(move) for move in shrinkages if move.gain > 0) + 1) // 2
    for move in sorted(growths, key=lambda move: -move.gain):
        if take(move):
            room -= 1
            if room < 0 and not any(take(other) for other in shrinkages if -2 * other.gain < move.gain):
                chosen.pop()
                break
    return chosen


def make_moves(proposer: Proposer, max_components: int, ranks: Ranks, *, grow: bool) -> tuple[Mixture, Counter[str]]:
    """The mixture after one round of moves, and how many there were of each kind."""
    mixture = proposer.mixture
    by_size = np.argsort([-len(events) for events in proposer.members.of], kind="stable").tolist()
    growths = [move for moves in ranks.deal(proposer.growths, by_size if grow else []) for move in moves]
    shrinkages = [*ranks.deal(proposer.merges, proposer.merge_candidates()), *proposer.deletions()]
    moves = choose(growths, shrinkages, max_components - len(mixture))
    kept = np.setdiff1d(np.arange(len(mixture)), [each for move in moves for each in move.removed])
    changed = mixture.select(kept)
    for move in moves:
        if move.added:
            changed = changed.extended(*move.added)
    return (changed, Counter(move.kind for move in moves)) if len(changed) else (mixture, Counter())
