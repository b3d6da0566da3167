"""A FLARE result as a new AnnData, and as columns of the user's own."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from rarecells import __version__
from rarecells.arrays import Floats, Indices
from rarecells.errors import InputError
from rarecells.flare.populations.labels import STATUS_NAMES
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.gated import blocks_of
from rarecells.interface import annotation
from rarecells.interface.annotation import FEWEST_COMPARED, LEAST_AGREEMENT
from rarecells.io.events import Sample
from rarecells.io.results.tables import with_plain_text

FORMAT_VERSION = 1
SAME_AGREEMENT = 0.01


def event_fields(result: ResultData, samples: Sequence[str], places: Sequence[Indices | slice]) -> pd.DataFrame:
    """For these places in each of these samples."""
    labels = np.concatenate([result.labels(name)[own] for name, own in zip(samples, places, strict=True)])
    codes = np.concatenate([result.codes(name)[own] for name, own in zip(samples, places, strict=True)])
    return pd.DataFrame(
        {
            "population": pd.Categorical.from_codes(codes, pd.Index(result.naming.names, dtype=object)),
            "rare": np.append(result.populations["rare"], False)[codes],
            "probability": np.where(codes < 0, np.float32("nan"), np.minimum(labels["probability"], 1)),
            "component": pd.Categorical.from_codes(labels["component"], range(len(result.assignment.model.mixture))),
            "status": pd.Categorical.from_codes(labels["status"], pd.Index(STATUS_NAMES, dtype=object)),
        }
    )


def numbered(sample: Sample, prefix: str = "") -> pd.Index:
    return prefix + pd.RangeIndex(sample.n_events).astype(str)


def as_recorded(sample: Sample, start: int, stop: int) -> Floats:
    """(events, channels)"""
    return sample.recording.read(start, stop, sample.compensation.detectors).T


def channel_table(samples: Sequence[Sample]) -> pd.DataFrame:
    """The channels of all samples, each as the first sample that has it describes it."""
    rows: dict[str, tuple[int, str, str]] = {}
    for sample in samples:
        described = zip(sample.channels, sample.compensation.channels, sample.compensation.detectors, strict=True)
        for name, channel, column in described:
            rows.setdefault(name, (column + 1, sample.recording.channels[column].name, channel.label))
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=object), ["n", "channel", "marker"])
    return table.assign(flare_modelled=table.index.isin(samples[0].markers))


def to_anndata(result: ResultData) -> AnnData:
    samples, var = result.samples, channel_table(result.samples)
    sizes = [sample.n_events for sample in samples]
    values, original = (np.full((sum(sizes), len(var)), np.nan, np.float32) for _ in range(2))
    for sample, first in zip(samples, np.cumsum([0, *sizes]), strict=False):
        columns = var.index.get_indexer(sample.channels)
        for start, stop in blocks_of(sample):
            values[first + start : first + stop, columns] = sample.read_channels(start, stop)
            original[first + start : first + stop, columns] = as_recorded(sample, start, stop)
    design = result.design.reset_index().dropna(axis=1, how="all")
    labels = {name: pd.Categorical(each.to_numpy(object)) for name, each in design.select_dtypes(exclude=float).items()}
    # HDF5 reads "/" as a folder.
    design = design.assign(**labels).rename(columns=lambda heading: heading.replace("/", "_"))
    obs = design.iloc[np.repeat(range(len(samples)), sizes)].reset_index(drop=True)
    obs = obs.join(event_fields(result, result.design.index, [slice(None)] * len(samples)).add_prefix("flare_"))
    obs.index = pd.Index([], dtype=str).append([numbered(sample, f"{sample.name}_") for sample in samples])
    record = {"format_version": FORMAT_VERSION, "version": __version__}
    uns = {"flare": record | {"populations": with_plain_text(result.populations)}}
    return AnnData(values, obs, var, uns=uns, layers={"original": original})


class Match(NamedTuple):
    """Where some rows of the user's object may be among a sample's events."""

    sample: str
    places: Indices
    """(rows of the object,), −1 for those that are not."""
    agreement: float


def marker_values(sample: Sample, events: Indices) -> list[pd.DataFrame]:
    """Compensated, and as recorded: the user's object may hold either."""
    forms = np.empty((2, len(events), len(sample.channels)), np.float32)
    for start, stop in blocks_of(sample):
        if (inside := (events >= start) & (events < stop)).any():
            forms[0, inside] = sample.read_channels(start, stop)[events[inside] - start]
            forms[1, inside] = as_recorded(sample, start, stop)[events[inside] - start]
    return [pd.DataFrame(form, columns=list(sample.channels)) for form in forms]


def marker_aliases(sample: Sample) -> dict[str, str]:
    """Each marker by its place, as an AnnData numbers unnamed columns, and by its $PnN, its $PnS and its own name."""
    channels = dict(zip(sample.channels, sample.compensation.channels, strict=True))
    aliases: dict[str, str] = {}
    for place, name in enumerate(sample.markers):
        aliases |= dict.fromkeys([str(place), channels[name].name, channels[name].label], name)
    others = {alias: name for alias, name in aliases.items() if alias not in sample.markers}
    return others | {name: name for name in sample.markers}


def possible_places(result: ResultData, sample: Sample, names: pd.Index) -> Iterator[Indices]:
    """By the events' own names, by those of `to_anndata`, and by their order if the sample or all samples are whole."""
    for known in (result.event_names.get(sample.name, numbered(sample)), numbered(sample, f"{sample.name}_")):
        yield annotation.places_among(known.astype(str), names)
    if len(names) == sample.n_events:
        yield np.arange(len(names))
    sizes = [each.n_events for each in result.samples]
    if len(names) == sum(sizes):
        places = np.arange(len(names)) - sum(sizes[: result.place_of(sample.name)])
        yield np.where((places >= 0) & (places < sample.n_events), places, -1)


def matches(result: ResultData, sample: Sample, adata: AnnData, rows: Indices) -> Iterator[Match]:
    """Those that the values confirm. A row or two have too few to compare, and go by name."""
    ways = possible_places(result, sample, adata.obs_names[rows].astype(str))
    for found in {each.tobytes(): each for each in ways if (each >= 0).any()}.values():
        places = np.full(adata.n_obs, -1)
        places[rows] = found
        agreement = annotation.agreement(adata, places, partial(marker_values, sample), marker_aliases(sample))
        if agreement >= LEAST_AGREEMENT or len(rows) < FEWEST_COMPARED:
            yield Match(sample.name, places, np.nan_to_num(agreement))


def best_matches(result: ResultData, samples: Sequence[Sample], adata: AnnData, rows: Indices) -> list[Match]:
    """No two of them share a row. samples: those that the rows may be from."""
    found = [match for sample in samples for match in matches(result, sample, adata, rows)]
    if not found:
        what = f'the sample "{samples[0].name}"' if len(samples) == 1 else "any sample of this result"
        raise InputError(
            f"The events of adata are not those of {what}: their names, markers or values differ. Give a whole "
            'sample, or events that have kept their names, and for several samples their names in `obs["sample"]`.'
        )
    chosen: list[Match] = []
    for match in sorted(found, key=lambda match: -match.agreement):
        rival = next((each for each in chosen if ((each.places >= 0) & (match.places >= 0)).any()), None)
        if rival is None:
            chosen.append(match)
        elif rival.sample != match.sample and match.agreement >= rival.agreement - SAME_AGREEMENT:
            raise InputError(f'adata may hold the events of "{rival.sample}" or of "{match.sample}". Give `sample=`.')
    return chosen


def locate(result: ResultData, adata: AnnData, sample: str | None) -> list[Match]:
    samples, every_row = {each.name: each for each in result.samples}, np.arange(adata.n_obs)
    if sample is not None:
        return best_matches(result, [result.samples[result.place_of(sample)]], adata, every_row)
    if "sample" in adata.obs:
        groups = adata.obs.groupby(adata.obs["sample"].astype(str).to_numpy()).indices
        if known := [name for name in groups if name in samples]:
            return [match for name in known for match in best_matches(result, [samples[name]], adata, groups[name])]
    return best_matches(result, result.samples, adata, every_row)


def annotate(result: ResultData, adata: AnnData, sample: str | None) -> None:
    annotation.require_anndata(adata)
    found = locate(result, adata, sample)
    rows = [np.flatnonzero(match.places >= 0) for match in found]
    events = [match.places[own] for match, own in zip(found, rows, strict=True)]
    fields, places = event_fields(result, [match.sample for match in found], events), np.full(adata.n_obs, -1)
    places[np.concatenate(rows)] = np.arange(len(fields))
    annotation.count_unknown(places < 0, "events")
    annotation.add_columns(adata, "obs", annotation.in_rows(fields, places), "flare", result.name)
