"""Store an analysis's clones in its model, to count them in later samples."""

from dataclasses import replace
from itertools import compress

from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.model import Model
from rarecells.flare.populations.naming import Naming
from rarecells.kernels.clones.controls import Clones
from rarecells.kernels.clones.shapes import Shapes


def following(trained: Model, assignment: Assignment, naming: Naming) -> Model:
    """Those that were followed or have been named; or else all but the candidates. Clones with one name become one."""
    assert assignment.evidence
    name_of = {own: naming.names[row] for own, row in zip(naming.model.populations, naming.merged_into, strict=True)}
    clones, normal = assignment.evidence.shapes(), {name_of[each] for each in trained.populations}
    chosen = [own for place, own in enumerate(clones) if place < assignment.evidence.n_followed or name_of[own] != own]
    parts: dict[str, list[Shapes]] = {}
    for own in [own for own in chosen if name_of[own] not in normal] or compress(
        clones, ~assignment.evidence.is_candidate
    ):
        if name_of[own] not in normal:
            parts.setdefault(name_of[own], []).append(clones[own])
    joined = {name: Shapes.joined(own).normalised() for name, own in parts.items()}
    return replace(trained, followed=Clones.of(joined) if joined else None)
