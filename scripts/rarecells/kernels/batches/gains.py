"""Find the samples in which a detector was set brighter or dimmer, whatever their batch.

A gain multiplies every cell's value, so it widens the negative cells too. Cells that respond leave those as they are.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rarecells.arrays import Array, Floats
from rarecells.kernels.batches.alignment import FEWEST_EVENTS, Deal
from rarecells.kernels.batches.landmarks import Landmarks, thinned
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.scaling import Scaling, marker_profiles

SEARCH = np.log(4) * np.outer([1, 0.5, 0.3, 0.15, 0.08], np.linspace(-1, 1, 7))
"""The changes of log gain that each step tries."""
SMALLEST_GAIN = 1.4
LEFT_OVER = 0.55
"""A gain must leave less than this share of the misfit that a shift alone leaves, in places and in widths."""
TOLERANCE = 0.1
"""In standard deviations. Larger misses count less and less."""


def misfits(found: Array, log_gains: Array, landmarks: Landmarks, influence: Array, scaling: Scaling) -> Array:
    """(3, G, D): for each of the log gains (G, D), the best shift, and what it leaves of places and of widths.

    found: (D, K, Q), a sample's landmarks.
    """
    flat = found.reshape(len(found), -1).T
    dimmed = np.array([scaling.without_gain(flat, gains).T for gains in np.exp(log_gains)])
    misses = dimmed.reshape(-1, *found.shape) - landmarks.quantiles
    places, shifts = misses.mean(axis=-1), np.zeros(log_gains.shape)
    for _ in range(3):
        weights = influence / np.hypot(places - shifts[..., None], TOLERANCE) + 1e-12
        shifts = (weights * places).sum(axis=-1) / weights.sum(axis=-1)
    left = np.stack([(places - shifts[..., None]) ** 2, misses.var(axis=-1)])
    return np.vstack([shifts[None], (np.log1p(left / TOLERANCE**2) * influence).sum(axis=-1)])


def gains_against(landmarks: Landmarks, values: Floats, scaling: Scaling) -> Array:
    """(D,), from a uniform draw of one sample's standardised events (events, D). Exactly 1 where none is evident."""
    values, markers, log_gains = thinned(values), np.arange(values.shape[1]), np.zeros(values.shape[1])
    if len(values) < FEWEST_EVENTS:
        return np.exp(log_gains)
    aligned: Array = values
    for changes in SEARCH:
        found, influence = landmarks.found_in(values, aligned)
        shifts, places, widths = misfits(found, log_gains + changes[:, None], landmarks, influence, scaling)
        best = (places + widths).argmin(axis=0)
        log_gains += changes[best]
        aligned = scaling.without_gain(values, np.exp(log_gains)) - shifts[best, markers]
    left = misfits(found, np.outer([1, 0], log_gains), landmarks, influence, scaling)[1:]
    is_evident = (left[:, 0] < LEFT_OVER * left[:, 1]).all(axis=0) & (np.abs(log_gains) > np.log(SMALLEST_GAIN))
    return np.exp(log_gains * is_evident)


def sample_gains(sketches: Sequence[Floats], scaling: Scaling, seed: int, deal: Deal) -> Array:
    """(samples, D), against the most typical sample. sketches: a uniform draw of each one's standardised events."""
    profiles = np.array([marker_profiles(values).ravel() for values in sketches])
    sizes = np.array(list(map(len, sketches)))
    typical = int(np.argmax(profiles @ profiles.mean(axis=0) * (sizes >= np.median(sizes) / 2)))
    if len(sketches) == 1 or sizes[typical] < FEWEST_EVENTS:
        return np.ones_like(scaling.gains)
    landmarks = Landmarks.of(thinned(sketches[typical]), seed)
    gains = partial(gains_against, landmarks, scaling=scaling)
    return np.array(deal(lambda some: map_threads(gains, some), sketches))
