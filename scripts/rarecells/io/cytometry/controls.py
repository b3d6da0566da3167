"""Tell unstained and single-stain tubes from the stained samples beside them, and read them as those are read."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarecells.arrays import Array
from rarecells.io.cytometry.channels import spelling, uncompensated_name
from rarecells.io.cytometry.compensation.spillover import Spillover, spillover_in
from rarecells.io.cytometry.compensation.weights import Compensation, compensated_copies, locate, plan_compensation
from rarecells.io.cytometry.panel.markers import stain_label
from rarecells.io.cytometry.panel.previews import FEWEST_EVENTS_TO_JUDGE, Preview
from rarecells.io.cytometry.panel.roles import named_stains
from rarecells.io.cytometry.panel.scales import transformed_top
from rarecells.io.cytometry.recording import Recording
from rarecells.kernels.background import BRIGHT, Background
from rarecells.kernels.cells.blocks import map_threads
from rarecells.options.events import EventOptions
from rarecells.options.sheets import CytometryRow

logger = logging.getLogger(__name__)

CONTROL_NAME = re.compile(
    r"(?<![a-z])(?:un.?stain|no.?stain|single.?(?:stain|colou?r)|stained.control|compensation|(?:ultra|one)?comp.?bead)",
    re.IGNORECASE,
)
"""Not "control", "unst" or "beads", which is what many a condition is called."""
NAME_KEYWORDS = ("$FIL", "TUBE NAME")
DIMMER = 5
"""A tube lacks a stain that is this many times brighter in the stained samples."""
FEWEST_LACKING = 3
QUANTILES = (0.1, 0.9, 0.99)
"""They show the negative cells, a common stain and a rare one."""


@dataclass(frozen=True)
class Light:
    """How bright a tube is in each detector, as recorded."""

    names: list[str]
    whole: Array
    """(QUANTILES, detectors)"""
    rest: Array
    """(detectors,): the last of those, less what rises with the brightest detector: spillover or autofluorescence."""
    noise: Array

    @classmethod
    def of(cls, recording: Recording) -> Self | None:
        """None if there are too few events, or if the values are transformed, so that their ratios mean nothing."""
        if recording.n_events < FEWEST_EVENTS_TO_JUDGE:
            return None
        columns = {
            spelling(uncompensated_name(recording.channels[column].name)): column
            for column in named_stains(recording.channels)
        }
        rows = dict(zip(columns, recording.preview[list(columns.values())].astype(np.float64), strict=True))
        rows = {name: row for name, row in rows.items() if np.mean(np.abs(row) < 2**32) > 0.5 and np.nanstd(row)}
        values = np.array([*rows.values()], ndmin=2)
        values = values[:, (np.abs(values) < 2**32).all(axis=0)]
        if values.shape[1] < FEWEST_EVENTS_TO_JUDGE or not values.any(axis=1).all():
            return None
        backgrounds = list(map(Background.of, values))
        if not any(each.log_amplified for each in recording.channels) and transformed_top(list(values), backgrounds):
            return None
        whole = np.quantile(values, QUANTILES, axis=1)
        brightest = values[whole[-1].argmax()].clip(0)
        bright = (brightest >= np.quantile(brightest, QUANTILES[-1])) & (brightest > 0)
        slopes = np.median(values[:, bright] / brightest[bright], axis=1).clip(0) if bright.any() else 0 * whole[0]
        rest = np.quantile(values - np.outer(slopes, brightest), QUANTILES[-1], axis=1)
        return cls(list(rows), whole, rest, np.array([each.width for each in backgrounds]))

    def role_beside(self, stained: Mapping[str, Array], *, is_named: bool) -> str:
        """Empty for a stained sample. stained: by detector, `noise` and `whole` in those. is_named: as a control."""
        noise, _, common, rare = np.array([stained.get(name, np.zeros(4)) for name in self.names]).T
        low, own_common, own_rare = self.whole
        top, floor = own_rare.argmax(), BRIGHT * self.noise
        is_unstained = DIMMER * own_rare[top] < rare.max()
        is_judged = (rare > floor) & ((np.arange(len(rare)) != top) | is_unstained)
        lacks = (DIMMER * self.rest < rare)[is_judged]
        role = ("unstained" if is_unstained else "compensation") * bool(lacks.sum() > len(lacks) / 2)
        # Sorted cells lack most stains too. But all are bright, or they have a second stain that is no spillover.
        is_sorted = not is_unstained and BRIGHT * low[top] > own_rare[top]
        has_another = (common > floor) & (2 * own_common > common) & (DIMMER * self.rest > own_rare)
        # At a lower gain, the noise is dimmer too.
        has_other_gain = (DIMMER * self.noise < noise).all()
        is_clear = lacks.sum() >= FEWEST_LACKING and not (is_sorted or has_another.any() or has_other_gain)
        return role * bool(is_named or is_clear)


Lights = dict[str, Light | None]
"""By sample, for the tubes that have been measured. A caller that passes it on spares a second measurement."""


def is_named_as_control(name: str, recording: Recording) -> bool:
    names = [name, recording.path.stem, *(recording.keywords.get(key, "") for key in NAME_KEYWORDS)]
    return any(map(CONTROL_NAME.search, names))


def control_roles(lights: Mapping[str, Light], named: Mapping[str, bool]) -> dict[str, str]:
    """The tubes that look like controls, each with its role. Both are by sample; named: as a control."""

    def beside(stained: list[str], named: Mapping[str, bool]) -> dict[str, str]:
        found: dict[str, list[Array]] = {}
        for light in map(lights.__getitem__, stained):
            for detector, brightness in zip(light.names, np.vstack([light.noise, light.whole]).T, strict=True):
                found.setdefault(detector, []).append(brightness)
        usual = {detector: np.median(each, axis=0) for detector, each in found.items()}
        roles = {name: light.role_beside(usual, is_named=named[name]) for name, light in lights.items()}
        return {name: role for name, role in roles.items() if role and name != fullest}

    if len(lights) < 2:
        return {}
    # Controls may be the most and the brightest, so the search starts from the tube that has the most stains.
    fullest = max(lights, key=lambda name: np.log1p(lights[name].rest.clip(0)).mean())
    suspects = beside([fullest], dict.fromkeys(lights, True))
    roles = beside([name for name in lights if name not in suspects], named)
    # Where most tubes are dim and nothing else speaks for it, it is the bright ones that are odd.
    dim = [name for name, role in roles.items() if role == "unstained" and not named[name]]
    return {name: role for name, role in roles.items() if name not in dim or len(dim) <= len(lights) - len(roles)}


def look_like_controls(recordings: Mapping[str, Recording], seen: Lights | None = None) -> dict[str, str]:
    """Each one's role, by sample."""
    if len(recordings) < 2:
        return {}
    seen = {} if seen is None else seen
    unseen = [name for name in recordings if name not in seen]
    seen |= zip(unseen, map_threads(Light.of, map(recordings.__getitem__, unseen)), strict=True)
    lights = {name: light for name in recordings if (light := seen[name])}
    return control_roles(lights, {name: is_named_as_control(name, recordings[name]) for name in lights})


def guessed_roles(recordings: Mapping[str, Recording], seen: Lights | None = None) -> dict[str, str]:
    """By sample, for the tubes that are not to be trained on.

    Sorted cells can lack most stains too. So values alone make a tube only `test`, which keeps it in every total and
    contrast. A control must also be named as one, or lack the stains' names or the matrix that all the samples have.
    """

    def described(recording: Recording) -> list[bool]:
        stains, matrix = named_stains(recording.channels), spillover_in(recording)
        return [any(stain_label(recording.channels[each]) for each in stains), bool(matrix and not matrix.is_identity)]

    if not (roles := look_like_controls(recordings, seen)):
        return {}
    usual = np.all([described(each) for name, each in recordings.items() if name not in roles], axis=0)
    return {
        name: role
        if is_named_as_control(name, recordings[name]) or (usual > described(recordings[name])).any()
        else "test"
        for name, role in roles.items()
    }


def warn_of_controls(rows: Sequence[CytometryRow], recordings: Sequence[Recording], seen: Lights) -> None:
    """For those that count as samples, which they may be."""
    kept = {row.sample: each for row, each in zip(rows, recordings, strict=True) if not row.is_control}
    for name, role in look_like_controls(kept, seen).items():
        logger.warning('"%s" looks like a control tube. If it is one, give it the role `%s` in the sheet.', name, role)


def plan_for_control(
    recording: Recording, stained: Compensation, options: EventOptions, given: Spillover | None
) -> Compensation:
    """Controls are often recorded before there is a matrix, so one that has none takes that of the stained samples."""
    if options.compensate is False or given:
        return plan_compensation(recording, options, given)
    own, theirs = spillover_in(recording), stained.spillover
    insisting = options.model_copy(update={"compensate": True})
    if compensated_copies(recording) or (own and not own.is_identity):
        return plan_compensation(recording, insisting, None)
    if theirs and not theirs.is_identity and None not in locate(theirs, recording):
        return replace(plan_compensation(recording, insisting, theirs), lent=theirs.source)
    return plan_compensation(recording, options.model_copy(update={"compensate": None}), None)


def labelled_like(control: Preview, stained: Preview) -> Preview:
    """Controls seldom name their stains, so each detector takes the name that it has in a stained sample."""
    labels = {spelling(channel.name): channel.label for channel in stained.channels}
    channels = tuple(replace(each, label=labels.get(spelling(each.name), each.label)) for each in control.channels)
    return replace(control, compensation=replace(control.compensation, channels=channels))
