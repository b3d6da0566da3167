"""FLARE's steps. Those that fit or label run on every MPI rank, and the first rank writes."""

import logging
from dataclasses import replace
from pathlib import Path

from rarecells.flare import training
from rarecells.flare.populations.labels import Assignment
from rarecells.flare.populations.model import Model
from rarecells.flare.populations.naming import Naming
from rarecells.flare.ranks import Ranks
from rarecells.io.cytometry.choices import log_choices
from rarecells.io.cytometry.controls import Lights, warn_of_controls
from rarecells.io.events import open_rows, with_controls, with_roles
from rarecells.io.sheets.names import read_names
from rarecells.io.sheets.samples import read_sheet
from rarecells.io.sheets.subjects import batch_design
from rarecells.options.events import EventOptions
from rarecells.options.flare import FitOptions, RegionOptions, TableOptions
from rarecells.options.sheets import CytometryRow
from rarecells.steps.arguments import Folder


def connect(n_ranks: int) -> Ranks:
    ranks = Ranks.launched(n_ranks)
    if ranks.rank:
        logging.getLogger("rarecells").setLevel(logging.ERROR)
    return ranks


def naming_of(model: Model, options: TableOptions) -> Naming:
    return Naming.of(model, read_names(options.names) if options.names else {}, str(options.names))


def train_model(
    sheet: Path, reading: EventOptions, fit: FitOptions, options: TableOptions, seed: int, n_ranks: int, model: Path
) -> None:
    ranks = connect(n_ranks)
    rows = with_controls(read_sheet(sheet, CytometryRow), reading.data_set, warn=True)
    samples = open_rows(rows, reading, "train")
    if ranks.rank == 0:
        log_choices(samples)
    trained = training.train(samples, fit, seed, ranks, design=batch_design(rows, options.subject_column, role="train"))
    if ranks.rank == 0:
        trained.save(model)


def calibrate_model(sheet: Path, fit: Path, reading: EventOptions, seed: int, n_ranks: int, model: Path) -> None:
    from rarecells.flare.clones.calibration import calibrate

    ranks, rows = connect(n_ranks), with_controls(read_sheet(sheet, CytometryRow), reading.data_set)
    calibrated = calibrate(Model.load(fit), open_rows(rows, reading, "train"), seed, ranks)
    if ranks.rank == 0:
        calibrated.save(model)


def assign_events(
    sheet: Path, model: Path, reading: EventOptions, options: TableOptions, seed: int, n_ranks: int, labels: Folder
) -> None:
    from rarecells.flare.assigning import assign

    ranks, trained = connect(n_ranks), Model.load(model)
    lights: Lights = {}
    rows = with_controls(read_sheet(sheet, CytometryRow), reading.data_set, warn=True, seen=lights)
    samples = open_rows(rows, trained.reading(reading, source=str(model)))
    if ranks.rank == 0:
        warn_of_controls(rows, [each.recording for each in samples], lights)
    assignment = assign(trained, samples, seed, ranks, design=batch_design(rows, options.subject_column))
    if ranks.rank == 0:
        replace(assignment, roles={row.sample: row.role for row in rows}).save(labels)


def fit_zoom(
    sheet: Path,
    parent: Folder,
    zoom: str,
    region: RegionOptions,
    options: TableOptions,
    fit: FitOptions,
    seed: int,
    n_ranks: int,
    labels: Folder,
) -> None:
    from rarecells.comparing.designs import sheet_design
    from rarecells.flare.zoom import columns, finer_model

    ranks, coarse = connect(n_ranks), Assignment.load(parent)
    rows = with_roles(read_sheet(sheet, CytometryRow), coarse.roles)
    naming, design = naming_of(coarse.model, options), sheet_design(rows, options)
    chosen = finer_model.chosen_populations(coarse, naming, region, design, options.contrasts)
    samples = open_rows(rows, coarse.model.events)
    signature = columns.locate_signature(region.signature or {}, samples[0], options.phenotypes)
    finer = finer_model.zoom(coarse, samples, rows, zoom, chosen, signature, fit, seed, ranks)
    if ranks.rank == 0:
        replace(finer, roles=coarse.roles).save(labels)


def store_clones(model: Path, labels: Folder, options: TableOptions, follow_up: Path) -> None:
    from rarecells.flare.clones.follow_up import following

    assignment = Assignment.load(labels)
    following(Model.load(model), assignment, naming_of(assignment.model, options)).save(follow_up)


def write_tables(sheet: Path, labels: Folder, options: TableOptions, populations: Path) -> None:
    from rarecells.comparing.designs import sheet_design
    from rarecells.flare.populations import tables

    assignment = Assignment.load(labels)
    rows = with_roles(read_sheet(sheet, CytometryRow), assignment.roles)
    naming, samples = naming_of(assignment.model, options), open_rows(rows, assignment.model.events)
    found = tables.tabulate(assignment, samples, sheet_design(rows, options), naming, options)
    tables.write_results(found, assignment, naming, populations.parent)
