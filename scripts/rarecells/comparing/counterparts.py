"""A treatment can move a cell type so far that it forms one cluster in each condition. Find those that are one type."""

from collections.abc import Iterator

import numpy as np

from rarecells.arrays import Array, Indices, Mask

ONE_SIDED = 5
"""A group is missing from a side where its share is this many times smaller than on the other."""
LEAST_CORRELATION = 0.5
TELLING_GENES = 1000


def presence(sizes: Indices) -> Mask:
    """(2, groups), from the cells of each group on each side."""
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    return np.asarray(ONE_SIDED * shares > shares[::-1])


def counterparts(sums: Array, is_present: Mask) -> Iterator[tuple[int, int]]:
    """Each group that one side lacks, with the most similar group of that side, if its own side lacks that one.

    Each is described by how it differs from the other groups of its own side, which removes what the treatment does to
    all cells.

    sums: (2, groups, genes), the counts on each side.
    """
    profiles = []
    for own, present in zip(sums, is_present, strict=True):
        logs = np.log1p(1e4 * own[present] / np.maximum(own[present].sum(axis=1, keepdims=True), 1))
        profiles.append(logs - logs.mean(axis=0))
    genes = np.argsort(-np.minimum(*(each.var(axis=0) for each in profiles)), kind="stable")[:TELLING_GENES]
    first, second = (each[:, genes] / (np.linalg.norm(each[:, genes], axis=1)[:, None] + 1e-12) for each in profiles)
    likeness, groups = first @ second.T, list(map(np.flatnonzero, is_present))
    for side, others in enumerate([likeness, likeness.T]):
        for group, own in zip(groups[side], others, strict=True):
            nearest = groups[1 - side][own.argmax()]
            if own.max() >= LEAST_CORRELATION and not (is_present[1 - side, group] or is_present[side, nearest]):
                yield int(group), int(nearest)
