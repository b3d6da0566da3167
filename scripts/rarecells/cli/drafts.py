"""The first draft of an analysis: the options that the files settle, and comments on those that they leave open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from rarecells.errors import InputError
from rarecells.io.counts import describe_counts
from rarecells.io.cytometry.channels import SCATTER, matching_channels, spelling
from rarecells.io.cytometry.choices import channel_choices, scale_words, spillover_words, stained_among
from rarecells.io.cytometry.cleanup.dye import dye_channel
from rarecells.io.cytometry.formats.fcs import has_raw_copy
from rarecells.io.cytometry.panel.roles import named_stains
from rarecells.io.events import Sample, find_roles, open_recording, open_samples
from rarecells.options.events import EventOptions
from rarecells.options.sheets import Source

MOST_GROUPS = 100


@dataclass
class Draft:
    paths: Sequence[Path | Source]
    summary: str
    lines: list[str] = field(default_factory=list)
    panel: list[dict[str, str]] = field(default_factory=list)
    is_panel_settled: bool = True
    roles: dict[Source, str] = field(default_factory=dict)
    """Of the tubes that look like controls."""

    def note(self, text: str) -> None:
        self.lines.append(f"# {printable(text)}")

    def set(self, key: str, value: Any) -> None:
        self.lines.append(f"{key}: {inline(value)}")

    def offer(self, key: str, value: Any, reason: str) -> None:
        self.note(f"{key}: {inline(value)}    # {reason}")


def printable(text: str) -> str:
    """A line break would end a comment, and YAML refuses most other hidden characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def inline(value: Any) -> str:
    """One line of YAML, with quotes wherever text needs them."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30)[1:-2]
    return text if text.isprintable() else yaml.safe_dump([value], default_style='"', default_flow_style=True)[1:-2]


def count(number: int, what: str) -> str:
    return f"{number:,} {what}{'s' * (number != 1)}"


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(str, names)) or "none"


def draft_cytometry(paths: list[Source]) -> list[Draft]:
    """One analysis, or one for each panel if the files cannot be modelled together."""
    try:
        return [draft_panel(paths)]
    except InputError:
        panels: dict[frozenset[str], list[Source]] = {}
        for path in paths:
            channels = open_recording(*path).channels
            stains = frozenset(spelling(str(channels[index])) for index in named_stains(channels))
            panels.setdefault(stains, []).append(path)
        return [or_unsettled(draft_panel, panel) for panel in panels.values()]


def draft_sequencing(paths: list[Path]) -> list[Draft]:
    return [or_unsettled(draft_counts, paths)]


def or_unsettled[Place: (Path, Source)](make: Callable[[list[Place]], Draft], paths: list[Place]) -> Draft:
    """A fault whose way out is a `key` must not keep the config, where that key goes, from being written."""
    try:
        return make(paths)
    except InputError as error:
        if "`" not in str(error):
            raise
        return Draft(paths, printable(f"{count(len(paths), 'sample')}. Settle this first: {error}").rstrip("."))


def as_cell(name: str) -> str:
    """Neither a formula to a spreadsheet, nor a remark. Channels are found whatever their punctuation."""
    return printable(name).lstrip("=+-@# ").strip()


def panel_rows(samples: Sequence[Sample]) -> list[dict[str, str]]:
    """The first sample's channels. Each goes by its detector, unless that holds something else in another sample."""
    first, rows = samples[0], []
    dye = dye_channel(first.compensation.channels, None, first.recording.path)
    for index, (channel, name, choice) in enumerate(
        zip(first.compensation.channels, first.channels, channel_choices(samples), strict=False)
    ):
        if matching_channels(first.compensation.channels, name) != [index]:
            continue
        is_fixed = all(
            [each.channels[found] for found in matching_channels(each.compensation.channels, channel.name)] == [name]
            for each in samples
        )
        use = "type" if choice.is_used else "viability" if index == dye else "none"
        marker = name if name != channel.name else ""
        row = {"channel": channel.name if is_fixed else name, "marker": marker, "use": use, "note": choice.reason}
        rows.append({key: as_cell(text) for key, text in row.items()})
    return [row for row in rows if row["channel"]]


def draft_panel(paths: list[Source]) -> Draft:
    # Folders are left out of the names by which a tube may be known as a control.
    sources = {f"{number} {path.path.stem}": path for number, path in enumerate(paths, start=1)}
    controls = find_roles(sources, None)
    samples = open_samples(sources, EventOptions(), controls)
    stained = stained_among(samples)
    options, channels = stained[0].options, stained[0].recording.channels
    markers, n_events = list(samples[0].markers), sum(sample.n_events for sample in samples)
    sizes = count(len(paths), "sample"), count(n_events, "event"), count(len(markers), "marker")
    roles = {sources[name]: role for name, role in controls.items()}
    found = f". {count(len(roles), 'sample')} with one stain or none will not be trained on" * bool(roles)
    draft = Draft(paths, listed(sizes) + found, panel=panel_rows(stained), roles=roles)
    settle: Callable[[str, Any], None] = draft.set
    if has_raw_copy(paths[0].path):
        # The two copies differ in their channels and their scale, so what suits one must not be fixed.
        draft.is_panel_settled = False
        settle = partial(draft.offer, reason="as found for the displayed copy")
        draft.offer("data_set", 2, "read the raw copy of the events, which is finer than the displayed one")
    if options.transform:
        draft.note(scale_words(samples))
        settle("transform", options.transform.model_dump(include={"kind", "cofactor"}, exclude_none=True))
    draft.note(spillover_words(samples))
    draft.offer("compensate", False, "by default, each file's own spillover matrix is applied")
    scatter = next((each.name for each in channels if SCATTER.search(each.name)), channels[0].name)
    draft.offer("gate", {scatter: [0, None]}, "keep only these ranges, in untransformed units")
    draft.offer("contrasts", [["treated", "control"]], "compare conditions of the sheet")
    draft.offer("covariates", ["age", "sex"], "columns of the sheet to adjust for; a dose or a day goes in `trends`")
    wanted = {"wanted": {"signature": {as_cell(markers[0]): "high"}}}
    draft.offer("zoom", wanted, "count the cells with these markers, or of a known type: {signature: Treg}")
    draft.offer("ranks", 2, "MPI ranks, to spread the events over the nodes of a cluster")
    return draft


def draft_counts(paths: list[Path]) -> Draft:
    """Only the first sample is opened, because a matrix can take minutes to read."""
    cells, n_features, modality = describe_counts(paths[0])
    size = f"{count(len(cells), 'cell')} × {count(n_features, 'feature')}"
    draft = Draft(paths, size if len(paths) == 1 else f"{len(paths)} samples, the first with {size}")
    draft.set("modality", modality)
    draft.offer("qc", False, "keep every cell, if they are already filtered")
    draft.offer("preset", "paper", "the published procedure, in place of the calibrated one")
    if modality == "rna":
        draft.offer("zoom", {"wanted": {"signature": "pDC"}}, "count the cells of a known type, or of a list of genes")
    groups = [
        name for name, column in cells.items() if column.dtype.kind in "Oi" and 1 < column.nunique() <= MOST_GROUPS
    ]
    if groups:
        draft.note(f"Columns that group the cells: {listed(groups)}.")
        draft.offer("cluster_column", likeliest(groups, "clust", "leiden", "louvain", "type"), "your own clusters")
    if len(paths) > 1:
        draft.offer("batch_column", "batch", "correct for the sheet's batches, and not for each sample")
    elif groups:
        draft.offer("batch_column", likeliest(groups, "batch", "sample", "donor"), "correct for batches")
    return draft


def likeliest(columns: list[Any], *words: str) -> Any:
    return next((column for word in words for column in columns if word in str(column).lower()), "COLUMN")
