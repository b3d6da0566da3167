"""Each batch's curves: what its samples share against those of a reference batch, in like conditions.

All samples of a batch get the same curves, so whatever differs within a batch is kept.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from rarecells.arrays import Array, Floats, Mask
from rarecells.kernels.batches.curves import Standard, rising
from rarecells.kernels.batches.landmarks import MOST_EVENTS, Landmarks, thinned
from rarecells.kernels.batches.layout import Design, Layout, Names
from rarecells.kernels.cells.blocks import map_threads

FEWEST_EVENTS = 200
"""A smaller sample is aligned with its batch, but has no say."""
REFERENCE_EVENTS = 5 * MOST_EVENTS
STANDARD_ERRORS = 2
"""A marker is aligned in a batch that lies this far off, as judged by how samples differ within batches."""
NEGLIGIBLE = 0.05
"""In standard deviations of the marker."""
UNSEEN = "\n"
"""The condition of a new sample of which nothing is known. No sheet can hold it."""

Deal = Callable[[Callable[[Sequence[Any]], list[Any]], Sequence[Any]], list[Any]]


def pooled(sketches: Sequence[Floats], is_chosen: Mask, most: int) -> Floats:
    return thinned(np.concatenate(list(compress(sketches, is_chosen))), most)


def measure(standard: Standard, sketches: Sequence[Floats], deal: Deal) -> Floats:
    return np.array(deal(lambda some: map_threads(standard.moves, some), sketches), np.float32)


def reference_batch(sketches: Sequence[Floats], design: Design, seed: int) -> str:
    """Of the larger batches, that whose cell types lie best apart. Alignment can merge values, but not part them."""
    batches, layout = design[:, 0], Layout.of(design)
    names, sizes = np.unique(batches, return_counts=True)
    # A batch that cannot be compared with the others would leave them all unaligned.
    gained = np.array([layout.contrasts(at).any(axis=1) @ (sizes * (names != "")) for at in range(len(names))])
    reach = np.where(gained > 0, gained + sizes, 1) * (names != "")
    names, sizes = names[reach == reach.max()], sizes[reach == reach.max()]
    candidates = names[sizes >= np.maximum(sizes.max() / 2, np.minimum(sizes.max(), 2))]
    events = [pooled(sketches, batches == name, MOST_EVENTS) for name in candidates]
    return str(candidates[np.argmin([Landmarks.of(values, seed).unexplained(values) for values in events])])


@dataclass(frozen=True)
class Alignment(Standard):
    """Shapes use S for a set of curves: (1 + lineages, D, knots)."""

    reference: str
    design: Design
    """Of the training samples that had a say."""
    measured: Floats
    """(those samples, S): their `moves`."""
    aligned_as: Names
    """(the model's samples,): the batch whose curves each gets. Empty if its own cannot be compared."""
    effects: Floats
    """(the model's samples, S): that batch's moves, which are taken away."""

    @classmethod
    def trained(cls, sketches: Sequence[Floats], design: Design, seed: int, deal: Deal) -> Self | None:
        """sketches: a uniform draw of each sample's standardised events. deal: as `Ranks.deal`."""
        heard = np.flatnonzero([len(each) >= FEWEST_EVENTS for each in sketches]).tolist()
        sketches, batches = [sketches[at] for at in heard], design[heard, 0]
        if not any(batches):
            return None
        reference = reference_batch(sketches, design[heard], seed)
        values = pooled(sketches, batches == reference, REFERENCE_EVENTS)
        parts: dict[str, Any] = vars(Landmarks.of(values, seed)) | {"floors": values.min(axis=0).astype(np.float64)}
        measured = measure(Standard(**parts), sketches, deal)
        unused = cls(
            **parts,
            reference=reference,
            design=design[heard],
            measured=measured,
            aligned_as=batches[:0],
            effects=measured[:0],
        )
        return unused.of_batches(design[:, 0].tolist(), unused.batch_effects(design[heard], measured))

    def sizes(self, moves: Array) -> Array:
        """(..., D), from (..., S): the mean square of how far they move the reference's events."""
        return (moves**2 * self.support).sum(axis=(-3, -1))

    def batch_effects(self, design: Design, measured: Array) -> dict[str, Array]:
        """The moves (S) of each named batch that can be compared with the reference."""
        layout, names = Layout.of(design), np.unique(design[:, 0]).tolist()
        weights = layout.contrasts(names.index(self.reference))
        effects = np.tensordot(weights @ layout.members, measured, 1)
        residuals, dof = layout.residuals(measured)
        errors = np.outer((weights**2).sum(axis=1), self.sizes(residuals).sum(axis=0) / max(dof, 1))
        effects *= (self.sizes(effects) > np.maximum(STANDARD_ERRORS**2 * errors, NEGLIGIBLE**2))[:, None, :, None]
        is_compared = weights.any(axis=1) | np.equal(names, self.reference)
        return {name: effects[at] for at, name in enumerate(names) if name and is_compared[at]}

    def of_batches(self, batches: Sequence[str], effects: Mapping[str, Array]) -> Self:
        own = np.array([effects.get(name, np.zeros(self.support.shape)) for name in batches], np.float32)
        return replace(self, aligned_as=np.where(np.isin(batches, list(effects)), batches, ""), effects=own)

    def of_samples(self, rows: Sequence[int]) -> Self:
        return replace(self, aligned_as=self.aligned_as[rows], effects=self.effects[rows])

    def joined(self, *others: Self) -> Self:
        """With the samples of other alignments to the same reference."""
        names, effects = zip(*((each.aligned_as, each.effects) for each in (self, *others)), strict=True)
        return replace(self, aligned_as=np.concatenate(names), effects=np.concatenate(effects))

    def of_new_samples(self, sketches: Sequence[Floats], design: Design, deal: Deal) -> Self:
        """For samples that were not trained on. The training batches keep their curves."""
        measured, is_heard = measure(self, sketches, deal), np.array(list(map(len, sketches))) >= FEWEST_EVENTS
        batches, conditions, subjects = design.T
        is_known = (conditions != "") | ((subjects != "") & np.isin(subjects, self.design[:, 2]))
        design = np.column_stack([batches, np.where(is_known, conditions, UNSEEN), subjects])
        later = is_heard & (batches != "") & ~np.isin(batches, self.design[:, 0])
        trained = self.batch_effects(self.design, self.measured)
        effects = self.batch_effects(
            np.vstack([self.design, design[later]]), np.vstack([self.measured, measured[later]])
        )
        effects |= trained

        def closest(name: str, own: Array) -> str:
            # Another experiment may use a training batch's name, and a sample without one may belong to any.
            choices = [name, self.reference] if name in trained else [name] if name else [*trained]
            return min(choices, key=lambda each: self.sizes(own - effects.get(each, 0)).sum())

        named = zip(batches.tolist(), measured, is_heard, strict=True)
        return self.of_batches([closest(name, own) if heard else name for name, own, heard in named], effects)

    def remove(self, values: Floats, sample: int) -> None:
        """In place, from standardised events (events, D) of that sample of the model."""
        if self.effects[sample].any():
            self.align(values, rising(self.knots + self.effects[sample], self.knots))
