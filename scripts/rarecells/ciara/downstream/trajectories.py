"""Pseudotime, branching lineages and the genes that change along them."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.ciara.downstream.findings import Findings, cell_groups
from rarecells.ciara.plots.trajectories import draw_trajectory
from rarecells.ciara.preparation.embedding import embed
from rarecells.ciara.results.result import Result
from rarecells.errors import InputError, suggest
from rarecells.interface.keywords import takes
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import MARKERS_SHOWN
from rarecells.kernels.cells.graph import diffusion
from rarecells.kernels.cells.graph.neighbours import nearest_neighbours, unit_rows
from rarecells.kernels.cells.graph.trends import fit_trends
from rarecells.kernels.false_discovery import benjamini_hochberg
from rarecells.options.downstream import TrajectoryOptions

logger = logging.getLogger(__name__)

FEWEST_CELLS = 10
FEWEST_FOR_A_TREND = 3
MOST_GROUPS = 200
MAX_Q_VALUE = 0.05
COMPONENTS_KEPT = 3


@takes(TrajectoryOptions)
def trace_lineages(result: Result, **options: Any) -> Findings:
    """Embed the chosen cells anew, and follow them from `start`.

    Gives `cells`, `connectivity`, `lineages` and `genes`.
    """
    checked = TrajectoryOptions.check(options)
    labels = choose_cells(result, checked)
    expression = result.expression.subset(labels.index.to_numpy())
    groups, names = pd.factorize(labels, sort=True)
    start = names.get_loc(checked.start)

    points = embed(expression, result.options.model_copy(update={"hvg_column": None}), result.seed).components
    if "embedding" not in expression.layout:
        # Otherwise each outlying cell takes a diffusion component for itself.
        points = unit_rows(points)
    neighbours = nearest_neighbours(points, checked.k)
    graph = diffusion.diffusion_graph(points, neighbours)
    components = diffusion.diffusion_map(graph, checked.n_diffusion_components, result.seed)
    centres = diffusion.group_centres(components, groups)
    paths = diffusion.lineage_paths(centres, start)
    centres[start] = diffusion.origin(components[groups == start], centres[sorted({path[1] for path in paths})])
    pseudotime = np.linalg.norm(components - centres[start], axis=1)
    pseudotime /= pseudotime.max()
    connectivity = diffusion.group_connectivity(neighbours, groups)

    cells = pd.DataFrame({"cell": expression.cells.index, "group": labels.to_numpy(), "pseudotime": pseudotime})
    cells = cells.assign(**{f"DC{number}": axis for number, axis in enumerate(components.T[:COMPONENTS_KEPT], 1)})
    lineages, genes, curves = [], [], {}
    for number, path in enumerate(paths, 1):
        name, members = f"L{number}", np.isin(groups, path)
        along = diffusion.distance_along(components[members], centres[path])
        cells.loc[members, name] = along / (along.max() or 1)
        table, curves[name] = changing_genes(expression.of_cells(np.flatnonzero(members)), along)
        table.insert(0, "lineage", name)
        genes.append(table)
        changed = table[table["q_value"] <= MAX_Q_VALUE]
        weakest = connectivity[path[:-1], path[1:]].min()
        if not weakest:
            logger.warning("No neighbours join the groups of %s, to %s. It leaps a gap.", name, names[path[-1]])
        lineages.append(
            {
                "lineage": name,
                "end": names[path[-1]],
                "path": " > ".join(names[path]),
                "n_cells": members.sum(),
                "weakest_connectivity": weakest,
                "rising": ", ".join(expression.symbols[changed.index[changed["statistic"] > 0][:MARKERS_SHOWN]]),
                "falling": ", ".join(expression.symbols[changed.index[changed["statistic"] < 0][:MARKERS_SHOWN]]),
            }
        )
    tables = {
        "cells": cells,
        "connectivity": connectivity_table(connectivity, paths, names),
        "lineages": pd.DataFrame(lineages),
        "genes": pd.concat(genes, ignore_index=True),
    }
    return Findings(tables, partial(draw_trajectory, curves=curves))


def choose_cells(result: Result, options: TrajectoryOptions) -> pd.Series:
    """The group of each chosen cell, by its position. A cluster brings its populations and sub-clusters with it."""
    if options.column:
        groups = result.expression.cell_labels(options.column, "A trajectory's column").reset_index(drop=True)
        labels = groups.to_frame()
    else:
        groups = cell_groups(result.cells)
        labels = result.cells.filter(["cluster", "parent_cluster"]).assign(group=groups)
    known = sorted({name for column in labels for name in labels[column].unique()})
    for name in (name for name in [options.start, *options.clusters] if name not in known):
        raise InputError(f'A trajectory names "{name}", which is no cluster or population. {suggest(name, known)}')
    if not (groups == options.start).any():
        parts = ", ".join(sorted(groups[labels.isin([options.start]).any(axis=1)].unique()))
        raise InputError(
            f'A trajectory starts at "{options.start}", which is split into {parts}. Start at one of them.'
        )
    if options.clusters:
        groups = groups[labels.isin(options.clusters).any(axis=1) | (groups == options.start)]
    if not 2 <= groups.nunique() <= MOST_GROUPS or len(groups) < FEWEST_CELLS:
        raise InputError(
            f'The trajectory from "{options.start}" has {len(groups)} cells in {groups.nunique()} groups. It needs at '
            f"least {FEWEST_CELLS} cells, in 2 to {MOST_GROUPS} groups. Choose other `clusters`, or another `column`."
        )
    return groups


def changing_genes(expression: Expression, pseudotime: NDArray[np.float64]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test of each gene, strongest first and by its position; and the curves of those that change most."""
    tested = np.flatnonzero(expression.n_detected >= FEWEST_FOR_A_TREND)
    columns = ["gene", "start", "end", "statistic", "p_value", "q_value"]
    if not len(tested):
        return pd.DataFrame(columns=columns, dtype=float, index=tested), pd.DataFrame()
    trends = fit_trends(expression.log_normalised(tested), pseudotime)
    values = [expression.genes.index[tested], *trends.at_knots[[0, -1]].clip(0), trends.statistic, trends.p_value]
    table = pd.DataFrame(dict(zip(columns, [*values, benjamini_hochberg(trends.p_value)], strict=True)), tested)
    order = np.argsort(-np.abs(trends.statistic), kind="stable")
    changed = order[table["q_value"].to_numpy()[order] <= MAX_Q_VALUE]
    shown = np.concatenate([changed[sign * trends.statistic[changed] > 0][:MARKERS_SHOWN] for sign in (1, -1)])
    return table.iloc[order], pd.DataFrame(trends.at_knots[:, shown].T, expression.symbols[tested[shown]])


def connectivity_table(connectivity: NDArray[np.float64], paths: list[list[int]], names: pd.Index) -> pd.DataFrame:
    in_tree = np.zeros(connectivity.shape, bool)
    for path in paths:
        in_tree[path[:-1], path[1:]] = in_tree[path[1:], path[:-1]] = True
    pairs = np.nonzero(np.triu((connectivity > 0) | in_tree, 1))
    table = {"group": names[pairs[0]], "other": names[pairs[1]], "connectivity": connectivity[pairs]}
    return pd.DataFrame(table | {"in_lineage": in_tree[pairs]})
