"""The sentences that open CIARA's report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rarecells import wording
from rarecells.ciara.plots.labels import group_label
from rarecells.io.results.tables import Tables
from rarecells.report.changes import change_words, changed, q_words
from rarecells.report.page import Point

CLUSTERS_IN_WORDS = 4


def cluster_name(label: object) -> str:
    return f"cluster {group_label(label).removeprefix('cluster ')}"


def flag_words(flags: str) -> str:
    """A doublet's flag names its two clusters."""
    return re.sub(r"(?:(?<= of )|(?<= and ))C[0-9]+\b", lambda found: cluster_name(found[0]), flags)


def note_words(note: str) -> str:
    """A note names one cluster, or lists several after "cells of"."""
    note = re.sub(r"(?<=cells of )[CR]\d+(?:, [CR]\d+)*\b", lambda found: listed_groups(found[0]), note)
    return re.sub(r"\bcluster C(?=[0-9]+\b)", "cluster ", note)


def listed_groups(listing: str) -> str:
    return ", ".join(map(group_label, listing.split(", ")))


def first_markers(markers: object, most: int = 5) -> str:
    return ", ".join(markers.split(", ")[:most]) if isinstance(markers, str) else ""


def content_points(tables: Tables, n_removed: int) -> Iterator[Point]:
    n_cells, clusters = len(tables["cells"]), tables.get("clusters", pd.DataFrame())
    text = f"Quality control removed {n_removed:,} of {n_cells + n_removed:,} barcodes. " * bool(n_removed)
    if "markers" in clusters and len(clusters) > 1:
        named = [
            cluster_name(row.cluster) + f" ({genes})" * bool(genes) + f" {wording.percent(row.fraction)}"
            for row in clusters.nlargest(CLUSTERS_IN_WORDS, "n_cells").itertuples()
            for genes in [first_markers(row.markers, 3)]
        ]
        text += f"The common cells form {len(clusters)} clusters. The largest: {'; '.join(named)}."
    else:
        text += f"The cells form {wording.counted(tables['cells']['cluster'].nunique(), 'cluster')}."
    yield Point("", text)


def missed_points(tables: Tables) -> Iterator[Point]:
    yield Point("", "• A group with fewer cells than that, or with only a few genes of its own.")
    yield Point("", "• Cells that shade into a common type. To look for a known type, give its markers to a `zoom`.")
    if len(tables.get("near_misses", ())):
        yield Point("", "• The groups that came nearest to a call are under Near misses.")


def reason_words(row: Mapping[Any, Any], changes: Sequence[str]) -> str:
    called = "A small cluster" if pd.isna(row["q_value"]) else f"Has genes of its own ({q_words(row['q_value'])})"
    return "; ".join([called, *changes])


def changes_by_population(contrasts: pd.DataFrame | None) -> dict[str, list[str]]:
    groups = () if contrasts is None else changed(contrasts).groupby("population")
    return {str(name): list(map(change_words, rows.to_dict("records"))) for name, rows in groups}
