"""Load an analysis and its zooms from the workflow's folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.tables import TABLES_JOB
from rarecells.flare.results.result import Result
from rarecells.io.events import open_rows, with_roles
from rarecells.io.results.ledger import Ledger
from rarecells.io.results.tables import Tables, read_table
from rarecells.io.sheets.samples import read_sheet
from rarecells.options.flare import FlareAnalysis, FlareOptions
from rarecells.options.sheets import CytometryRow


def written_tables(folder: Path) -> Tables:
    """Those that were written with the populations. The folder may also hold the user's own."""
    return {path.stem: read_table(path) for path in Ledger(folder).files(TABLES_JOB) if path.suffix == ".tsv"}


def written_names(assignment: Assignment, tables: Tables) -> dict[str, str]:
    """The name that `populations.tsv` gives each of the model's populations."""
    rows = tables["populations"][["population", "model_populations"]].to_numpy()
    return {each: name for name, merged in rows for each in assignment.model.populations if each in merged}


def load_results(sheet: Path, folder: Path, zooms: Sequence[str]) -> list[Result]:
    """The whole analysis, then these zooms. They have the default options, which no export depends on."""
    folders = [folder, *(folder / "zoom" / zoom for zoom in zooms)]
    assignments = [Assignment.load(each / "work") for each in folders]
    model = assignments[0].model
    rows = with_roles(read_sheet(sheet, CytometryRow), assignments[0].roles)
    samples = open_rows(rows, model.events)
    return [
        Result(each, samples, rows, FlareOptions(), 0, written_names(each, tables), model, written_tables=tables)
        for each, tables in zip(assignments, map(written_tables, folders), strict=True)
    ]


def load_configured(sheet: Path, folder: Path, options: FlareAnalysis, seed: int) -> list[Result]:
    """With what the config says about them."""
    return [
        replace(
            each, options=options, seed=seed, is_model_stored=bool(options.model), region=options.zoom.get(each.name)
        )
        for each in load_results(sheet, folder, list(options.zoom))
    ]
