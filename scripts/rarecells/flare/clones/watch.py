"""The clones of one analysis: those that its model follows, and those that its test samples turn out to have."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rarecells.arrays import Array
from rarecells.flare.clones.evidence import Evidence
from rarecells.flare.clones.scan import Scan, shares_in_controls
from rarecells.flare.fit.refine import refine
from rarecells.flare.fit.shard import Shard
from rarecells.flare.populations.labels import Labels, labels_of
from rarecells.flare.populations.model import Model, population_names
from rarecells.kernels.clones.controls import UNCALIBRATED_SCORE, Calibration, Clones, candidate_threshold, threshold
from rarecells.kernels.clones.limits import least_events
from rarecells.kernels.clones.search import MOVED_REACH, REACH, Candidate, Search
from rarecells.kernels.clones.shapes import Shapes
from rarecells.kernels.mixture.gaussians import diagonal
from rarecells.kernels.mixture.shared_shape import Mixture, smoothed_counts
from rarecells.kernels.mixture.tiles import label_events
from rarecells.kernels.populations.grouping import Groups
from rarecells.kernels.populations.partition import Partition

logger = logging.getLogger(__name__)


def as_group(clone: Shapes) -> Groups:
    return Groups(clone.shares, clone.means, diagonal(clone.covariances)).merged(np.zeros(len(clone.shares), np.int64))


@dataclass
class Watch:
    model: Model
    found: dict[str, Shapes] = field(default_factory=dict)
    scores: dict[tuple[int, str], float] = field(default_factory=dict)
    """By sample and clone."""
    hidden_scores: dict[int, float] = field(default_factory=dict)
    moved_markers: dict[int, list[str]] = field(default_factory=dict)
    n_aggregates: Counter[int] = field(default_factory=Counter)
    least_events: dict[int, int] = field(default_factory=dict)
    """By sample, as in `Evidence`."""

    @cached_property
    def followed(self) -> dict[str, Shapes]:
        return self.model.followed.by_name() if self.model.followed else {}

    @property
    def clones(self) -> dict[str, Shapes]:
        return self.followed | self.found

    @cached_property
    def calibration(self) -> Calibration:
        return self.model.calibration or Calibration(np.zeros(0), *np.zeros((2, 0), np.int64))

    @cached_property
    def normal(self) -> Shapes:
        if self.model.controls:
            return self.model.controls.normal(self.model.prior)
        mixture = self.model.mixture
        counts = smoothed_counts(mixture.counts)[:, :-1]
        return Shapes(mixture.means, mixture.covariances, (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0))

    def scan(self, shard: Shard, shifts: Array) -> Scan:
        return Scan(shard, shifts, lambda: self.normal)

    def moved_marker(self, shapes: Shapes) -> str:
        """The one that differs most from the nearest normal cells."""
        normal = self.normal.select(self.normal.separations(shapes.largest).argmin(keepdims=True))
        apart = (shapes.largest.means - normal.means) ** 2 / diagonal(shapes.largest.covariances + normal.covariances)
        return self.model.markers[int(apart.argmax())]

    def search(self, scan: Scan, samples: list[int], seed: int) -> None:
        """samples: the place of each of the scan's in the analysis. What several of them have is one clone."""
        model, least = self.model, threshold(self.calibration.scores)

        def task(search: Search) -> tuple[list[Candidate], int]:
            limit = least_events(search, least, np.random.default_rng(seed))
            return search.candidates(min(least, UNCALIBRATED_SCORE)), limit

        candidates = []
        for sample, outcome in zip(samples, scan.searches(task, model.controls, model.prior, seed), strict=True):
            own, self.least_events[sample] = outcome or ([], 0)
            candidates += [(each, sample) for each in own]
        doubtful, held_back = candidate_threshold(self.calibration.scores), list[str]()
        for (score, shapes, has_moved, n_aggregates), sample in sorted(candidates, key=lambda each: -each[0].score):
            if has_moved:
                self.moved_markers.setdefault(sample, []).append(self.moved_marker(shapes))
                continue
            if n_aggregates:
                self.n_aggregates[sample] += n_aggregates
                continue
            # Between samples a clone moves further: no normal cells show how its own markers were stained.
            reach = {name: REACH if (sample, name) in self.scores else MOVED_REACH for name in self.found}
            same = (
                name
                for name, own in self.clones.items()
                if own.separations(shapes.largest).min() < reach.get(name, REACH)
            )
            name = next(same, None)
            if score <= least and (score <= doubtful or name not in (None, *held_back)):
                self.hidden_scores.setdefault(sample, score)
                continue
            if name is None:
                name = population_names("N", as_group(shapes), first=len(self.clones) + 1)[0]
                self.found[name] = shapes
                held_back += [name] * (score <= least)
            elif name in self.found:
                self.found[name] = Shapes.joined([self.found[name], shapes]).normalised()
            self.scores.setdefault((sample, name), score)
        if new := [name for name in self.found if name not in held_back]:
            logger.info("New in the test samples: %s", ", ".join(new))

    def partition(self, sizes: Array) -> Partition:
        """The model's, and then a population for each clone. sizes: of the clones' shapes."""
        partition = self.model.partition
        for clone in self.clones.values():
            own, sizes = np.split(sizes, [len(clone.shares)])
            groups = partition.groups.joined(replace(as_group(clone), sizes=own.sum(keepdims=True) + 1e-9))
            numbers = np.append(partition.population_of, np.full(len(own), len(partition)))
            partition = replace(partition, population_of=numbers, **vars(groups))
        return partition

    def label(self, scan: Scan, mixture: Mixture) -> tuple[Mixture, list[Labels]]:
        """Adapt the mixture to the events that are in no clone. The clones' shapes become its last components."""
        model, shard, size = self.model, scan.shard, len(mixture)
        shape, chance = scan.members([*self.clones.values()])
        others = replace(shard, tiles=replace(shard.tiles, weights=shard.tiles.weights * (shape < 0)))
        mixture, coefficients, _ = refine(others, mixture, model.prior, model.options, n_fixed=size)
        component, probability = label_events(shard.tiles, coefficients, model.partition.territories())
        if self.clones:
            shapes = Shapes.joined([*self.clones.values()])
            n_shapes, is_member = len(shapes.shares), shape >= 0
            counts = shard.ranks.sum(
                np.array([np.bincount(shape[own] + 1, minlength=n_shapes + 1) for own in shard.slices])
            )
            offsets = np.zeros((len(counts), *shapes.means.shape))
            mixture = mixture.extended(shapes.means, shapes.covariances, counts[:, 1:], offsets)
            component[component == size] += n_shapes
            component[is_member], probability[is_member] = size + shape[is_member], chance[is_member]
        partition = self.partition(mixture.counts[:, size:-1].sum(axis=0))
        return mixture, labels_of(shard, component, probability, partition, mixture.shifts)

    def adapted(self, mixture: Mixture) -> Model:
        """With the clones as ordinary populations. What the tables need of the controls goes into the `evidence`."""
        return replace(
            self.model,
            mixture=mixture,
            partition=self.partition(mixture.counts[:, len(self.model.mixture) : -1].sum(axis=0)),
            populations=[*self.model.populations, *self.clones],
            controls=None,
            calibration=None,
            followed=None,
        )

    def evidence(self, is_tested: list[bool]) -> Evidence:
        clones, controls, samples = self.clones, self.model.controls, range(len(is_tested))
        return Evidence(
            is_tested,
            [[self.scores.get((sample, name), 0.0) for name in clones] for sample in samples],
            [self.hidden_scores.get(sample, 0.0) for sample in samples],
            [list(dict.fromkeys(self.moved_markers.get(sample, ()))) for sample in samples],
            [self.n_aggregates[sample] for sample in samples],
            [self.least_events.get(sample, 0) for sample in samples],
            len(self.followed),
            {name: values.tolist() for name, values in vars(Clones.of(clones)).items()} if clones else {},
            [shares_in_controls(each, controls, self.normal).tolist() if controls else [] for each in clones.values()],
            *(values.tolist() for values in vars(self.calibration).values()),
        )
