# Written by docs/make_api.py, from the docstrings and the options.

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rarecells.flare.populations.model import Model as Model
from rarecells.flare.results.result import Result as Result

def run(
    samples: Path | str | Mapping[str, Any],
    *,
    design: pd.DataFrame | None = None,
    model: Model | Path | str | None = None,
    seed: int = 0,
    panel: Path | str | Sequence[Mapping[str, Any] | str] | None = None,
    markers: Sequence[str] | None = None,
    transform: Mapping[str, Any] | str | None = None,
    compensate: bool | Path | str | None = None,
    gate: Mapping[str, Sequence[float | None]] | None = None,
    within: str | None = None,
    clean: bool | None = None,
    viability: str | None = None,
    data_set: int | None = None,
    max_components: int = 100,
    max_rounds: int = 14,
    min_events: int = 10,
    subset_size: int = 100000,
    priors: Literal["learned", "paper"] = "learned",
    noise_widths: float = 8.0,
    max_iterations: int = 4,
    tolerance: float = 0.0001,
    group_components: bool = True,
    max_populations: int = 60,
    preset: Literal["paper"] | None = None,
    names: Path | str | None = None,
    phenotypes: Path | str | None = None,
    rare_fraction: float = 0.03,
    workspace: Path | str | None = None,
    gated_in: Sequence[str] | None = None,
    contrasts: Sequence[Sequence[str]] = [],
    trends: Sequence[str] = [],
    factors: Sequence[str] = [],
    covariates: Sequence[str] = [],
    subject_column: str | None = None,
) -> Result:
    """Train on the training samples, or take `model`, and assign every event of every sample.

    The result's tables are the workflow's. `preset="paper"` changes the defaults of the options that you do not pass.

    samples: A sample sheet; or by name, files or transformed events (AnnData, DataFrames or arrays).
        Of such events, every column is modelled unless `markers` or `panel` chooses some.
    design: Without a sheet, its other columns, such as `condition`, `mouse`, `batch` and `role`, indexed by sample.
    model: A model, or its `model.npz`, to apply instead of training.
    seed: Seeds every random draw.

    panel: A table with the columns `channel`, `marker` and `use`, or its rows. By default, a stored model's.
    markers: The channels to model, by `$PnS` or `$PnN`. By default, the panel's `type` markers, or else every
        stain. The dead-cell dye is never modelled.
    transform: By default, it follows the markers' values.
    compensate: `true`, `false`, or a CSV file of a spillover matrix. By default, each file's own matrix, if it
        has one.
    gate: Keep the events within `CHANNEL: [low, high]`, in compensated, untransformed units. `null` is no bound.
        By default a stored model's gate is used. Give `{}` for none.
    within: Analyse only the events in this gate of `workspace`, such as `CD3+/CD4`. By default a stored model's
        gate is used. Give `""` for none.
    clean: `false` keeps debris, doublets, dead cells and unstable flow. By default they are removed, unless a
        stored model was trained with them. The preset gives `False`.
    viability: The channel of the dead-cell dye. By default, one whose stain is named as such, or a stored
        model's.
    data_set: Which data set to read, from 1, in FCS files that hold several.
    max_components: The most Gaussian components in the model. With `max_rounds: 0`, their exact number.
    max_rounds: The most rounds in which components are added, split, merged or deleted. `0` keeps the first ones.
        The preset gives `0`.
    min_events: The fewest events, over all samples, that a new component or a zoom by signature needs.
    subset_size: The search for components uses about this many events, including the rare and the poorly fitted
        ones.
    priors: `learned` estimates from the data how samples differ, and allows for outliers. The preset gives
        `'paper'`.
    noise_widths: If an asinh cofactor is below this many times the median negative value, the model raises it to
        that. The preset gives `0.0`.
    max_iterations: The most updates of the final model, each of which uses every event. The preset gives `200`.
    tolerance: Stop once an update improves the fit by less than this, in log likelihood per event.
    group_components: `false` makes each component a population. The preset gives `False`.
    max_populations: The most populations. If there would be more, the closest are joined.
    preset: `paper` gives the published procedure and parameters.
    names: A table with the columns `population` and `name`. Populations that are given one name are merged.
    phenotypes: A table with the columns `name` and `signature`, which adds to the well-known phenotypes.
    rare_fraction: A population with at most this share of the events is `rare`.
    workspace: A FlowJo 10 workspace or a Gating-ML 2.0 file, whose gates are counted.
    gated_in: The samples that the gates were drawn on. In the others they follow the staining. By default, every
        sample that the workspace has gates for.
    contrasts: Pairs of conditions to compare, each as `[condition, reference]`.
    trends: Columns of numbers, such as a dose or a day, along which to look for a rise or fall.
    factors: Columns of groups, such as a tissue. Every two of its groups are compared.
    covariates: Columns that every comparison is adjusted for, such as age and sex.
    subject_column: The column of animals or donors. By default `subject`, or one such as `mouse` or `Patient ID`.
    """
