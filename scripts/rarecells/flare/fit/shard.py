"""The events that one rank holds."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarecells.arrays import Array, Integers
from rarecells.flare.fit.repeats import Repeats
from rarecells.flare.ranks import Ranks
from rarecells.io.cytometry.sample import decide_cleanups
from rarecells.io.events import EventBlock, Sample, Status
from rarecells.kernels.batches.alignment import Alignment
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.draws import keyed_uniforms
from rarecells.kernels.mixture.passes import TILE
from rarecells.kernels.mixture.scaling import Scaling
from rarecells.kernels.mixture.tiles import Sums, Tiles, expected_sums

logger = logging.getLogger(__name__)

CHUNK = 64 * TILE
"""The events that a thread takes at a time."""
SKETCH_SIZE = 40_000
SKETCH_PER_SAMPLE = 2_000
SKETCH_STREAM, SUBSET_STREAM, DRAW_STREAM = range(3)


def own_ranges(sizes: Sequence[int], ranks: Ranks) -> list[range]:
    """This rank's events in each sample: whole tiles, so that no rank has more than one tile more than another."""
    ranges, dealt = [], 0
    for size in sizes:
        n_tiles = -(-size // TILE)
        shares = np.bincount(np.arange(dealt, dealt + n_tiles) % ranks.size, minlength=ranks.size)
        first, last = (min(size, TILE * int(shares[:rank].sum())) for rank in (ranks.rank, ranks.rank + 1))
        ranges.append(range(first, last))
        dealt += n_tiles
    return ranges


def read_block(sample: Sample, repeats: Repeats | None, start: int, stop: int) -> EventBlock:
    """`start` and `stop` count only the events that are no copies."""
    if not repeats:
        return sample.read(start, stop)
    positions = repeats.fitted[start:stop]
    block = sample.read(positions[0], positions[-1] + 1)
    return EventBlock(*(field[positions - positions[0]] for field in vars(block).values()))


def total_sums(tiles: Tiles, coefficients: Array, ranks: Ranks, shortlists: Integers) -> Sums:
    """The E-step over every rank's tiles."""
    return Sums(*map(ranks.sum, expected_sums(tiles, coefficients, shortlists)))


@dataclass(frozen=True)
class Subset:
    """A bounded number of weighted events, the same on every rank, in the order of the samples."""

    tiles: Tiles
    keys: Integers

    def by_sample(self, n_samples: int) -> list[NDArray[np.float32]]:
        return np.split(self.tiles.values, np.searchsorted(self.tiles.groups, np.arange(1, n_samples)))


@dataclass(frozen=True)
class Shard:
    """Where a sample's events were copied, it is held as the file without the copies would be."""

    tiles: Tiles
    """The events that can be modelled. Those at a detector's margin have no weight: they are labelled, not fitted."""
    keys: Integers
    """(events,): each one's position among all events of all samples."""
    owned: list[range]
    """Of each sample, by position in its file."""
    first_keys: list[int]
    """The key of each sample's first event."""
    status: list[NDArray[np.uint8]]
    """Of each owned event."""
    repeats: Sequence[Repeats | None]
    ranks: Ranks

    @classmethod
    def read(cls, samples: Sequence[Sample], ranks: Ranks) -> Self:
        """Read this rank's share of each sample."""
        whole = cls.without(samples, [None] * len(samples), ranks)
        logger.debug("Looking for copied events")
        repeats = [
            Repeats.find(whole.tiles.values[events], positions, sample.n_events, ranks)
            for sample, events, positions in zip(samples, whole.slices, whole.positions(), strict=True)
        ]
        if not any(repeats):
            return whole
        del whole
        for sample, own in zip(samples, repeats, strict=True):
            if own:
                message = "%s: %d of %d events are copies of others. They are labelled and counted, but not fitted."
                logger.warning(message, sample.name, sample.n_events - len(own.fitted), sample.n_events)
        return cls.without(samples, repeats, ranks)

    @classmethod
    def without(cls, samples: Sequence[Sample], repeats: Sequence[Repeats | None], ranks: Ranks) -> Self:
        sizes = [len(own.fitted) if own else sample.n_events for sample, own in zip(samples, repeats, strict=True)]
        ranges = own_ranges(sizes, ranks)
        room = sum(map(len, ranges))
        values = np.empty((room, len(samples[0].markers)), np.float32)
        weights, keys = np.empty(room, np.float32), np.empty(room, np.int64)
        status, first_keys = [np.empty(len(each), np.uint8) for each in ranges], [0, *accumulate(sizes[:-1])]
        firsts = [0, *accumulate(map(len, ranges))]

        def read(chunk: tuple[int, int]) -> tuple[int, Integers]:
            """Into the place that it would have if all events were kept. Returns that, and its tiles' edges in it."""
            (group, start), own = chunk, ranges[chunk[0]]
            logger.debug("Reading the events of %s", samples[group].name)
            stop, place = min(start + CHUNK, own.stop), firsts[group] + start - own.start
            block = read_block(samples[group], repeats[group], start, stop)
            status[group][start - own.start : stop - own.start] = block.status
            kept = np.flatnonzero(block.status == Status.KEPT)
            into = slice(place, place + len(kept))
            values[into], weights[into] = block.values.take(kept, axis=0), ~block.at_margin[kept]
            keys[into] = first_keys[group] + start + kept
            return place, np.unique(np.searchsorted(kept, np.arange(0, stop - start + TILE, TILE)))

        decide_cleanups([sample for sample, own in zip(samples, ranges, strict=True) if own and sample.options.clean])
        chunks = [(group, start) for group, own in enumerate(ranges) for start in own[::CHUNK]]
        spans, filled = [np.empty((0, 3), np.int64)], 0
        for (group, _), (place, edges) in zip(chunks, map_threads(read, chunks), strict=True):
            for each in (values, weights, keys) if place > filled else ():
                each[filled : filled + edges[-1]] = each[place : place + edges[-1]]
            spans.append(np.column_stack([filled + edges[:-1], filled + edges[1:], np.full(len(edges) - 1, group)]))
            filled += edges[-1]
        tiles = Tiles(values[:filled], weights[:filled], np.concatenate(spans))
        return cls(tiles, keys[:filled], ranges, first_keys, status, repeats, ranks)

    @property
    def slices(self) -> Iterator[slice]:
        """Where each sample's events lie in the tiles."""
        return starmap(slice, pairwise([*np.searchsorted(self.keys, self.first_keys), len(self.keys)]))

    def sizes(self) -> Integers:
        """(samples,): the events to fit, over all ranks."""
        return self.ranks.sum(np.array([np.count_nonzero(self.tiles.weights[each]) for each in self.slices]))

    def checksums(self) -> Integers:
        """(samples,): the sum of the bits of the events' values, over all ranks."""
        bits = self.tiles.values.view(np.uint32)
        return self.ranks.sum(np.array([bits[each].sum(dtype=np.int64) for each in self.slices]))

    def in_chunks[Result](self, work: Callable[[int, slice], Result]) -> list[Result]:
        """work(sample, events) for each run of one sample's events, in threads."""
        chunks = [
            (sample, slice(start, min(start + CHUNK, events.stop)))
            for sample, events in enumerate(self.slices)
            for start in range(events.start, events.stop, CHUNK)
        ]
        return map_threads(lambda chunk: work(*chunk), chunks, most=len(self.keys) // CHUNK + 1)

    def standardise(self, scaling: Scaling) -> None:
        """In place, because the events may fill most of the memory."""
        saturable = np.flatnonzero(np.isfinite(scaling.ceiling))

        def work(sample: int, events: slice) -> None:
            values, weights = self.tiles.values[events], self.tiles.weights[events]
            weights[(values[:, saturable] == scaling.ceiling[saturable]).any(axis=1)] = 0
            values[:] = scaling.evened(values, sample)

        self.in_chunks(work)

    def remove_batches(self, alignment: Alignment) -> None:
        """In place, from standardised events."""
        self.in_chunks(lambda sample, events: alignment.remove(self.tiles.values[events], sample))

    def remove_gains(self, scaling: Scaling) -> None:
        """In place, from standardised events."""

        def work(sample: int, events: slice) -> None:
            if ((gains := scaling.gains[sample]) != 1).any():
                self.tiles.values[events] = scaling.without_gain(self.tiles.values[events], gains)

        self.in_chunks(work)

    def margin(self) -> Self:
        """The events at a detector's margin, with weight."""
        part = self.within(self.tiles.weights == 0)
        part.tiles.weights[:] = 1
        return part

    def with_saturated(self) -> Self:
        """All events with weight, also those at a detector's margin."""
        return replace(self, tiles=replace(self.tiles, weights=np.ones_like(self.tiles.weights)))

    def within(self, keep: NDArray[np.bool_]) -> Self:
        """Only the events where `keep` (events,) holds. Each stays in its tile, so sums still ignore the ranks."""
        kept = np.flatnonzero(keep)
        spans = np.column_stack([np.searchsorted(kept, self.tiles.spans[:, :2]), self.tiles.spans[:, 2]])
        tiles = Tiles(self.tiles.values[kept], self.tiles.weights[kept], spans[spans[:, 0] < spans[:, 1]])
        return replace(self, tiles=tiles, keys=self.keys[kept])

    def of_sample(self, sample: int) -> Self:
        """Without a copy of its events."""
        events, own = list(self.slices)[sample], slice(sample, sample + 1)
        spans = self.tiles.spans[self.tiles.spans[:, 2] == sample] - [events.start, events.start, sample]
        tiles, keys = Tiles(self.tiles.values[events], self.tiles.weights[events], spans), self.keys[events]
        keys = keys - self.first_keys[sample]
        return type(self)(tiles, keys, self.owned[own], [0], self.status[own], self.repeats[own], self.ranks)

    def positions(self) -> Iterator[Integers]:
        """For each sample, where this rank's events lie among all that are held."""
        return (self.keys[each] - first for each, first in zip(self.slices, self.first_keys, strict=True))

    def in_files(self) -> Iterator[Integers]:
        """For each sample, where this rank's events lie in the file."""
        return (own.fitted[at] if own else at for own, at in zip(self.repeats, self.positions(), strict=True))

    def count(self, sample: int, is_counted: NDArray[np.bool_]) -> Integers:
        """(rows,), from (rows, this rank's events of the sample): how many events of the file those stand for."""
        if not (own := self.repeats[sample]):
            return is_counted.sum(axis=1)
        return is_counted @ np.bincount(own.stand_in)[list(self.positions())[sample]]

    def subset(self, chance: NDArray[Any], *seeds: int) -> Subset:
        """Keep each event with its `chance` (events,), and weight it to stand for those left out."""

        def draw(_: int, events: slice) -> Integers:
            is_drawn = keyed_uniforms(self.keys[events], *seeds) < chance[events]
            return events.start + np.flatnonzero(is_drawn & (self.tiles.weights[events] > 0))

        kept = np.concatenate([np.zeros(0, np.int64), *self.in_chunks(draw)])
        groups = self.tiles.spans[np.searchsorted(self.tiles.spans[:, 1], kept, "right"), 2]
        keys, groups, values, chance = self.ranks.join(self.keys[kept], groups, self.tiles.values[kept], chance[kept])
        order, sizes = np.argsort(keys, kind="stable"), np.bincount(groups, minlength=len(self.owned))
        return Subset(Tiles.of_groups(values[order], 1 / np.minimum(chance[order], 1), sizes), keys[order])

    def sketch(self, seed: int) -> Subset:
        """About as many events from each sample, whatever its size, to measure scales and shifts on."""
        chances = max(SKETCH_SIZE / len(self.owned), SKETCH_PER_SAMPLE) / np.maximum(self.sizes(), 1)
        lengths = [each.stop - each.start for each in self.slices]
        return self.subset(np.repeat(chances.astype(np.float32), lengths), seed, SKETCH_STREAM)
