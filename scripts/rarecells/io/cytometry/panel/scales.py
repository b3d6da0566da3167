"""Choose each marker's scale from its values."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarecells.errors import InputError
from rarecells.io.cytometry.panel.masses import isotopes
from rarecells.io.cytometry.panel.previews import FEWEST_EVENTS_TO_JUDGE, Preview, pooled
from rarecells.kernels.background import Background
from rarecells.kernels.cells.blocks import map_threads
from rarecells.options.events import TransformOptions

logger = logging.getLogger(__name__)

COUNTS_COFACTOR, DIGITAL_COFACTOR = 5.0, 150.0
COUNTS_TOP, DIGITAL_TOP = 20_000.0, 262_144.0
WIDTHS_IN_A_COFACTOR = 5
NEAR_CUSTOM = 3.3
OTHER_SCALE = 10
"""Backgrounds this many times wider or narrower than the rest are in other units."""
LARGEST_LOGARITHM = 20
LINEAR_TAIL = 15
DISPLAY_TOPS = (256, 1024, 4096)


def cofactor_for(width: float) -> float:
    """One that keeps a background of this width in the linear part of asinh; the field's own where that is near."""
    wanted = WIDTHS_IN_A_COFACTOR * width
    near = (each for each in (COUNTS_COFACTOR, DIGITAL_COFACTOR) if 1 / NEAR_CUSTOM < wanted / each < NEAR_CUSTOM)
    return next(near, float(f"{wanted:.1g}"))


def are_counts(values: NDArray[np.float32]) -> bool:
    """Whole numbers, or a mass cytometer's randomised ones, whose zeros fill the range from -1 to 0."""
    return not (values % 1).any() or bool(values.min() >= -1 and np.mean(values < -0.9) > 0.01)


def transformed_top(markers: Sequence[NDArray[np.float32]], backgrounds: Sequence[Background]) -> int | None:
    """The top of the scale that the markers were transformed to, or None if they are linear."""
    tops, *ends = np.array([np.quantile(values, [0.9995, 0.995, 0.999]) for values in markers]).T
    # Once transformed, the brightest cells spread little more than the background does.
    top, tails = tops.max(), np.ptp(ends, axis=0) / [own.width for own in backgrounds]
    if top < LARGEST_LOGARITHM:
        return None if all(map(are_counts, markers)) or min(tails) > LINEAR_TAIL else LARGEST_LOGARITHM
    # On a display axis the background also lies well above zero.
    if np.median(tails) > 5 or np.median([np.mean(values < 0) for values in markers]) > 0.1:
        return None
    level = np.median([each.level for each in backgrounds])
    return next((each for each in DISPLAY_TOPS if each / 2 < top < 1.1 * each and level > each / 20), None)


@dataclass(frozen=True)
class Scales:
    """What the values say of the markers' scales."""

    backgrounds: Mapping[str, Background]
    """By marker, for those that have values other than zero."""
    transformed_top: int | None
    names_metals: bool
    """If so, the values count ions."""

    @classmethod
    def of(cls, previews: Sequence[Preview], markers: Sequence[str]) -> Self:
        """previews: of the markers alone."""
        rows = (row[np.abs(row) < 2**32] for row in pooled(previews))
        values = {marker: row for marker, row in zip(markers, rows, strict=True) if row.any()}
        backgrounds = {marker: Background.of(row) for marker, row in values.items()}
        is_linear = not values or any(channel.log_amplified for each in previews for channel in each.channels)
        top = None if is_linear else transformed_top(list(values.values()), list(backgrounds.values()))
        return cls(backgrounds, top, sum(bool(isotopes(each)) for each in previews[0].channels) > len(markers) / 2)

    @property
    def width(self) -> float:
        """Of the narrower backgrounds, because the fit raises a cofactor that is too low, and never lowers one."""
        usual, found = DIGITAL_COFACTOR / WIDTHS_IN_A_COFACTOR, self.backgrounds.values()
        widths = [each.width for each in found if not each.may_be_stain]
        # In gated or sorted cells every peak may be a stain's. A cofactor to match would hide the few that lack it.
        widths = widths or [min(each.width, each.below_zero or usual) for each in found] or [usual]
        return float(np.quantile(widths, 0.25, method="nearest"))

    def cofactor(self, marker: str = "") -> float:
        """The markers share one, but for those that are in other units."""
        if self.names_metals:
            return COUNTS_COFACTOR
        shared = cofactor_for(self.width)
        if not (own := self.backgrounds.get(marker)):
            return shared
        is_smaller = own.width < self.width / OTHER_SCALE and own.brightest < OTHER_SCALE * shared
        is_larger = own.width > self.width * OTHER_SCALE and own.reaches_zero
        return cofactor_for(own.width) if is_smaller or is_larger else shared

    def differs_from(self, other: Self) -> bool:
        """Staining moves some backgrounds. Other units move them all, and so does a transform."""
        pairs = [(own, other.backgrounds[name]) for name, own in self.backgrounds.items() if name in other.backgrounds]
        if self.transformed_top != other.transformed_top:
            moves = [abs(np.log(one.level / two.level)) for one, two in pairs]
            sides = [one.reaches_zero != two.reaches_zero for one, two in pairs]
            return bool(pairs) and (np.median(moves) > np.log(2.5) or all(sides))
        ratios = np.array([one.width / two.width for one, two in pairs if one.reaches_zero and two.reaches_zero])
        return len(ratios) > len(pairs) / 2 and bool(ratios.min() > OTHER_SCALE or ratios.max() < 1 / OTHER_SCALE)

    def __str__(self) -> str:
        if self.transformed_top:
            return f"already transformed, to a scale that ends by {self.transformed_top:,}"
        return f"linear, with a background about {float(f'{self.width:.2g}'):,g} wide"


def scale_conflict(previews: Sequence[Preview], markers: Sequence[str]) -> str:
    """Two samples that are on different scales, in words; empty if there are none."""
    judged = [each for each in previews if each.recording.n_events >= FEWEST_EVENTS_TO_JUDGE]
    found = map_threads(lambda each: (each.recording.path, Scales.of([each], markers)), judged * (len(judged) > 1))
    # The narrowest and the widest of each kind stand for the rest.
    found.sort(key=lambda each: each[1].width)
    ends = [{scales.transformed_top: (path, scales) for path, scales in order} for order in (found[::-1], found)]
    for (path, scales), (other_path, other) in combinations([*ends[0].values(), *ends[1].values()], 2):
        if scales.differs_from(other):
            return f"the values of {path} look {scales}, and those of {other_path} look {other}"
    return ""


def logicle_top(ranges: Sequence[float | None], cofactor: float) -> float:
    """The detectors' range, or else the customary one for such a background."""
    if cofactor == COUNTS_COFACTOR and not any(top and top < DIGITAL_TOP / 2 for top in ranges):
        return COUNTS_TOP
    top = max((top for top in ranges if top), default=DIGITAL_TOP * cofactor / DIGITAL_COFACTOR)
    return DIGITAL_TOP if 0.5 <= top / DIGITAL_TOP <= 2 else float(f"{top:.2g}")


def resolve_transform(
    given: TransformOptions | None, markers: Sequence[str], previews: Sequence[Preview]
) -> tuple[TransformOptions, float]:
    """`given` with nothing left open, and the cofactor of the channels that it does not name.

    previews: of the markers alone.
    """
    if given and (given.kind == "none" or given.top or isinstance(given.cofactor, float)):
        return given, given.cofactor if isinstance(given.cofactor, float) else DIGITAL_COFACTOR
    scales = Scales.of(previews, markers)
    named = given.cofactor if given and isinstance(given.cofactor, dict) else {}
    if given and named.keys() >= set(markers):
        return given, scales.cofactor()

    if conflict := scale_conflict(previews, markers):
        raise InputError(
            f"The samples are not on one scale: {conflict}. Export them alike, or if they are, set `transform` in full."
        )
    transform = given or TransformOptions.check("none" if scales.transformed_top else "asinh")
    chosen: dict[str, object] = {}
    if transform.kind == "logicle":
        ranges = [each.ceiling(index) for each in previews for index in range(len(markers))]
        chosen = {"top": logicle_top(ranges, scales.cofactor())}
    elif transform.kind == "asinh":
        cofactors = {marker: scales.cofactor(marker) for marker in markers} | named
        is_shared = not named and set(cofactors.values()) == {scales.cofactor()}
        chosen = {"cofactor": scales.cofactor() if is_shared else cofactors}
    details = "".join(f", {key} {value}" for key, value in chosen.items())
    logger.info("The markers' values look %s. Using the transform %s%s.", scales, transform.kind, details)
    return transform.model_copy(update=chosen), scales.cofactor()
