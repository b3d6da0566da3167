"""Fit a finer model to the events in one region, in training and test samples alike."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Array, Integers
from rarecells.errors import InputError
from rarecells.flare.clones.comparison import new_populations
from rarecells.flare.fit.refine import refine
from rarecells.flare.fit.search import find_components
from rarecells.flare.fit.shard import Shard
from rarecells.flare.populations.grouping import form_populations
from rarecells.flare.populations.labels import OUTSIDE_REGION, UNASSIGNED, Assignment, Labels, label_shard
from rarecells.flare.populations.levels import Yardstick
from rarecells.flare.populations.model import Model, population_names
from rarecells.flare.populations.naming import Naming
from rarecells.flare.populations.tables import risen_populations
from rarecells.flare.ranks import ALONE, Ranks
from rarecells.flare.training import FEWEST_EVENTS, require_events
from rarecells.flare.zoom.regions import select_populations, select_signature
from rarecells.io.events import Sample
from rarecells.kernels.mixture.gaussians import IMPOSSIBLE, summed_features
from rarecells.kernels.mixture.shared_shape import Mixture, fit_gaussians, score_coefficients
from rarecells.kernels.mixture.tiles import one_blas_thread
from rarecells.kernels.populations.grouping import Groups
from rarecells.kernels.populations.partition import Partition
from rarecells.options.events import Range
from rarecells.options.flare import FitOptions, Level, RegionOptions
from rarecells.options.sheets import CytometryRow

logger = logging.getLogger(__name__)

REMNANT = 0.1
FEWEST_TO_REFINE = 2 * FEWEST_EVENTS


def chosen_populations(
    parent: Assignment, naming: Naming, region: RegionOptions, design: pd.DataFrame, pairs: Sequence[tuple[str, str]]
) -> NDArray[np.bool_] | None:
    """(populations,): those of the parent that the zoom looks inside, or None in a zoom by signature."""
    if region.populations:
        return naming.select(region.populations)
    if region.increased_in:
        return naming.select(risen_populations(parent, naming, design, region.increased_in, pairs))
    return None


def parent_labels(shard: Shard, parent: Assignment, field: str) -> Integers:
    return np.concatenate([labels[field][rows] for labels, rows in zip(parent.labels, shard.in_files(), strict=True)])


def without_controls(shard: Shard, samples: Sequence[Sample]) -> Shard:
    if not any(is_control := [sample.is_control for sample in samples]):
        return shard
    return shard.within(~np.repeat(is_control, [each.stop - each.start for each in shard.slices]))


def refined(shard: Shard, model: Model, options: FitOptions, seed: int) -> tuple[Model, Array]:
    """A model of the shard's events, and the coefficients that label them."""
    # The shifts stay the parent's: among few populations, a sample's own population would pass for a shift.
    mixture, prior = find_components(
        shard, model.mixture.shifts, model.prior.noise_variance, options, seed, learn_shifts=False
    )
    mixture, coefficients, bounds = refine(shard, mixture, prior, options)
    logger.debug("Joining components into populations")
    partition = form_populations(shard, mixture, coefficients, prior, options, seed)
    logger.info("%d components form %d populations", len(mixture), len(partition))
    return replace(model, prior=prior, mixture=mixture, partition=partition, bounds=bounds), coefficients


def unrefined(shard: Shard, parent: Assignment) -> tuple[Model, Array]:
    """As `refined`, for too few events to search: a component for each of the parent's populations among them.

    With no event there is still one, whose abundance gives the upper limits.
    """
    model, shifts = parent.model, parent.model.mixture.shifts
    keys, values, origins = shard.ranks.join(shard.keys, shard.tiles.values, parent_labels(shard, parent, "population"))
    # The parent's outliers join the largest population, so that a stray event does not become one.
    origins[origins == UNASSIGNED] = np.bincount(origins[origins != UNASSIGNED], minlength=1).argmax()
    order = np.argsort(keys)
    sample = np.searchsorted(shard.first_keys, keys[order], "right") - 1
    values, component = values[order] - shifts[sample], np.unique(origins[order], return_inverse=True)[1]
    counts = np.zeros((len(shifts), component.max(initial=0) + 2))
    np.add.at(counts, (sample, component), 1)
    members = [values[component == each] for each in range(counts.shape[1] - 1)]
    moments = np.array([summed_features(each, np.ones(len(each))) for each in members])
    sizes, means, scatters = fit_gaussians(moments, np.ones(len(moments)), model.prior)
    offsets = np.zeros((len(shifts), *means.shape))
    mixture = Mixture(means, model.prior.covariances(sizes, scatters), counts, shifts, offsets, model.mixture.spread)
    partition = Partition.of_groups(
        np.arange(len(mixture)), Groups.of_components(mixture, model.prior.noise_variance)
    ).by_size()
    logger.info("The region's %d unsaturated events are too few to refine", shard.sizes().sum())
    coefficients = score_coefficients(mixture, replace(model.prior, background=IMPOSSIBLE))
    return replace(model, mixture=mixture, partition=partition, bounds=np.zeros(0)), coefficients


def with_new_last(partition: Partition, labels: Sequence[Labels], parent: Assignment) -> tuple[Partition, int]:
    """Renumber the populations, in `labels` too, so that those made mostly of new ones of the parent come last.

    That is how a model tells them. Also returns the number of the others.
    """
    votes, is_new = np.zeros(len(partition)), np.append(new_populations(parent, Naming.of(parent.model, {})), False)
    for own, before in zip(labels, parent.labels, strict=True):
        rows = np.flatnonzero(own["population"] != UNASSIGNED)
        was_new = is_new[before["population"][rows]]
        votes += np.bincount(own["population"][rows], np.where(was_new, 1, -1), len(partition))
    order = np.argsort(votes > 0, kind="stable")
    number = np.append(np.argsort(order), UNASSIGNED)
    for own in labels:
        own["population"] = number[own["population"]]
    return partition.in_order(order), int((votes <= 0).sum())


def on_first_rank[Found](work: Callable[[], Found], ranks: Ranks) -> Found:
    """For what reads every file, so that many ranks do not. All get its result, or its error."""

    def attempt(_: object) -> Found | InputError:
        try:
            return work()
        except InputError as error:
            return error

    [found] = ranks.deal(lambda some: list(map(attempt, some)), [None])
    if isinstance(found, InputError):
        raise found
    return found


def mark_neighbours(labels: Sequence[Labels], parent: Assignment) -> None:
    """In place. A zoom's population must also stand apart from the cells just outside its region."""
    n_populations = len(parent.model.populations)
    n_left = np.zeros(n_populations, np.int64)
    pairs = [(own, before) for own, before in zip(labels, parent.labels, strict=True) if len(own)]
    for own, before in pairs:
        is_left = (own["status"] == OUTSIDE_REGION) & (before["population"] != UNASSIGNED)
        n_left += np.bincount(before["population"][is_left], minlength=n_populations)
    # What little is left of a population surrounds the part that was taken, and lies in no one direction.
    numbers = np.where(n_left > REMNANT * parent.counts().sum(axis=0), np.arange(n_populations), UNASSIGNED)
    for own, before in pairs:
        further = np.where(before["neighbour"] == UNASSIGNED, UNASSIGNED, n_populations + before["neighbour"])
        found = np.where(before["population"] == UNASSIGNED, further, numbers[before["population"]])
        own["neighbour"] = np.where(own["status"] == OUTSIDE_REGION, found, UNASSIGNED)


@one_blas_thread()
def zoom(
    parent: Assignment,
    samples: Sequence[Sample],
    rows: Sequence[CytometryRow],
    name: str,
    chosen: NDArray[np.bool_] | None,
    signature: Sequence[tuple[str, Level | Range]],
    options: FitOptions,
    seed: int,
    ranks: Ranks = ALONE,
) -> Assignment:
    """Zoom into the parent's `chosen_populations`, or else into its events that match `locate_signature`."""
    model, shard = parent.model, Shard.read(samples, ranks)
    shard.standardise(model.scaling)
    require_events(shard, "The samples have", "Add samples, or widen `gate`.")
    yardstick = on_first_rank(partial(Yardstick.of, parent, samples), ranks)
    if chosen is None:
        select = partial(select_signature, parent, samples, rows, signature, yardstick, options.min_events)
        region = on_first_rank(select, ranks)
        logger.info('The phenotype of zoom "%s" is %s.', name, region.answer["verdict"])
    else:
        region = select_populations(parent, chosen)
    shard = shard.within(np.concatenate([own[at] for own, at in zip(region.matches, shard.in_files(), strict=True)]))
    fitted = without_controls(shard, samples)
    is_small = fitted.sizes().sum() < FEWEST_TO_REFINE
    finer, coefficients = unrefined(fitted, parent) if is_small else refined(fitted, model, options, seed)
    labels = label_shard(shard, coefficients, finer.partition, finer.mixture.shifts)
    partition, n_trained = with_new_last(finer.partition, labels, parent)
    mark_neighbours(labels, parent)
    finer = replace(
        finer,
        options=options,
        partition=partition,
        populations=population_names(f"{name}.P", partition.groups),
        n_trained=n_trained,
    )
    return Assignment(finer, labels, region.answer, region.cuts, yardstick.as_lists())
