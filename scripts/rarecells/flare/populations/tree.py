"""The tree above the populations: lineages, and in them the distinct populations that were cut into subsets."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Array, Integers, Mask
from rarecells.flare.populations.naming import Naming
from rarecells.io.sheets.names import zoom_of
from rarecells.kernels.populations.grouping import membership
from rarecells.kernels.populations.peaks import lineages


def ancestors(naming: Naming) -> list[list[str]]:
    """For each of the model's populations: the root, its lineage, and the distinct population that it was cut from."""
    partition, zoom = naming.model.partition, zoom_of(naming.model.populations[0])
    distinct, prefix = partition.distinct(), f"{zoom}." if zoom else ""
    # New populations come last, so that they change no lineage of a stored model.
    sizes = partition.sizes * np.where(np.arange(len(partition)) < naming.model.n_trained, 1, 1e-12)
    lineage = lineages(replace(partition.groups, sizes=sizes).merged(distinct))
    within = [np.count_nonzero(lineage[: each + 1] == lineage[each]) for each in range(len(lineage))]
    return [[zoom or "all", f"{prefix}L{lineage[i] + 1}", f"{prefix}L{lineage[i] + 1}.{within[i]}"] for i in distinct]


def named_ancestors(naming: Naming) -> NDArray[np.str_]:
    """(the model's populations, 3): those of its `ancestors` that hold all that it is merged with, else the root."""
    paths, shared = np.array(ancestors(naming)), []
    for number in naming.merged_into:
        own = paths[naming.merged_into == number]
        shared.append(np.where((own == own[0]).all(axis=0), own[0], own[0, 0]).tolist())

    def unused(node: str) -> str:
        return unused(f"{node}'") if node in naming.names else node

    return np.array([[root, *(node if node == root else unused(node) for node in nodes)] for root, *nodes in shared])


def share_of_continuum(naming: Naming) -> Array:
    """(populations,): of the distinct populations that it was cut from. It is 1 where no border of it is a cut."""
    partition = naming.model.partition
    distinct = partition.distinct()
    is_kin = membership(naming.merged_into) @ (distinct[:, None] == distinct) > 0
    return (membership(naming.merged_into) * partition.sizes).sum(axis=1) / (is_kin * partition.sizes).sum(axis=1)


def tree_table(
    naming: Naming, sizes: Integers, total: int, of_leaves: list[str], describe: Callable[[Naming], list[str]]
) -> pd.DataFrame:
    """A row for each node, parents first. A node that holds no more than its parent, or than one population, has none.

    sizes: of the model's populations. of_leaves: the populations' signatures. describe: gives those of other nodes.
    """
    paths = named_ancestors(naming)
    root, rows = paths[0, 0], []
    holds = {root: np.ones(len(paths), bool)}

    def add(node: str, kind: str, own: Mask, signature: str | None) -> None:
        parent = next((each for each in reversed(holds) if holds[each][own].all()), root)
        whole = total if parent == "all" else sizes[holds[parent]].sum()
        rows.append((node, kind, parent, sizes[own].sum(), sizes[own].sum() / max(whole, 1), signature))

    for depth, kind in ((1, "lineage"), (2, "continuum")):
        nodes, node_of = np.unique(paths[:, depth], return_inverse=True)
        signatures: list[str] = []
        for number in np.argsort(-np.bincount(node_of, sizes), kind="stable").tolist():
            own = node_of == number
            is_repeat = any(np.array_equal(own, each) for node, each in holds.items() if node != "all")
            if nodes[number] != root and len(np.unique(naming.merged_into[own])) > 1 and not is_repeat:
                signatures = signatures or describe(Naming(naming.model, nodes.tolist(), node_of))
                add(nodes[number], kind, own, signatures[number])
                holds[nodes[number]] = own
    for number, (name, signature) in enumerate(zip(naming.names, of_leaves, strict=True)):
        add(name, "population", naming.merged_into == number, signature)
    table = pd.DataFrame(rows, columns=["node", "kind", "parent", "n_events", "fraction_of_parent", "signature"])
    table.insert(4, "fraction", table["n_events"] / max(total, 1))
    return table
