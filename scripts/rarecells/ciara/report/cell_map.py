"""The map of the cells: the data behind the interactive one, and the figures."""

import gzip
import json
from base64 import b64encode

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.charts.colours import COMMON, HEAT, INK, VERMILION, Ramp, apart_colours
from rarecells.charts.kinds import density
from rarecells.charts.svg import Axis, Drawing, Panel
from rarecells.ciara.preparation.scores import shared_genes, top_genes
from rarecells.ciara.report.answers import cluster_name
from rarecells.ciara.results.data import ResultData
from rarecells.options.ciara import CiaraOptions

GRID = 4000
"""Places are kept to this many steps, which is finer than a screen."""
SHADES = 12


def shown_cells(is_rare: NDArray[np.bool_], most_common: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Some of the common cells, then every rare one, so that those are drawn on top."""
    return np.concatenate([rng.permutation(np.flatnonzero(~is_rare))[:most_common], np.flatnonzero(is_rare)])


def map_data(
    result: ResultData, places: NDArray[np.float32], shown: NDArray[np.intp], samples: pd.Series, options: CiaraOptions
) -> str:
    """JSON, compressed and in base 64, so that no name in it can be read as markup."""
    top = top_genes(result.genes, options.n_top_genes)
    shared = shared_genes(result.expression, result.neighbours[:, : options.k], top, options.threshold)[shown]
    shared.sort_indices()
    labels = {"Rare population": result.cells["population"], "Cluster": result.cells["cluster"], "Sample": samples}
    groups = {}
    for title, column in labels.items():
        names = result.populations["population"] if title == "Rare population" else sorted(column.unique())
        if len(names) > (title == "Sample"):
            codes = pd.Index(names).get_indexer(column)
            colours = apart_colours(pd.DataFrame(places).groupby(codes).median().loc[range(len(names))])
            shown_names = list(map(cluster_name if title == "Cluster" else str, names))
            groups[title] = {"names": shown_names, "codes": codes[shown].tolist(), "colours": colours}
    x, y = np.rint(GRID * (places[shown] - places.min(axis=0)) / max(np.ptp(places, axis=0).max(), 1e-9)).astype(int).T
    content = {
        "cells": result.cells["cell"].iloc[shown].tolist(),
        "x": x.tolist(),
        "y": y.tolist(),
        "groups": groups,
        "genes": result.expression.symbols[top].tolist(),
        "counts": np.diff(shared.indptr).tolist(),
        "shared": shared.indices.tolist(),
        "colours": {"ramp": Ramp("", HEAT).colours(np.linspace(0, 1, 32)), "none": COMMON},
    }
    return b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)).decode()


def map_panel(places: NDArray[np.float32], side: int) -> Panel:
    middle, reach = (places.min(axis=0) + places.max(axis=0)) / 2, 0.56 * np.ptp(places, axis=0).max() + 1e-3
    x, y = (Axis(f"UMAP {axis + 1}", middle[axis] - reach, middle[axis] + reach, {}) for axis in range(2))
    return Panel(x, y, side, side)


def grey_map(places: NDArray[np.float32], side: int) -> Panel:
    return density(map_panel(places, side), places[:, 0], places[:, 1])


def location(places: NDArray[np.float32], members: NDArray[np.intp]) -> Drawing:
    panel, (x, y) = grey_map(places, 190), places[members].T
    panel.dots(x, y, VERMILION, 2)
    ring = {"cx": np.median(panel.across(x)), "cy": np.median(panel.down(y)), "r": 13}
    panel.add("circle", fill="none", stroke=INK, **ring)
    return panel


def population_map(places: NDArray[np.float32], members: dict[str, NDArray[np.intp]]) -> Drawing:
    panel = grey_map(places, 440)
    colours = apart_colours([np.median(places[cells], axis=0) for cells in members.values()])
    for cells, colour in zip(members.values(), colours, strict=True):
        panel.dots(places[cells, 0], places[cells, 1], colour, 2.2)
    for name, cells in members.items():
        x, y = np.median(panel.across(places[cells, 0])), np.median(panel.down(places[cells, 1]))
        panel.name(x, y - 12, name)
    return panel


def shared_gene_map(places: NDArray[np.float32], counts: NDArray[np.int64]) -> Drawing:
    panel, ramp = map_panel(places, 440), Ramp("Shared localized genes", HEAT, 0, int(counts.max(initial=1)))
    shades = np.ceil(counts / ramp.high * SHADES)
    for shade in np.unique(shades):
        x, y = places[shades == shade].T
        panel.dots(x, y, ramp.colours(shade / SHADES * ramp.high)[0], 1.8)
    panel.colour_bar(panel.left + 8, 18, ramp)
    return panel
