"""The whole of FLARE in a few calls."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rarecells.errors import InputError, suggest
from rarecells.flare import training
from rarecells.flare.assigning import assign
from rarecells.flare.clones.calibration import calibrate
from rarecells.flare.design import check_design
from rarecells.flare.populations.model import Model
from rarecells.flare.results.result import Result
from rarecells.interface.keywords import takes
from rarecells.interface.warned import with_warnings
from rarecells.io.cytometry.channels import matching_channels
from rarecells.io.cytometry.controls import Lights, warn_of_controls
from rarecells.io.cytometry.recording import Channel
from rarecells.io.cytometry.workspace.gating import read_workspace
from rarecells.io.events import (
    Sample,
    array_samples,
    check_omitted,
    control_names,
    listed_markers,
    open_rows,
    with_controls,
)
from rarecells.io.sheets.names import read_names
from rarecells.io.sheets.panel import read_panel
from rarecells.io.sheets.phenotypes import read_phenotypes
from rarecells.io.sheets.repeats import refuse_repeats
from rarecells.io.sheets.samples import design_rows, read_sheet
from rarecells.io.sheets.subjects import batch_design
from rarecells.options.base import check_seed
from rarecells.options.events import EventOptions
from rarecells.options.flare import FitOptions, FlareOptions
from rarecells.options.sheets import CytometryRow, Source


def are_files(sources: Mapping[str, Any]) -> bool:
    are_paths = [isinstance(source, str | Path | Source) for source in sources.values()]
    if any(are_paths) != all(are_paths):
        raise InputError("Some samples are files and some are events in memory. Give them all in one way.")
    return all(are_paths)


def named_columns(name: str, events: Any, options: EventOptions, columns: list[str] | None) -> tuple[Any, list[str]]:
    """Events in memory and their columns' names. Of a table, only the columns that `options` name."""
    events = events.to_df() if hasattr(events, "to_df") else events
    panel = [row.channel for row in read_panel(options.panel)]
    if not isinstance(events, pd.DataFrame):
        known = [each for each in (columns, listed_markers(options), options.markers, panel) if each]
        if not known:
            raise InputError("Arrays have no names for their columns. Give them as `markers`.")
        return events, next((each for each in known if np.shape(events)[1:] == (len(each),)), known[0])
    events = events.rename(columns=str)
    for marker in () if panel else set(options.markers or ()).difference(events.columns):
        raise InputError(f'Sample "{name}" lacks the marker "{marker}". {suggest(marker, events.columns)}')
    asked = [*(options.markers or ()), *(listed_markers(options) or ()), *panel, options.viability or ""]
    channels = list(map(Channel, events.columns))
    kept = list(dict.fromkeys(place for each in asked if each for place in matching_channels(channels, each)))
    return events.iloc[:, kept], list(events.columns[kept])


def open_sources(
    rows: Sequence[CytometryRow],
    sources: Mapping[str, Any],
    options: EventOptions,
    columns: list[str] | None,
    role: str | None = None,
) -> Sequence[Sample]:
    """columns: the names of an array's columns, if they are not the markers of `options` in that order."""
    if are_files(sources):
        return open_rows(rows, options, role)
    rows = [row for row in rows if role in (None, row.role)]
    if not (options.markers or any(row.use in ("type", None) for row in read_panel(options.panel))):
        first = sources[rows[0].sample]
        names = list(map(str, getattr(first, "var_names", getattr(first, "columns", ()))))
        options = options.model_copy(update={"markers": names or None})
    tables = {row.sample: named_columns(row.sample, sources[row.sample], options, columns) for row in rows}
    samples = array_samples(tables, options, control_names(rows))
    check_omitted(rows, samples)
    return samples


def row_names(sources: Mapping[str, Any]) -> dict[str, pd.Index]:
    """By sample, for those that are an AnnData or a DataFrame."""
    tables = {name: getattr(each, "obs", each) for name, each in sources.items()}
    return {name: table.index for name, table in tables.items() if isinstance(table, pd.DataFrame)}


def rows_of(samples: Mapping[str, Any], design: pd.DataFrame | None) -> list[CytometryRow]:
    if not samples:
        raise InputError("There is no sample. Give a sample sheet, or a mapping of names to files or events.")
    facts = pd.DataFrame(index=list(samples)) if design is None else design
    for name in set(samples).difference(facts.index):
        raise InputError(f'`design` has no row for the sample "{name}". Index it by the samples\' names.')
    return design_rows(facts.loc[list(samples)], CytometryRow)


@takes(FlareOptions)
@with_warnings
def run(
    samples: Path | str | Mapping[str, Any],
    *,
    design: pd.DataFrame | None = None,
    model: Model | Path | str | None = None,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Train on the training samples, or take `model`, and assign every event of every sample.

    The result's tables are the workflow's. `preset="paper"` changes the defaults of the options that you do not pass.

    samples: A sample sheet; or by name, files or transformed events (AnnData, DataFrames or arrays).
        Of such events, every column is modelled unless `markers` or `panel` chooses some.
    design: Without a sheet, its other columns, such as `condition`, `mouse`, `batch` and `role`, indexed by sample.
    model: A model, or its `model.npz`, to apply instead of training.
    seed: Seeds every random draw.
    """
    check_seed(seed)
    checked, is_model_stored = FlareOptions.check(options), model is not None
    if isinstance(samples, Mapping):
        rows, sources = rows_of(samples, design), samples
    elif not isinstance(samples, str | PathLike):
        raise InputError(
            f"`samples` is of type {type(samples).__name__}. Give a sheet, or samples by name: "
            '{"a": events}, or {name: adata[rows] for name, rows in adata.obs.groupby("sample").indices.items()}.'
        )
    elif design is not None:
        raise InputError(f"`design` is for samples without a sheet. Leave it out, and put its columns in {samples}.")
    else:
        rows = read_sheet(Path(samples), CytometryRow)
        sources = {row.sample: row.path for row in rows}
    check_design(rows, checked, [], needs_training=model is None, source="the design")
    lights: Lights = {}
    if are_files(sources):
        rows = [row.model_copy(update={"path": Path(sources[row.sample])}) for row in rows]
        refuse_repeats(rows, "`samples`", checked.data_set)
        rows = with_controls(rows, checked.data_set, warn=True, seen=lights)
    names = read_names(checked.names) if checked.names else {}
    if checked.phenotypes:
        read_phenotypes(checked.phenotypes)
    reading = checked.part(EventOptions)
    is_transformed = reading.transform and reading.transform.kind != "none"
    if not are_files(sources) and (reading.gate or reading.compensate or is_transformed):
        raise InputError("Events in memory are used as they are. Compensate, transform and gate them first.")
    if not are_files(sources) and reading.clean:
        raise InputError("Events in memory are used as they are. Leave `clean` out, or give their files.")
    if not are_files(sources) and (reading.workspace or reading.within):
        raise InputError(
            "A workspace's gates are in the instrument's units. Give the samples' files, not their events."
        )
    if reading.workspace:
        read_workspace(reading.workspace)
    later = None
    if model is None:
        chosen = open_sources(rows, sources, reading, None, "train")
        facts = batch_design(rows, checked.subject_column, role="train")
        model = training.train(chosen, checked.part(FitOptions), seed, design=facts)
        later = partial(calibrate, model, chosen, seed)
        if any(row.role == "test" for row in rows):
            model, later = later(), None
    elif not isinstance(model, Model):
        model = Model.load(model)
    opened = open_sources(rows, sources, model.reading(reading, source="the model"), reading.markers)
    warn_of_controls(rows, [each.recording for each in opened], lights)
    assignment = assign(model, opened, seed, design=batch_design(rows, checked.subject_column))
    return Result(
        assignment,
        opened,
        rows,
        checked,
        seed,
        names,
        model,
        is_model_stored,
        event_names=row_names(sources),
        calibrate=later,
    )
