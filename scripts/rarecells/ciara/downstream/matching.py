"""Match populations by their markers: with those of another analysis, or with a user's lists."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.ciara.downstream.findings import Calls, Findings, population_markers
from rarecells.ciara.downstream.overlaps import MAX_Q_VALUE, Sets, overlap_table, renumbered
from rarecells.ciara.plots.overlaps import draw_matches, draw_suggestions
from rarecells.errors import InputError
from rarecells.io.matrices.features import without_version
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import MARKERS_SHOWN
from rarecells.io.sheets.gene_lists import one_list_per_type, read_marker_lists, read_orthologs

LEAST_SHARED_GENES = 0.02
"""Of the shorter gene list. Two species share a few symbols, such as C3, by accident."""
FEWEST_SHARED_MARKERS = 2


def compare(result: Calls, other: Calls, *, orthologs: Path | str | None = None) -> Findings:
    """Test each pair of populations for shared markers, among the genes that both analyses detect. Gives `matches`.

    orthologs: A table that pairs the genes of the two, for different species.
    """
    genes, other_genes = pair_genes(result.expression, other.expression, Path(orthologs) if orthologs else None)
    first, second = (
        renumbered(population_markers(calls), pd.Index(own).get_indexer(np.arange(len(calls.expression.genes))))
        for calls, own in ((result, genes), (other, other_genes))
    )
    table = marker_overlaps(first, second, result.expression.symbols[genes])
    table["matched"] = table.pop("is_best") & table.pop("is_best_back") & is_convincing(table)
    return Findings({"matches": table}, draw_matches)


def suggest_names(result: Calls, marker_lists: Path | str | Mapping[str, Sequence[str]]) -> Findings:
    """Test each population's markers against each list, among the detected genes. Gives `suggested_names`.

    marker_lists: A file, or genes by the name of their type. Letter case is ignored.
    """
    if isinstance(marker_lists, Path | str):
        source, lists = marker_lists, read_marker_lists(Path(marker_lists))
    else:
        source, lists = "marker_lists", one_list_per_type(marker_lists.items())
    expression = result.expression
    detected = np.flatnonzero(expression.n_detected)
    places = pd.Index(detected).get_indexer(np.arange(len(expression.genes)))
    by_name = gene_positions(expression)
    by_name = by_name.groupby(by_name.index.str.casefold()).first()
    known = {name: look_up(by_name, pd.Index(genes, dtype=str).str.casefold()) for name, genes in lists.items()}
    known = {name: genes[genes >= 0] for name, genes in known.items()}
    if not any(map(len, known.values())):
        raise InputError(
            f"{source} has no gene that the data detect. Name the genes as the data do: {examples(expression)}."
        )
    markers = renumbered(population_markers(result), places)
    table = marker_overlaps(markers, renumbered(known, places), expression.symbols[detected])
    table["suggested"] = table["is_best"] & is_convincing(table)
    table = table[table["n_shared"] > 0].drop(columns=["is_best", "is_best_back"]).reset_index(drop=True)
    table = table.rename(columns={"other": "name", "n_other_markers": "n_listed"})
    return Findings({"suggested_names": table}, draw_suggestions)


def marker_overlaps(first: Sets, second: Sets, genes: pd.Index) -> pd.DataFrame:
    table = overlap_table(first, second, len(genes)).rename(columns={"n": "n_markers", "n_other": "n_other_markers"})
    shared = [
        ", ".join(genes[first[own][np.isin(first[own], second[other])][:MARKERS_SHOWN]]) if n_shared else ""
        for own, other, n_shared in zip(table["population"], table["other"], table["n_shared"], strict=True)
    ]
    return table.assign(n_genes=len(genes), shared_markers=pd.array(shared, dtype="string"))


def is_convincing(table: pd.DataFrame) -> pd.Series:
    return (table["q_value"] <= MAX_Q_VALUE) & (table["n_shared"] >= FEWEST_SHARED_MARKERS)


def gene_positions(expression: Expression) -> pd.Series:
    """The position of each detected gene, under each of its names: id, name and symbol."""
    detected = np.flatnonzero(expression.n_detected)
    namings = [expression.genes.get("gene_ids", expression.genes.index), expression.genes.index, expression.symbols]
    positions = pd.concat([pd.Series(detected, plain(pd.Index(names)[detected])) for names in namings])
    return positions[~positions.index.duplicated()]


def plain(names: pd.Index) -> pd.Index:
    return without_version(names.astype(str))


def look_up(positions: pd.Series, names: pd.Index) -> NDArray[np.intp]:
    """−1 for an unknown name."""
    return positions.reindex(plain(names), fill_value=-1).to_numpy(np.intp)


def pair_genes(first: Expression, second: Expression, orthologs: Path | None) -> NDArray[np.intp]:
    """(2, genes): the positions, in each analysis, of the genes that both detect."""
    own, other = gene_positions(first), gene_positions(second)
    if orthologs:
        pairs = ortholog_pairs(read_orthologs(orthologs), own, other)
    else:
        pairs = pd.DataFrame({0: own.to_numpy(), 1: look_up(other, own.index)})
    pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates(0).drop_duplicates(1)
    if len(pairs) <= LEAST_SHARED_GENES * min(own.nunique(), other.nunique()):
        raise InputError(
            f"{f'By {orthologs}, the' if orthologs else 'The'} two analyses share only {len(pairs)} genes: one has "
            f"{examples(first)}, and the other {examples(second)}. Give `orthologs`, a table that pairs such names."
        )
    return pairs.to_numpy().T


def ortholog_pairs(rows: list[list[str]], own: pd.Series, other: pd.Series) -> pd.DataFrame:
    """The 1:1 pairs, from the two columns that name the most genes of both. So no header or order is needed."""
    table = pd.DataFrame(rows).fillna("")
    found = [[look_up(positions, pd.Index(table[column])) for column in table] for positions in (own, other)]
    choices = [(left, right) for left in table for right in table if left != right]
    left, right = max(choices, key=lambda pair: np.sum((found[0][pair[0]] >= 0) & (found[1][pair[1]] >= 0)))
    # A gene with two orthologs is not 1:1, even where only one of them is detected.
    names = table.loc[(table[[left, right]] != "").all(axis=1), [left, right]].drop_duplicates()
    kept = names.index[~names[left].duplicated(keep=False) & ~names[right].duplicated(keep=False)]
    return pd.DataFrame({0: found[0][left][kept], 1: found[1][right][kept]})


def examples(expression: Expression) -> str:
    return ", ".join(expression.symbols[:: len(expression.genes) // 3 + 1])
