"""Which populations are findings, and how far each can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from rarecells.arrays import Array, Integers, Mask
from rarecells.comparing import ranking
from rarecells.comparing.ranking import Q_VALUE
from rarecells.flare.fit.shard import CHUNK
from rarecells.flare.populations.labels import UNASSIGNED, Assignment
from rarecells.flare.populations.levels import Drawn, aligned
from rarecells.flare.populations.naming import Naming
from rarecells.flare.populations.tree import share_of_continuum
from rarecells.io.events import Sample
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.populations.apartness import Halves, Vicinity

NO_ARTEFACT = {"", "new", "one-sample"}
"""What only one sample holds may be that patient's own cells."""
LEAST_STABILITY = 0.9
LARGEST_SHOULDER = 0.1
"""A subset with more of its continuum than this is the bulk of it, and cannot stand apart from its own flanks."""
STABILITY_WEIGHTS = np.array([-2.3, -0.6, 0.8])
"""A logistic regression on 1, the log of doubt and the z-score of standing apart; see docs/flare-measurements.md."""


def with_all_of(vicinity: Vicinity, drawn: Drawn, assignment: Assignment, samples: Sequence[Sample]) -> Drawn:
    """The drawn events outside the vicinity, and every event inside it."""

    def near(chunk: tuple[int, int]) -> tuple[Array, Array, Integers]:
        place, start = chunk
        population = assignment.labels[place]["population"]
        rows = start + np.flatnonzero(population[start : start + CHUNK] >= 0)
        values = aligned(assignment.model, place, samples[place].markers_at(rows))
        is_near = vicinity.holds(values)
        return values[is_near], np.ones(is_near.sum()), population[rows[is_near]]

    sizes = [0 if sample.is_control else sample.n_events for sample in samples]
    parts = map_threads(near, [(place, start) for place, size in enumerate(sizes) for start in range(0, size, CHUNK)])
    is_far = ~vicinity.holds(drawn.values)
    far = drawn.values[is_far], drawn.weights[is_far], drawn.populations[is_far]
    return Drawn(*map(np.concatenate, zip(far, *parts, strict=True)))


def with_neighbours(assignment: Assignment) -> Assignment:
    """A zoom, with the populations around its region after its own. Only its labels and their number are right."""
    model, labels = assignment.model, [np.array(each) for each in assignment.labels]
    for each in labels:
        is_outside = each["neighbour"] != UNASSIGNED
        each["population"][is_outside] = len(model.populations) + each["neighbour"][is_outside]
    n_neighbours = 1 + max(each["neighbour"].max(initial=UNASSIGNED) for each in labels)
    return Assignment(replace(model, populations=model.populations + [""] * n_neighbours), labels)


def apartness(drawn: Drawn, assignment: Assignment, samples: Sequence[Sample], naming: Naming) -> Array:
    """(populations,): p-values."""
    shares, prior, merged_into = share_of_continuum(naming), naming.model.prior, naming.merged_into
    if any((labels["neighbour"] != UNASSIGNED).any() for labels in assignment.labels):
        assignment = with_neighbours(assignment)
        drawn = Drawn.of(assignment, samples)
    n_neighbours = len(assignment.model.populations) - len(merged_into)
    merged_into = np.append(merged_into, len(shares) + np.arange(n_neighbours))
    if vicinity := Vicinity.of(drawn.values, drawn.weights, merged_into[drawn.populations], prior):
        drawn = with_all_of(vicinity, drawn, assignment, samples)
    halves = Halves.of(drawn.values, drawn.weights, merged_into[drawn.populations], len(shares) + n_neighbours, prior)
    is_tested = np.append((shares == 1) | (shares < LARGEST_SHOULDER), np.zeros(n_neighbours, bool))
    return halves.p_values(is_tested)[: len(shares)]


def doubts(assignment: Assignment, samples: Sequence[Sample], naming: Naming) -> Array:
    """(populations,): the mean probability that its events belong to another distinct population."""
    size, sums = len(naming.merged_into) + 1, np.zeros((2, len(naming.names)))
    for labels in compress(assignment.labels, [not sample.is_control for sample in samples]):
        for total, weights in zip(sums, (1 - labels["probability"], None), strict=True):
            total += np.bincount(naming.merged_into, np.bincount(labels["population"] + 1, weights, size)[1:])
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def stability(doubt: Array, p_values: Array) -> Array:
    """The chance that a fit with another seed has a population that matches at an F1 of 0.75."""
    evidence = -ndtri(np.nan_to_num(p_values, nan=1))
    return expit(STABILITY_WEIGHTS @ [np.ones(len(doubt)), np.log(doubt.clip(1e-3, 1)), evidence.clip(0, 5)]).round(2)


def q_values(p_values: Array, is_rare: Mask) -> Array:
    """Benjamini–Hochberg. The rare populations are a family apart, or the common ones would make it lenient."""
    adjusted = np.empty_like(p_values)
    for family in (is_rare, ~is_rare):
        adjusted[family] = ranking.q_values(p_values[family])
    return adjusted


def with_findings(populations: pd.DataFrame, p_values: Array, doubt: Array, contrasts: pd.DataFrame) -> pd.DataFrame:
    """populations: with `rare` and `flags`. p_values: for standing apart."""
    flags = [set(each.split(",")) for each in populations["flags"]]
    is_rare = (populations["rare"] & (populations["n_events"] > 0)).to_numpy()
    q_value, chance = q_values(p_values, is_rare), stability(doubt, p_values)
    reasons = {
        "apart": (q_value <= Q_VALUE) & (chance > LEAST_STABILITY),
        "changed": populations["population"].isin(contrasts["population"][contrasts["q_value"] <= Q_VALUE]),
        "new": ["new" in each for each in flags],
    }
    holds = np.column_stack([*reasons.values()])
    return populations.assign(
        finding=is_rare & holds.any(axis=1) & [each <= NO_ARTEFACT for each in flags],
        evidence=[",".join(np.array([*reasons])[row]) for row in holds],
        q_value=q_value,
        stability=chance,
    )
