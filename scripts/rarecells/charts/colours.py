"""Colours that readers with any common colour blindness can tell apart. No figure relies on hue alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

INK, MUTED, RULE, COMMON = "#1c2530", "#5b6673", "#d9dee4", "#b4bcc6"
# Okabe and Ito's palette, without its yellow, which is faint on white.
VERMILION, BLUE, ORANGE = "#d55e00", "#0072b2", "#e69f00"
CATEGORIES = (VERMILION, BLUE, "#009e73", "#cc79a7", ORANGE, "#56b4e9", "#000000")
VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
HEAT = ("#cfd4da", "#f0b64a", "#d55e00", "#8c1d40", "#2b0a3d")
BLUES = ("#f2f6fa", "#9ecae1", "#3182bd", "#08306b")
GREYS = ("#d5dae0", "#8d97a3", "#39434f")
BLUE_TO_RED = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")


def category(number: int) -> str:
    return CATEGORIES[number % len(CATEGORIES)]


def apart_colours(centres: ArrayLike) -> list[str]:
    """A colour for each group, from their places (groups, 2). Each takes the one that was last used farthest away."""
    places, chosen = np.asarray(centres, float), np.zeros(0, np.intp)
    for place in places:
        nearest = np.full(len(CATEGORIES), np.inf)
        np.minimum.at(nearest, chosen, np.linalg.norm(places[: len(chosen)] - place, axis=1))
        chosen = np.append(chosen, nearest.argmax())
    return [CATEGORIES[each] for each in chosen]


def channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def shades_of(colour: str) -> tuple[str, ...]:
    """From light to dark."""
    own = np.array(channels(colour))
    return tuple(f"#{bytes(each.astype(np.uint8)).hex()}" for each in (0.65 * own + 0.35 * 255, own, 0.5 * own))


@dataclass(frozen=True)
class Ramp:
    """Colours for the values from `low` to `high`, which grow steadily lighter or darker."""

    label: str
    stops: tuple[str, ...]
    low: float = 0
    high: float = 1

    def pixels(self, values: ArrayLike) -> NDArray[np.uint8]:
        """(..., 4): red, green, blue and opacity. A missing value is clear."""
        numbers = np.asarray(values, float)
        knots = np.linspace(self.low, max(self.high, self.low + 1e-9), len(self.stops))
        parts = [np.interp(np.nan_to_num(numbers), knots, part) for part in np.transpose([*map(channels, self.stops)])]
        return np.stack([*parts, 255 * ~np.isnan(numbers)], axis=-1).round().astype(np.uint8)

    def colours(self, values: ArrayLike) -> list[str]:
        """In the order of the flattened values."""
        return [f"#{bytes(pixel[:3]).hex()}" if pixel[3] else "none" for pixel in self.pixels(values).reshape(-1, 4)]
