"""Learn how unusual a normal donor looks, by leaving each control out in turn."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from rarecells.flare.clones.scan import Scan
from rarecells.flare.fit.refine import refine
from rarecells.flare.fit.shard import Shard
from rarecells.flare.fit.subset import informative_subset
from rarecells.flare.populations.labels import Assignment, label_shard
from rarecells.flare.populations.model import Model
from rarecells.flare.ranks import ALONE, Ranks
from rarecells.io.events import Sample
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.clones.controls import Calibration, Controls, threshold
from rarecells.kernels.mixture.tiles import label_events, one_blas_thread

logger = logging.getLogger(__name__)

MOST_LEFT_OUT = 39
"""Enough for an error rate of 5%. Each costs a pass over the events of all the others."""
FEWEST_EVENTS = 100
"""A smaller control scores 0 whoever it is from, and would only flatter the error rate."""


@one_blas_thread()
def calibrate(model: Model, samples: Sequence[Sample], seed: int, ranks: Ranks = ALONE) -> Model:
    """samples: those that the model was trained on, in that order."""
    shard, prior, shifts = Shard.read(samples, ranks), model.prior, model.mixture.shifts
    shard.standardise(model.scaling)
    _, coefficients, _ = refine(shard, model.mixture, prior, model.options, n_fixed=len(model.mixture))
    labelled = Assignment(model, label_shard(shard, coefficients, model.partition, shifts))
    tiles = informative_subset(shard.with_saturated(), model.mixture, prior, model.options.subset_size, seed).tiles
    components = label_events(tiles, coefficients, np.arange(len(model.mixture) + 1))[0]
    controls = Controls(
        (tiles.values - shifts[tiles.groups]).clip(-1e4, 1e4).astype(np.float16),
        tiles.weights,
        tiles.groups,
        np.where(components < len(model.mixture), components, -1),
    )

    def score(donor: int) -> float:
        logger.debug("Searching %s against the other controls", samples[donor].name)
        others = controls.without(donor)
        scan = Scan(shard.of_sample(donor), shifts[[donor]], cache(partial(others.normal, prior)))
        [found] = scan.searches(lambda search: search.candidates(0), others, prior, seed)
        return max((each.score for each in found or () if each.is_clone), default=0)

    totals, scores = ranks.sum(labelled.gated_counts()), []
    donors = np.intersect1d(controls.donors, np.flatnonzero(totals >= FEWEST_EVENTS))
    if n_small := len(samples) - len(donors):
        logger.info("Controls that have under %d events, and get no score: %d", FEWEST_EVENTS, n_small)
    if len(donors) > 1 and model.options.max_rounds:
        left_out = donors[np.linspace(0, len(donors) - 1, min(len(donors), MOST_LEFT_OUT)).round().astype(int)]
        # Ranks meet inside each search, so they must take the controls in one order.
        scores = map_threads(score, left_out.tolist(), most=1 if ranks.size > 1 else None)
        for donor, own in zip(left_out, scores, strict=True):
            logger.info("Against the other controls, %s scores %.1f", samples[donor].name, own)
        logger.info("By %d controls, a clone must score over %.1f", len(scores), threshold(np.array(scores)))
    calibration = Calibration(np.array(scores, float), ranks.sum(labelled.counts()), totals)
    return replace(model, controls=controls, calibration=calibration)
