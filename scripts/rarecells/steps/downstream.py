"""The steps of CIARA's downstream analyses. Each writes its tables beside `table`, and its plot."""

import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rarecells import ciara
from rarecells.ciara.downstream.findings import Findings
from rarecells.ciara.results.stored import load_result
from rarecells.io.results.expression import Expression
from rarecells.io.results.output import write_table
from rarecells.io.results.tables import load_tables, read_table
from rarecells.options.ciara import CallOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.steps.arguments import Folder


class StoredCalls(NamedTuple):
    tables: dict[str, pd.DataFrame]
    expression: Expression


def load_calls(tables: Path, expression: Path) -> StoredCalls:
    return StoredCalls(load_tables(tables), Expression.load(expression))


def save(findings: Findings, table: Path, plot: Path) -> None:
    for name, found in findings.tables.items():
        write_table(found, table.with_name(f"{name}.tsv"))
    findings.plot().savefig(plot)


def plot_fragments(table: Path, plot: Path) -> None:
    from rarecells.ciara.downstream.fragments import barcode_findings

    barcode_findings(read_table(table)).plot().savefig(plot)


def match_populations(
    tables: Folder,
    expression: Folder,
    other_tables: Folder,
    other_expression: Folder,
    orthologs: str,
    table: Path,
    plot: Path,
) -> None:
    first, second = load_calls(tables, expression), load_calls(other_tables, other_expression)
    save(ciara.compare(first, second, orthologs=orthologs or None), table, plot)


def suggest_names(tables: Folder, expression: Folder, marker_lists: Path, table: Path, plot: Path) -> None:
    save(ciara.suggest_names(load_calls(tables, expression), marker_lists), table, plot)


def compare_modalities(
    tables: Folder, expression: Folder, other_tables: Folder, other_expression: Folder, table: Path, plot: Path
) -> None:
    first, second = load_calls(tables, expression), load_calls(other_tables, other_expression)
    save(ciara.compare_modalities(first, second), table, plot)


def measure_composition(
    tables: Folder, expression: Folder, options: CompositionOptions, table: Path, plot: Path
) -> None:
    save(ciara.measure_composition(load_calls(tables, expression), **dict(options)), table, plot)


def measure_states(tables: Folder, expression: Folder, options: CompositionOptions, table: Path, plot: Path) -> None:
    save(ciara.measure_states(load_calls(tables, expression), **dict(options)), table, plot)


def analyse_result(
    function: str,
    tables: Folder,
    expression: Folder,
    embedding: Path,
    neighbours: Path,
    analysis: CallOptions,
    options: str,
    seed: int,
    table: Path,
    plot: Path,
) -> None:
    """Call a function of `rarecells.ciara` that takes the whole result, with `options` in JSON."""
    result = load_result(expression, embedding, neighbours, tables, analysis, seed)
    save(getattr(ciara, function)(result, **json.loads(options)), table, plot)
