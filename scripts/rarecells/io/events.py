"""Open cytometry samples, from files or from arrays."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rarecells.errors import InputError
from rarecells.io.cytometry.channels import find_channel
from rarecells.io.cytometry.compensation.leftover_spill import with_matrices_shared
from rarecells.io.cytometry.compensation.spillover import read_spillover
from rarecells.io.cytometry.compensation.weights import Compensation, plan_compensation
from rarecells.io.cytometry.controls import Lights, guessed_roles, labelled_like, plan_for_control
from rarecells.io.cytometry.formats.event_table import open_event_table
from rarecells.io.cytometry.formats.fcs import is_fcs, open_fcs
from rarecells.io.cytometry.panel.markers import locate_markers
from rarecells.io.cytometry.panel.previews import Preview
from rarecells.io.cytometry.panel.scales import resolve_transform
from rarecells.io.cytometry.panel.uses import check_dye, require_channels, settle_markers, with_panel
from rarecells.io.cytometry.recording import Channel, Recording, recording_of
from rarecells.io.cytometry.sample import EventBlock, RecordedSample, Sample
from rarecells.io.cytometry.status import Status
from rarecells.io.cytometry.workspace.gating import Within, gatings_of
from rarecells.io.sheets.panel import read_panel
from rarecells.io.text.delimited import is_table, refuse_spreadsheet
from rarecells.kernels.transforms import Scale, asinh_scale, logicle_scale
from rarecells.options.events import EventOptions, PanelRow, SettledOptions, TransformOptions
from rarecells.options.sheets import CytometryRow, Source

__all__ = ["EventBlock", "Sample", "Status", "array_sample", "open_rows", "open_samples"]

logger = logging.getLogger(__name__)


def open_recording(path: Path, data_set: int | None) -> Recording:
    logger.debug("Opening %s", path)
    if is_fcs(path):
        return open_fcs(path, data_set)
    refuse_spreadsheet(path)
    if is_table(path):
        return open_event_table(path)
    raise InputError(f'{path} does not start with "FCS", and is no .csv, .tsv or .txt table. Export it as one of them.')


def with_marker_names(
    transform: TransformOptions | None, markers: Sequence[str], panel: Sequence[Channel], path: Path
) -> TransformOptions | None:
    """Spell the channels of `cofactor` as `markers` does."""
    if transform is None or not isinstance(transform.cofactor, dict):
        return transform
    names = dict(zip(locate_markers(panel, markers, path), markers, strict=True))
    cofactors = {
        names.get(find_channel(panel, name, path=path, key="transform.cofactor"), name): cofactor
        for name, cofactor in transform.cofactor.items()
    }
    return transform.model_copy(update={"cofactor": cofactors})


def channel_scales(
    transform: TransformOptions, usual_cofactor: float, panel: Sequence[Channel], path: Path
) -> dict[int, Scale]:
    if transform.kind == "none":
        return {}
    if transform.top is not None:
        return dict.fromkeys(range(len(panel)), logicle_scale(transform.top, transform.width, transform.decades))
    named = transform.cofactor if isinstance(transform.cofactor, dict) else {}
    cofactors = {find_channel(panel, name, path=path, key="transform.cofactor"): each for name, each in named.items()}
    return {index: asinh_scale(cofactors.get(index, usual_cofactor)) for index in range(len(panel))}


def open_samples(
    sources: Mapping[str, Source | Path],
    options: EventOptions,
    controls: Collection[str] = (),
    sheet: Mapping[str, Source] | None = None,
) -> Sequence[Sample]:
    """Open files by sample name, and match their channels.

    Of an FCS file, only the keywords and a few thousand events are read. A text table is read whole.

    controls: the names of the control tubes.
    sheet: all samples, if `sources` are only some. The gate of `within` may have been drawn on any.
    """
    places = {name: Source.of(source) for name, source in sources.items()}
    recordings = {name: open_recording(path, own or options.data_set) for name, (path, own) in places.items()}
    empty = [str(recording.path) for recording in recordings.values() if not recording.n_events]
    if len(empty) == len(recordings):
        raise InputError(f"There are no events in {', '.join(empty) or 'no files'}. Give a sample that has some.")
    if empty:
        logger.warning("There are no events in %s.", ", ".join(empty))

    given = read_spillover(options.compensate) if isinstance(options.compensate, Path) else None
    rows = read_panel(options.panel)
    # Of a raw and a compensated copy, the names as they were typed say which is meant.
    typed = [*(row.channel for row in rows), *(listed_markers(options) or ())]
    planning = options.model_copy(update={"markers": typed}) if rows else options
    stained = {
        name: Preview(each, plan_compensation(each, planning, given))
        for name, each in recordings.items()
        if name not in controls
    }
    first = next(iter(stained.values()))
    previews = {
        name: stained.get(name)
        or labelled_like(Preview(each, plan_for_control(each, first.compensation, planning, given)), first)
        for name, each in recordings.items()
    }
    samples = settled_samples(previews, options, rows, controls)
    if options.within:
        every = {
            name: recordings.get(name) or open_recording(path, own or options.data_set)
            for name, (path, own) in (sheet or places).items()
        }
        gatings = gatings_of(every, controls, options)
        for sample in samples:
            sample.within = Within(gatings[sample.name], gatings[sample.name].find(options.within)).holds
    return samples


def listed_markers(options: EventOptions) -> list[str] | None:
    return options.listed if isinstance(options, SettledOptions) else options.markers


def settled_samples(
    previews: Mapping[str, Preview], options: EventOptions, rows: list[PanelRow], controls: Collection[str]
) -> list[RecordedSample]:
    """The control tubes have no say in the markers or their scale. rows: the panel's."""
    is_settled, source = isinstance(options, SettledOptions), str(options.panel)
    source = source if isinstance(options.panel, Path) else "panel"
    if isinstance(options.panel, Path) or not is_settled:
        require_channels(rows, [*previews.values()], source)
    previews = {name: with_panel(each, rows, source) for name, each in previews.items()}
    names = [name for name in previews if name not in controls]
    stained = [previews[name] for name in names]
    check_dye(rows, stained[0], None if is_settled else options.viability, source)
    markers = options.markers if is_settled and options.markers else settle_markers(stained, options, rows)
    if options.compensate in (None, True):
        recordings = [each.recording for each in stained]
        plans = with_matrices_shared(recordings, [each.compensation for each in stained], markers)
        stained = list(map(Preview, recordings, plans, strict=True))
    of_markers = [each.select(locate_markers(each.channels, markers, each.recording.path)) for each in stained]
    transform = with_marker_names(options.transform, markers, stained[0].channels, stained[0].recording.path)
    transform, usual_cofactor = resolve_transform(transform, markers, of_markers)
    settled = {"markers": markers, "listed": listed_markers(options), "panel": rows or None, "transform": transform}
    settled |= {} if options.within else {"workspace": None, "gated_in": None}
    resolved = SettledOptions(**dict(options.part(EventOptions)) | settled | {"clean": options.clean is not False})
    samples = []
    for name, each in (previews | dict(zip(names, stained, strict=True))).items():
        scales = channel_scales(transform, usual_cofactor, each.channels, each.recording.path)
        samples.append(RecordedSample(name, each.recording, each.compensation, resolved, scales))
        samples[-1].is_control = name in controls
    return samples


def control_names(rows: Sequence[CytometryRow]) -> list[str]:
    return [row.sample for row in rows if row.is_control]


def check_omitted(rows: Sequence[CytometryRow], samples: Sequence[Sample]) -> None:
    for row, sample in zip(rows, samples, strict=True):
        if row.role == "fmo" and row.omitted:
            sample.channel_index(row.omitted, key="omitted")


def open_rows(rows: Sequence[CytometryRow], options: EventOptions, role: str | None = None) -> Sequence[Sample]:
    """rows: the whole sheet. role: that of the samples to open, if not all."""
    chosen, sheet = [row for row in rows if role in (None, row.role)], {row.sample: row.source for row in rows}
    samples = open_samples({row.sample: row.source for row in chosen}, options, control_names(rows), sheet)
    check_omitted(chosen, samples)
    return samples


def find_roles(sources: Mapping[str, Source], data_set: int | None, seen: Lights | None = None) -> dict[str, str]:
    """The samples that look like control tubes beside the others, each with the role that it is safe to give it."""
    if len(sources) < 2:
        return {}
    return guessed_roles({name: open_recording(path, own or data_set) for name, (path, own) in sources.items()}, seen)


def with_roles(rows: Sequence[CytometryRow], roles: Mapping[str, str]) -> list[CytometryRow]:
    return [row.model_copy(update={"role": roles[row.sample]}) if row.sample in roles else row for row in rows]


def with_controls(
    rows: Sequence[CytometryRow], data_set: int | None, *, warn: bool = False, seen: Lights | None = None
) -> list[CytometryRow]:
    """`rows`, in which a tube that has no role in the sheet and looks like a control is not trained on.

    Only tubes that would be trained on are compared, so that adding a test sample changes no model.
    """
    trained = [row for row in rows if row.role == "train"]
    unstated = [row.sample for row in trained if not row.has_role]
    found = find_roles({row.sample: row.source for row in trained}, data_set, seen) if unstated else {}
    found = {name: role for name, role in found.items() if name in unstated}
    for name, role in found.items() if warn else ():
        logger.warning(
            '"%s" lacks the stains of the other samples, so it gets the role `%s` and is not trained on. It counts in '
            "%s totals and contrasts. If it is a sample like the others, give it the role `train` in the sheet.",
            name,
            role,
            "all" if role == "test" else "no",
        )
    return with_roles(rows, found)


def array_samples(
    tables: Mapping[str, tuple[ArrayLike, Sequence[str]]], options: EventOptions, controls: Collection[str] = ()
) -> Sequence[Sample]:
    """tables: by sample, (events, channels) that are already compensated, transformed and clean, and their names."""
    previews = {}
    for name, (values, columns) in tables.items():
        try:
            events = np.asarray(values, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f'Sample "{name}" must hold only numbers: {error}') from None
        if events.ndim != 2 or events.shape[1] != len(columns):
            raise InputError(f'Sample "{name}" has the shape {events.shape}, not (events, {len(columns)} markers).')
        channels = tuple(map(Channel, columns))
        unchanged = Compensation(channels, np.eye(len(channels), dtype=np.float32), tuple(range(len(channels))))
        previews[name] = Preview(recording_of(Path(name), events, channels), unchanged)
    as_given = {
        "transform": TransformOptions.check("none"),
        "compensate": False,
        "gate": None,
        "within": None,
        "clean": False,
    }
    # A stored model's dye serves only clean-up, which these events do without.
    as_given |= {"viability": None} if isinstance(options, SettledOptions) else {}
    return settled_samples(previews, options.model_copy(update=as_given), read_panel(options.panel), controls)


def array_sample(name: str, values: ArrayLike, markers: Sequence[str]) -> Sample:
    """With every column as a marker."""
    return array_samples({name: (values, markers)}, SettledOptions.check({"markers": list(markers)}))[0]
