"""Each public cytometry set, from its source files to samples with the authors' labels."""

import gzip
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
import pandas as pd

from harness.public.cells import Files
from harness.public.gating_set import read_gates
from harness.public.r_files import read_r
from harness.scoring.measures import UNLABELLED
from rarecells.arrays import Mask
from rarecells.io.cytometry.workspace.gating import gatings_of
from rarecells.io.events import open_recording
from rarecells.options.events import WorkspaceOptions


@dataclass(frozen=True)
class Tube:
    name: str
    events: pd.DataFrame | Path
    """A table of channels, or an FCS file that is used as it is."""
    truth: Any = None
    design: dict[str, str] = field(default_factory=dict)
    """Further columns of the sample sheet."""


Tubes = Iterator[Tube]


def read_events(path: Path) -> pd.DataFrame:
    recording = open_recording(path, None)
    names = [each.name for each in recording.channels]
    return pd.DataFrame(recording.read(0, recording.n_events, range(len(names))).T, columns=names)


def first_gate(gates: dict[str, Mask]) -> Any:
    """Each event's label is that of the first gate that holds it."""
    return np.select(list(gates.values()), list(gates), UNLABELLED)


def shuffled(name: str, events: pd.DataFrame, truth: Any, **design: str) -> Tube:
    """For events that were published gate by gate, whose order would give their labels away."""
    order = np.random.default_rng(0).permutation(len(events))
    return Tube(name, events.iloc[order], np.asarray(truth)[order], design)


def nilsson_rare(files: Files) -> Tubes:
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "nilsson.fcs")
        path.write_bytes(gzip.decompress(files["Nilsson_rare_notransform.fcs.gz"].read_bytes()))
        events = read_events(path)
    truth = np.where(events.pop("label") == 1, "HSC", "other")
    yield Tube("nilsson", events, truth)


def flowsom_68983(files: Files) -> Tubes:
    truth = pd.read_csv(files["gatingResult.csv"], header=None)[0].replace("Unlabeled", UNLABELLED)
    yield Tube("68983", files["68983.fcs"], truth)


def activation_tube(files: Files, number: int, **design: str) -> Tube:
    name = f"Activation_{number}"
    gates = read_gates(files[f"{name}.fcs.pb"])
    types = {kind: gates[f"{kind} Cells"] for kind in ("CD69+ CD4 T", "CD69+ CD8 T", "CD4 T", "CD8 T")}
    excluded = ~gates["Single Cells"] | gates["Dead Cells"]
    truth = first_gate({"excluded": excluded, **types, "Dendritic cells": gates["Dendritic Cells"]})
    return Tube(name, files[f"{name}.fcs"], truth, design)


def activation(files: Files) -> Tubes:
    for batch, first in (("Stim-A", 1), ("Stim-C", 17)):
        for offset, condition in {0: "no_OVA", 1: "no_OVA", 6: "OVA", 7: "OVA"}.items():
            yield activation_tube(files, first + offset, condition=condition, batch=batch)


def activation_unstained(files: Files) -> Tubes:
    """With no stain, only the gates for debris, doublets and dead cells mean anything."""
    tube = activation_tube(files, 33)
    yield replace(tube, truth=np.where(tube.truth == "excluded", "excluded", UNLABELLED))


def hipc_dc(files: Files) -> Tubes:
    names = {
        "pDC": "CD11c-CD123+",
        "mDC": "CD11c+CD123-",
        "CD14+CD16+ monocytes": "CD14+CD16+",
        "CD14 monocytes": "CD14+Lineage-",
        "CD16+CD56- cells": "CD16+CD56-",
        "CD16-CD56+ NK": "CD16-CD56+",
        "CD16+CD56+ NK": "CD16+CD56+",
    }
    for number in (1, 2):
        stem = f"DC_MONO_NK_12828001_00{number}.fcs"
        with h5py.File(files[f"{stem}.h5"]) as file:
            events = pd.DataFrame(file["data"][:].T, columns=[row[0].decode() for row in file["params"][:]])
        gates = read_gates(files[f"{stem}.pb"])
        truth = first_gate({"excluded": ~gates["Live"], **{kind: gates[gate] for kind, gate in names.items()}})
        yield Tube(f"replicate{number}", events, truth, {"subject": "12828"})


def bodenmiller_gated(files: Files) -> Tubes:
    """Each event is kept once. It is unlabelled if it is in two gates, or only in `surf-`, which repeats NK cells."""
    parts = "ref", "untreated"
    events = pd.concat([read_r(files[f"{part}PhenoMat.rda"]) for part in parts], ignore_index=True)
    notes = pd.concat([read_r(files[f"{part}Annots.rda"]) for part in parts], ignore_index=True).astype(object)
    condition, truth = notes["Treatment"].fillna("reference").str.partition("/")[0], notes["Cells"]
    identity = events.groupby(list(events)).ngroup()
    for name in ("reference", "BCR", "PMA", "vanadate"):
        own = identity[condition == name]
        in_one_gate = own[~truth.str.contains("surf-")].drop_duplicates(keep=False)
        own = own.drop_duplicates()
        labels = own.map(truth[in_one_gate.index].set_axis(in_one_gate)).fillna(UNLABELLED)
        yield shuffled(name, events.loc[own.index], labels, condition=name)


def mem_pbmc(files: Files) -> Tubes:
    events = read_r(files["PBMC.RData"])
    names = np.array(["CD4 T", "CD8 T", "DC", "IgM- B", "IgM+ B", "Monocytes", "NK"])
    truth = names[pd.factorize(events.pop("cluster"), sort=True)[0]]
    yield shuffled("pbmc", events, truth)


def navios_compensated(path: Path) -> pd.DataFrame:
    stains = ["CD57", "CD45RA", "CD8", "CD56", "CD4", "CD27", "CD45", "CD3", "CD16", "CD19"]
    events, (_, *words) = read_events(path), open_recording(path, None).keywords["$SPILLOVER"].split(",")
    detectors, spillover = words[: len(stains)], np.array(words[len(stains) :], float).reshape(len(stains), -1)
    events[detectors] = events[detectors].to_numpy() @ np.linalg.inv(spillover)
    return events.rename(columns=dict(zip(detectors, stains, strict=True)))


def navios_blood(files: Files) -> Tubes:
    """The source has a file for each gate. An event that is in two is kept once, unlabelled."""
    for name in ("C1", "D1", "E1"):
        gates = {path.stem[3:]: navios_compensated(path) for file, path in files.items() if file.startswith(name)}
        events = pd.concat(gates)
        truth = np.where(events.duplicated(keep=False), UNLABELLED, events.index.get_level_values(0))
        is_first = ~events.duplicated().to_numpy()
        yield shuffled(name, events[is_first], truth[is_first], subject=name)


def covid_tcell(files: Files) -> Tubes:
    """The labels are the gates of the authors' workspace, as rarecells applies them."""
    gates = {"CD8 T": "CD8", "CD4 T": "CD4", "other T": "CD3+", "B cells": "CD19", "CD14 monocytes": "CD14 monocytes"}
    tubes = {}
    for file, path in files.items():
        if found := re.search(r"_(?:ICU_changed)?(ICU|W)_(\d+)_. ST3 (\d+)", file):
            tubes[f"{found[1]}_{found[2]}"] = path, "ward" if found[1] == "W" else "ICU", found[3]
    [workspace] = (path for path in files.values() if path.suffix == ".wsp")
    recordings = {name: open_recording(path, None) for name, (path, *_) in tubes.items()}
    gatings = gatings_of(recordings, (), WorkspaceOptions(workspace=workspace))
    for name, (path, condition, batch) in tubes.items():
        masks = gatings[name].masks(0, recordings[name].n_events)
        truth = first_gate({kind: masks[gatings[name].find(gate)] for kind, gate in gates.items()})
        yield Tube(name, path, truth, {"condition": condition, "subject": name, "batch": batch})


def cytof_multicenter(files: Files) -> Tubes:
    """The source names no marker, gate or run. These names are inferred from the gates' profiles and the study."""
    markers = ["CCR6", "CD20", "CD45", "CD14", "CD16", "CD8", "CD3", "CD4"]
    names = np.array([UNLABELLED, "B cells", "CD4 T", "CD8 T", "Monocytes"])
    for number in range(1, 17):
        events = pd.read_csv(files[f"sample{number}.csv"], names=markers)
        design = {"subject": "donor1", "batch": "run1" if number <= 8 else "run2"}
        yield Tube(f"sample{number:02}", events, names[np.loadtxt(files[f"labels{number}.csv"], int)], design)


def aml_marrow(files: Files) -> Tubes:
    for file, path in files.items():
        name = file.partition("_BMA")[0].lower()
        events = pd.read_csv(path, sep="\t").rename(columns=lambda channel: channel.replace("SC_", "SC-"))
        yield Tube(name, events, None, {"condition": "normal" if "donor" in name else "AML", "subject": name})


def table_in(files: Files, ending: str) -> pd.DataFrame:
    [path] = files.values()
    with tarfile.open(path) as archive:
        return pd.read_csv(archive.extractfile(next(each for each in archive if each.name.endswith(ending))))


def levine_32(files: Files) -> Tubes:
    """The file has no labels, but its rows come gate by gate, each in order of time. The names are model-labelled."""
    names = [
        *("Basophils", "CD16- NK", "CD16+ NK", "CD38+ CD123- progenitors", "CD38+ CD123+ progenitors", "Stem cells"),
        *("CD4 T", "CD8 T", "Mature B", "Monocytes", "pDC", "Plasma B", "Pre B", "Pro B"),
    ]
    table = table_in(files, "/tests/assets/levine32.csv")
    truth = np.array(names)[np.cumsum(table["Time"].diff() < 0)]
    yield shuffled("marrow", table.loc[:, "CD45RA":], truth)


def hipc_t_cells(names: list[str], files: Files) -> Tubes:
    for name in names:
        values, gates = (table_in(files, f"/tests/data/{name}_{part}.csv") for part in ("values", "clust"))
        yield Tube(name, values.iloc[:, 1:], "gate " + gates["x"].astype(str))


hipc_w2 = partial(hipc_t_cells, ["W2_1", "W2_7", "W2_9"])
hipc_iu = partial(hipc_t_cells, ["IU_5"])
hipc_pm = partial(hipc_t_cells, ["pM_7"])
