"""What became of every event."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Array, Floats, Integers, Mask, Shorts
from rarecells.flare.clones.evidence import Evidence
from rarecells.flare.fit.shard import Shard
from rarecells.flare.populations.model import Model
from rarecells.io.events import Status
from rarecells.io.results.output import replacing
from rarecells.kernels.mixture.tiles import label_events
from rarecells.kernels.populations.partition import Partition

Labels = NDArray[Any]
"""(events,) of LABEL, in the order of the file."""
LABEL = np.dtype(
    [
        ("component", np.int16),
        ("population", np.int16),
        ("probability", np.float32),
        ("status", np.uint8),
        ("at_margin", np.bool_),
        ("neighbour", np.int16),  # Outside a zoom's region: its population further up.
    ]
)

OUTLIER, OUTSIDE_REGION = 4, 5
OWN_NAMES: dict[int, str] = {Status.KEPT: "assigned", OUTLIER: "outlier", OUTSIDE_REGION: "outside_region"}
STATUS_NAMES = [OWN_NAMES.get(code) or Status(code).name.lower() for code in range(max(Status) + 1)]
GATED = [Status.KEPT, OUTLIER, OUTSIDE_REGION]
UNASSIGNED = -1


def in_region(labels: Labels) -> Mask:
    """(events,): those that match a zoom. In the whole analysis, all gated events."""
    return np.asarray((labels["status"] == Status.KEPT) | (labels["status"] == OUTLIER))


def label_shard(shard: Shard, coefficients: Array, partition: Partition, shifts: Array) -> list[Labels]:
    """Each sample's labels, on the first rank. The other ranks get empty ones."""
    return labels_of(shard, *label_events(shard.tiles, coefficients, partition.territories()), partition, shifts)


def labels_of(
    shard: Shard, component: Shorts, probability: Floats, partition: Partition, shifts: Array
) -> list[Labels]:
    labels = []
    for sample, (events, positions) in enumerate(zip(shard.slices, shard.positions(), strict=True)):
        status, rows = shard.status[sample], positions - shard.owned[sample].start
        population = partition.populations(shard.tiles.values[events], component[events], shifts[sample])
        part = np.zeros(len(status), LABEL)
        part["component"] = part["population"] = part["neighbour"] = UNASSIGNED
        part["status"] = np.where(status == Status.KEPT, OUTSIDE_REGION, status)
        part["population"][rows] = population
        part["component"][rows] = np.where(population == UNASSIGNED, UNASSIGNED, component[events])
        part["status"][rows] = np.where(population == UNASSIGNED, OUTLIER, Status.KEPT)
        part["probability"][rows] = probability[events]
        part["at_margin"][rows] = shard.tiles.weights[events] == 0
        held, repeats = np.concatenate([part[:0], *shard.ranks.collect(part)]), shard.repeats[sample]
        labels.append(held[repeats.stand_in] if repeats and len(held) else held)
    return labels


@dataclass(frozen=True)
class Assignment:
    """A model that is adapted to an analysis's samples, or fitted to a region of them, and their events' labels."""

    model: Model
    labels: list[Labels]
    answer: dict[str, Any] | None = None
    """In a zoom: its verdict, and what each sample's count is measured against."""
    cuts: dict[str, list[Any]] | None = None
    """In a zoom by signature: the columns of a table of its cuts."""
    yardstick: list[Any] | None = None
    """In a zoom: what the whole analysis judges levels against."""
    evidence: Evidence | None = None
    """Of a whole analysis: what the search for clones found."""
    roles: dict[str, str] = field(default_factory=dict)
    """In the workflow, by sample: the role that it was labelled in, which may have been guessed from its events."""

    def counts(self) -> Integers:
        """(samples, populations)"""
        slots = len(self.model.populations) + 1
        return np.array([np.bincount(each["population"] + 1, minlength=slots)[1:] for each in self.labels])

    def in_region(self) -> list[Mask]:
        return list(map(in_region, self.labels))

    def status_counts(self) -> Integers:
        """(samples, len(STATUS_NAMES))"""
        return np.array([np.bincount(each["status"], minlength=len(STATUS_NAMES)) for each in self.labels])

    def gated_counts(self) -> Integers:
        """(samples,): the valid events inside `gate` that clean-up leaves, of which every fraction is taken."""
        return self.status_counts()[:, GATED].sum(axis=1)

    def save(self, folder: Path) -> None:
        with replacing(folder) as draft:
            self.model.save(draft / "model.npz")
            for number, labels in enumerate(self.labels):
                np.save(draft / f"{number}.npy", labels)
            rest = [self.answer, self.cuts, self.yardstick, self.evidence, self.roles]
            (draft / "signature.json").write_text(json.dumps(rest, default=vars))

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = Model.load(folder / "model.npz")
        labels = [np.load(folder / f"{number}.npy", mmap_mode="r") for number in range(len(model.samples))]
        answer, cuts, yardstick, evidence, roles = json.loads((folder / "signature.json").read_text())
        return cls(model, labels, answer, cuts, yardstick, evidence and Evidence(**evidence), roles)
