"""Average-linkage clustering along the edges of a KNN graph, which offers groups of every size at once."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

GROWTH_TO_OUTLIVE = 1.5


class Tree(NamedTuple):
    """A forest. Nodes 0 to cells − 1 are the cells, and a parent comes after its children."""

    parent: NDArray[np.int32]
    """−1 at a root."""
    size: NDArray[np.int32]
    height: NDArray[np.float32]
    """The mean cosine distance between the cells of the two children."""
    start: NDArray[np.int32]
    """Where the node's cells start in `order`."""
    order: NDArray[np.int32]

    def cells(self, node: int) -> NDArray[np.intp]:
        return np.sort(self.order[self.start[node] : self.start[node] + self.size[node]]).astype(np.intp)


@njit(cache=True, nogil=True)
def _root(merged_into: NDArray[np.int32], node: int) -> int:
    while merged_into[node] != node:
        merged_into[node] = merged_into[merged_into[node]]
        node = merged_into[node]
    return node


@njit(cache=True, nogil=True, fastmath=True)
def _link(
    points: NDArray[np.float32], neighbours: NDArray[np.int32], largest: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
    """Follow chains of nearest neighbours, and merge each pair that are each other's nearest.

    The mean dot product between two groups is the dot product of their means. Each node keeps its edges in a linked
    list, so a merge joins two lists, and a search drops the edges that have become loops or repeats.
    """
    n, k = neighbours.shape
    means = np.empty((2 * n, points.shape[1]), np.float32)
    means[:n] = points
    parent, size, height = np.full(2 * n, -1, np.int32), np.ones(2 * n, np.int32), np.zeros(2 * n, np.float32)
    merged_into = np.arange(2 * n).astype(np.int32)
    target, following = np.empty(2 * n * k, np.int32), np.empty(2 * n * k, np.int32)
    first, last = np.full(2 * n, -1, np.int32), np.full(2 * n, -1, np.int32)
    # A cell's edges lie side by side, since following a list is mostly waiting for memory.
    free = np.full(n + 1, k, np.int32)
    for picked in neighbours.ravel():
        free[picked + 1] += 1
    free = np.cumsum(free) - k
    for end in range(2 * n * k):
        cell, other = end // (2 * k), neighbours[end // (2 * k), end // 2 % k]
        source, other = (cell, other) if end % 2 else (other, cell)
        edge, free[source] = free[source], free[source] + 1
        target[edge], following[edge], first[source] = other, first[source], edge
        if last[source] < 0:
            last[source] = edge

    chain, in_chain, seen_in = np.empty(2 * n, np.int32), np.zeros(2 * n, np.bool_), np.full(2 * n, -1)
    others = np.empty(n, np.int32)
    n_nodes, length, unvisited, search = n, 0, 0, 0
    while length or unvisited < n_nodes:
        if not length:
            if parent[unvisited] >= 0 or size[unvisited] > largest or first[unvisited] < 0:
                unvisited += 1
                continue
            chain[0], length = unvisited, 1
        node, nearest, best = chain[length - 1], -1, np.float32(-2)
        in_chain[node], search = True, search + 1
        edge, first[node], seen_in[node], n_others = first[node], -1, search, 0
        while edge >= 0:
            other, next_edge = _root(merged_into, target[edge]), following[edge]
            if seen_in[other] != search:
                seen_in[other] = search
                if first[node] < 0:
                    last[node] = edge
                target[edge], following[edge], first[node] = other, first[node], edge
                others[n_others], n_others = other, n_others + 1
            edge = next_edge
        for other in others[:n_others]:
            similarity = np.float32(0)
            for axis in range(means.shape[1]):
                similarity += means[node, axis] * means[other, axis]
            if similarity > best:
                nearest, best = other, similarity

        if nearest >= 0 and not in_chain[nearest] and size[nearest] <= largest:
            chain[length], length = nearest, length + 1
            continue
        if nearest >= 0:
            new, n_nodes = n_nodes, n_nodes + 1
            size[new], height[new] = size[node] + size[nearest], 1 - best
            means[new] = (size[node] * means[node] + size[nearest] * means[nearest]) / size[new]
            parent[node] = parent[nearest] = merged_into[node] = merged_into[nearest] = new
            following[last[node]], first[new], last[new] = first[nearest], first[node], last[nearest]
        ended = nearest if nearest >= 0 and in_chain[nearest] else node
        while in_chain[ended]:
            length -= 1
            in_chain[chain[length]] = False
    return parent[:n_nodes], size[:n_nodes], height[:n_nodes]


@njit(cache=True, nogil=True)
def _starts(parent: NDArray[np.int32], size: NDArray[np.int32]) -> NDArray[np.int32]:
    # The slot after the last node stands for the parent of all roots.
    start, free = np.empty_like(size), np.zeros(len(size) + 1, np.int32)
    for node in range(len(size) - 1, -1, -1):
        start[node] = free[node] = free[parent[node]]
        free[parent[node]] += size[node]
    return start


def average_linkage(directions: NDArray[np.float32], neighbours: NDArray[np.int32], largest: int) -> Tree:
    """The tree of cells. A node of more than `largest` cells seeks no partner, though smaller ones still join it.

    directions: (cells, components), each row of length 1.
    neighbours: (cells, k), each row including its own cell.
    """
    parent, size, height = _link(directions, np.ascontiguousarray(neighbours), largest)
    start = _starts(parent, size)
    return Tree(parent, size, height, start, np.argsort(start[: len(directions)]).astype(np.int32))


@njit(cache=True, nogil=True)
def _separation(tree: Tree, nodes: NDArray[np.intp], neighbours: NDArray[np.int32]) -> NDArray[np.float64]:
    separation = np.empty(len(nodes))
    for place, node in enumerate(nodes):
        start, size, inside = tree.start[node], tree.size[node], 0
        k = min(size, neighbours.shape[1])
        for cell in tree.order[start : start + size]:
            for other in neighbours[cell, 1:k]:
                inside += start <= tree.start[other] < start + size
        ancestor = node
        while ancestor >= 0 and tree.size[ancestor] < GROWTH_TO_OUTLIVE * size:
            ancestor = tree.parent[ancestor]
        lifetime = 1 - tree.height[node] / max(tree.height[ancestor], 1e-9) if ancestor >= 0 else 1.0
        separation[place] = lifetime * inside / (size * (k - 1))
    return separation


def rank_nodes(tree: Tree, neighbours: NDArray[np.int32], smallest: int, largest: int) -> NDArray[np.intp]:
    """The nodes within these sizes, best separated first, less those that differ little from their parent.

    Separation is the share of a node's edges that stay inside it, times how far it lasts before it grows by half.
    """
    is_root = tree.parent < 0
    stands_out = (tree.size[tree.parent] >= 1.25 * tree.size) | (tree.height[tree.parent] > 1.1 * tree.height)
    nodes = np.flatnonzero((tree.size >= smallest) & (tree.size <= largest) & (is_root | stands_out))
    return nodes[np.argsort(-_separation(tree, nodes, neighbours), kind="stable")]
