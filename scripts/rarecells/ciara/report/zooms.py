"""The report's sections on what was searched, and on each zoom."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import wording
from rarecells.ciara.report import cell_map
from rarecells.ciara.report.answers import cluster_name, first_markers, flag_words, note_words
from rarecells.ciara.report.figures import MarkerValues
from rarecells.ciara.results.data import ResultData
from rarecells.io.results.tables import Tables
from rarecells.report.changes import q_words
from rarecells.report.page import Columns, Figure, Point, Section, Table

MOST_IN_WORDS, MOST_VERDICTS = 3, 5
MARKERS_DRAWN = 4
MOST_GENES_DRAWN = 40
SIZE: Columns = {"n_cells": ("Cells", wording.count), "fraction": ("Share", wording.percent)}
Q_VALUE: Columns = {"q_value": ("q-value", wording.q_value)}
MARKERS: Columns = {"markers": ("Top markers", first_markers)}
MISSES: Columns = {
    **MARKERS,
    **SIZE,
    **Q_VALUE,
    "cluster": ("Cluster", cluster_name),
    "reason": ("Why it is not called", str),
}
CLUSTERS: Columns = {"cluster": ("Cluster", cluster_name), **SIZE, **MARKERS}
POPULATIONS: Columns = {"population": ("Population", str), **SIZE, **Q_VALUE, **MARKERS, "flags": ("Flags", flag_words)}
VERDICTS: Columns = {
    **{"population": ("Looked for", str), "sample": ("Sample", str), "verdict": ("Verdict", str), **SIZE},
    "high": ("At most (95%)", wording.percent),
}
GENES: Columns = {
    **{"gene": ("Gene", str), "found_as": ("In the data", lambda name: name or "missing"), "level": ("Asked", str)},
    "detected": ("Detected in the best cells", wording.percent),
    "detected_in_rivals": ("In the next best", wording.percent),
    "shown": ("As asked", lambda is_shown: "yes" if is_shown else "no"),
}


def search_sections(tables: Tables) -> list[Section]:
    """None with `preset: paper`, and none for a zoom by signature."""
    if "search" not in tables:
        return []
    misses = tables["near_misses"]
    text = "These groups came nearest to a call. They are not findings; near_misses.tsv names their cells."
    return [
        Section(
            "Near misses",
            text if len(misses) else "No other group showed enough genes of its own to be tested to the end.",
            tables=[Table.of("near_misses", misses, MISSES)] * bool(len(misses)),
        ),
        Section(
            "Clusters",
            "The common types, without the cells of rare populations. cluster_markers.tsv has more of their markers. "
            "In the tables and in the config, a numbered cluster has a C before its number.",
            tables=[Table.of("clusters", tables["clusters"], CLUSTERS)],
        ),
    ]


def named_apart(zoom: str, tables: Tables) -> Tables:
    """A stored population keeps a name such as R2 in the tables, which on the page is another population's."""
    if "matches" not in tables:
        return tables
    names = {each: f"{zoom}.{each}" for each in tables["matches"]["population"] if each != zoom}
    return tables | {
        key: table.assign(population=table["population"].astype(object).replace(names))
        for key, table in tables.items()
        if "population" in table
    }


def zoom_words(tables: Tables) -> str:
    if "matches" in tables:
        return note_words(" ".join(wording.verdict_words(tables["matches"].to_dict("records"))))
    found = wording.counted(len(tables["populations"]), "rare population")
    return f"{wording.counted(len(tables['cells']), 'cell')} were analysed anew, and hold {found}."


def verdict_points(tables: Tables) -> list[Point]:
    """One for each type that was looked for."""
    matches, found, points = tables["matches"], tables["populations"].set_index("population"), []
    for name, rows in matches.groupby("population", sort=False):
        match = rows.iloc[(rows["verdict"] == "present").argmax()]
        test = f" ({q_words(match['q_value'])})" * bool(pd.notna(match["q_value"]))
        size = size_words(found.loc[str(name)]) if name in found.index else ""
        points.append(Point(f"{name} is {match['verdict']}{test}.", f"{size} {note_words(match['note'])}".strip()))
    return points


def size_words(row: Any) -> str:
    """row: of populations.tsv."""
    size = f"{wording.counted(row['n_cells'], 'cell')}, {wording.percent(row['fraction'])}."
    return size + f" ⚠ Flagged: {flag_words(row['flags'])}." * bool(row["flags"])


def zoom_points(name: str, tables: Tables) -> Iterator[Point]:
    if "matches" in tables:
        yield from (points := verdict_points(tables))[:MOST_VERDICTS]
        if len(points) > MOST_VERDICTS:
            yield Point("", f"{len(points) - MOST_VERDICTS} more are under Zoom {name}.")
        return
    yield Point(f"Zoom {name}:", zoom_words(tables))
    for row in tables["populations"][:MOST_IN_WORDS].to_dict("records"):
        yield Point("", f"• {row['population']} ({first_markers(row['markers'])}): {size_words(row)}")


def zoom_section(name: str, tables: Tables, shown: ResultData, places: NDArray[np.float32]) -> Section:
    """Its cells are drawn on the map of `shown`, which holds them all."""
    populations, cells, expression = tables["populations"], tables["cells"], shown.expression
    rows = pd.Index(shown.cells["cell"]).get_indexer(cells["cell"])
    members = {each: rows[cells["population"].isin([each])] for each in populations["population"]}
    listed = [Table.of(f"zoom_{name}", populations, POPULATIONS)] * bool(members)
    wanted = tables["markers"].groupby("population").head(MARKERS_DRAWN)["symbol"]
    if "matches" in tables:
        if tables["matches"]["sample"].nunique() > 1:
            listed.append(Table.of(f"zoom_{name}_matches", tables["matches"], VERDICTS))
        if tables["matches"]["population"].nunique() == 1:
            listed.append(Table.of(f"zoom_{name}_genes", tables["signature"], GENES))
            wanted = tables["signature"]["found_as"]
    genes = [
        int(gene)
        for each in wanted.unique()[:MOST_GENES_DRAWN]
        for gene in np.flatnonzero(expression.symbols == each)[:1]
    ]
    figures = []
    if members:
        figures.append(Figure(f"zoom_{name}_map", "Where they lie", "", cell_map.population_map(places, members)))
    if genes:
        clusters = cells["cluster"].mask(cells["population"].notna())
        groups = members | {cluster_name(each): rows[own] for each, own in clusters.groupby(clusters).indices.items()}
        drawing = MarkerValues(expression, genes, shown.options.threshold).balloons(groups, genes)
        figures.append(Figure(f"zoom_{name}_genes", "Genes by group", "", drawing))
    return Section(f"Zoom {name}", zoom_words(tables), figures, listed, names=list(members))
