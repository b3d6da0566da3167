"""Apply a model: align each sample, look for clones in the new ones, and label every event."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rarecells.arrays import Array
from rarecells.errors import InputError
from rarecells.flare.clones.watch import Watch
from rarecells.flare.fit.shard import Shard
from rarecells.flare.fit.staining import Design, Facts, aligned_later, as_design
from rarecells.flare.populations.labels import Assignment, Labels
from rarecells.flare.populations.model import Model, sample_key
from rarecells.flare.ranks import ALONE, Ranks
from rarecells.io.cytometry.compensation.leftover_spill import unlike_training
from rarecells.io.events import Sample
from rarecells.kernels.batches.alignment import Alignment
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.registration import Reference
from rarecells.kernels.mixture.shared_shape import Mixture
from rarecells.kernels.mixture.tiles import one_blas_thread

logger = logging.getLogger(__name__)


def check_compensation(model: Model, samples: Sequence[Sample]) -> None:
    """Spillover that only one side has would pass for new populations."""
    for sample in samples:
        if model.spill and (
            fault := unlike_training(model.spill, sample.recording, sample.compensation, sample.markers)
        ):
            if sample.options.compensate is None:
                raise InputError(fault)
            logger.warning("%s Going on, as `compensate` is set.", fault)


def trained_row(model: Model, sample: Sample, key: str, ranks: Ranks) -> int | None:
    """Which of the model's samples this is, by its `sample_key`, or else as an exact copy under another name."""
    if key in model.samples:
        return model.samples.index(key)
    alike = [row for row, own in enumerate(model.samples) if own.endswith(key.removeprefix(sample.name))]
    if not alike:
        return None
    checksum = Shard.read([sample], ranks).checksums()[0]
    return next((row for row in alike if model.checksums[row] == checksum), None)


class Start(NamedTuple):
    """How some samples were brought into line with the model. Their shard has been changed in place."""

    alignment: Alignment | None
    gains: Array
    """(samples, markers)"""
    mixture: Mixture
    """The prototypes, with each sample's shift."""


def as_new(model: Model, facts: Design, seed: int, shard: Shard) -> Start:
    """Measure each sample's batch effect and staining, and take them out."""
    if alignment := model.scaling.alignment:
        shard.remove_batches(alignment := aligned_later(shard, alignment, facts, seed))
    logger.debug("Aligning the new samples with the model")
    trained, n_samples = model.mixture, len(shard.owned)
    log_gains, shifts = np.zeros((2, n_samples, len(model.markers)))
    if model.options.priors == "learned":
        reference = Reference(trained, model.prior, model.scaling, model.profiles, model.partition.homes(trained.means))
        sketches = shard.sketch(seed).by_sample(n_samples)
        log_gains, shifts = np.stack(shard.ranks.deal(lambda some: map_threads(reference.staining, some), sketches), 1)
    gains = np.exp(log_gains)
    shard.remove_gains(replace(model.scaling, gains=gains))
    return Start(alignment, gains, shifted(trained, shard, shifts))


def as_trained(model: Model, rows: list[int], shard: Shard) -> Start:
    """Take out what training measured. rows: the samples' in the model."""
    if alignment := model.scaling.alignment:
        shard.remove_batches(alignment := alignment.of_samples(rows))
    shard.remove_gains(replace(model.scaling, gains=model.scaling.gains[rows]))
    return Start(alignment, model.scaling.gains[rows], model.mixture.of_samples(rows))


def as_staining_controls(model: Model, facts: Design, shard: Shard) -> Start:
    """Take out only their batches' effects. Aligning them would take the missing stains for a weak staining."""
    if alignment := model.scaling.alignment:
        effects = alignment.batch_effects(alignment.design, alignment.measured)
        shard.remove_batches(alignment := alignment.of_batches(facts[:, 0].tolist(), effects))
    shifts = np.zeros((len(shard.owned), len(model.markers)))
    return Start(alignment, np.ones_like(shifts), shifted(model.mixture, shard, shifts))


def shifted(trained: Mixture, shard: Shard, shifts: Array) -> Mixture:
    """The prototypes, for samples that they were not fitted to. shifts: (samples, markers)."""
    counts = np.outer(shard.sizes().astype(float), trained.counts.sum(axis=0) / trained.counts.sum())
    return replace(trained, counts=counts, shifts=shifts, offsets=np.zeros((len(shifts), *trained.means.shape)))


@one_blas_thread()
def assign(
    model: Model, samples: Sequence[Sample], seed: int, ranks: Ranks = ALONE, *, design: Facts = ()
) -> Assignment:
    """Label every event. The prototypes stay fixed; each sample gets its own weights, means and covariances."""
    check_compensation(model, [sample for sample in samples if not sample.is_control])
    keys = map_threads(sample_key, samples)
    found = [trained_row(model, sample, key, ranks) for sample, key in zip(samples, keys, strict=True)]
    controls = [index for index, row in enumerate(found) if row is None and samples[index].is_control]
    new = [index for index, row in enumerate(found) if row is None and index not in controls]
    known = [index for index, row in enumerate(found) if row is not None]
    mixtures: list[Mixture] = []
    labels: list[Labels] = []
    gains, checksums = np.ones((len(samples), len(model.markers))), np.zeros(len(samples), np.int64)
    alignments, facts, watch = [], as_design(design, len(samples)), Watch(model)
    # New samples go first, so that their clones are looked for in the training samples too.
    for group, start in (
        (new, partial(as_new, model, facts[new], seed)),
        (known, partial(as_trained, model, [row for row in found if row is not None])),
        (controls, partial(as_staining_controls, model, facts[controls])),
    ):
        if not group:
            continue
        shard = Shard.read([samples[index] for index in group], ranks)
        checksums[group] = shard.checksums()
        shard.standardise(replace(model.scaling, gains=np.ones_like(gains[group]), alignment=None))
        alignment, gains[group], mixture = start(shard)
        alignments += [alignment] if alignment else []
        scan = watch.scan(shard, mixture.shifts)
        if group is new and model.options.max_rounds:
            logger.debug("Looking for clones")
            watch.search(scan, new, seed)
        logger.debug("Labelling the events")
        mixture, own_labels = watch.label(scan, mixture)
        mixtures.append(mixture)
        labels += own_labels
        del shard, scan
    order = np.argsort(new + known + controls).tolist()
    adapted = mixtures[0].joined(*mixtures[1:]).of_samples(order)
    alignment = alignments[0].joined(*alignments[1:]).of_samples(order) if alignments else None
    scaling = replace(model.scaling, gains=gains, alignment=alignment)
    model = replace(
        watch.adapted(adapted), events=samples[0].options, scaling=scaling, samples=keys, checksums=checksums
    )
    evidence = watch.evidence([index in new for index in range(len(samples))])
    return Assignment(model, [labels[index] for index in order], evidence=evidence)
