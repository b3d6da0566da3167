"""The user's own columns of a sheet, read as covariates, trends and factors."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

from rarecells.errors import InputError, suggest
from rarecells.io.sheets.subjects import Column, find_heading, one_spelling
from rarecells.io.text.number_table import MISSING
from rarecells.options.design import DesignOptions

QUANTITY = re.compile(r"(?P<before>[^\W\d][^\d.,+-]*)?(?P<number>[-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)(?P<after>[^\d.,]*)")
"""As in `0.5`, `10 mg` and `day 3`."""
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def quantity(label: str) -> re.Match[str] | None:
    return QUANTITY.fullmatch(unicodedata.normalize("NFKC", label).casefold().replace("−", "-"))


def as_numbers(labels: Column, heading: str, source: object) -> list[float]:
    """NaN where there is no label."""
    found: dict[str, re.Match[str]] = {}
    has_commas = any("," in label for label in labels if label)
    for label in filter(None, labels):
        if not (match := quantity(label)):
            raise InputError(
                f'{source}: "{label}" in the column "{heading}" is no number. Give each sample one, such as 0 for no '
                "dose. For groups that have no order, use only words."
            )
        if has_commas and THOUSANDS.fullmatch(match["number"]):
            raise InputError(
                f'{source}: "{label}" in the column "{heading}" could have thousands or decimals. Write all its '
                "numbers as 1500 or 1.5."
            )
        found[label] = match
    numbers = {label: float(match["number"].replace(",", ".")) for label, match in found.items()}
    if all(match["before"] and match["number"].startswith("-") for match in found.values()):
        # In "day-1" and "day-7" that is a hyphen.
        numbers = {label: -number for label, number in numbers.items()}
    units = {
        re.sub(r"(?<=\w\w)s$", "", re.sub(r"[\s_]", "", f"{match['before'] or ''}{match['after']}")): label
        for label, match in found.items()
        if numbers[label]
    }
    if len(units) > 1:
        first, second, *_ = units.values()
        raise InputError(f'{source}: "{first}" and "{second}" in the column "{heading}" differ in their unit. Use one.')
    return [numbers[label] if label else math.nan for label in labels]


def is_numeric(labels: Column) -> bool:
    """Whether a covariate is meant as a number. `site1` is a name."""
    matches = [quantity(label) for label in labels if label]
    return 2 * sum(bool(match and not match["before"]) for match in matches) > len(matches)


def read_variables(
    columns: Mapping[str, Column], options: DesignOptions, source: object
) -> dict[str, Column | Sequence[float]]:
    """Each sample's values, under names such as `covariate_age`, `trend_dose` and `factor_tissue`."""
    variables: dict[str, Column | Sequence[float]] = {}
    for key, name in options.variables:
        if (heading := find_heading(name, list(columns))) is None:
            raise InputError(f'{source} has no column "{name}" for `{key}`. {suggest(name, columns)}')
        labels = [None if (label or "").casefold() in MISSING else label for label in one_spelling(columns[heading])]
        is_number = key == "trends" or (key == "covariates" and is_numeric(labels))
        variables[f"{key[:-1]}_{heading}"] = as_numbers(labels, heading, source) if is_number else labels
    return variables
