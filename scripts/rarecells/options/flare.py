"""Options of FLARE."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from rarecells.errors import suggest
from rarecells.options.base import Name, Options, PresetOptions, option
from rarecells.options.design import DesignOptions
from rarecells.options.events import EventOptions, Range, WorkspaceOptions
from rarecells.options.report import EventReportOptions

Level = Literal["low", "mid", "high"]
Signature = dict[str, Level | Range]


class FitOptions(PresetOptions):
    """The model, and how it is fitted."""

    max_components: int = option(
        100, "The most Gaussian components in the model. With `max_rounds: 0`, their exact number.", ge=1, le=2000
    )
    max_rounds: int = option(
        14,
        "The most rounds in which components are added, split, merged or deleted. `0` keeps the first ones.",
        paper=0,
        ge=0,
    )
    min_events: int = option(
        10, "The fewest events, over all samples, that a new component or a zoom by signature needs.", ge=2
    )
    subset_size: int = option(
        100_000,
        "The search for components uses about this many events, including the rare and the poorly fitted ones.",
        ge=1000,
    )
    priors: Literal["learned", "paper"] = option(
        "learned", "`learned` estimates from the data how samples differ, and allows for outliers.", paper="paper"
    )
    noise_widths: float = option(
        8.0,
        "If an asinh cofactor is below this many times the median negative value, the model raises it to that.",
        paper=0.0,
        ge=0,
    )
    max_iterations: int = option(
        4, "The most updates of the final model, each of which uses every event.", paper=200, ge=1
    )
    tolerance: float = option(
        1e-4, "Stop once an update improves the fit by less than this, in log likelihood per event.", ge=0
    )
    group_components: bool = option(True, "`false` makes each component a population.", paper=False)
    max_populations: int = option(60, "The most populations. If there would be more, the closest are joined.", ge=1)


class TableOptions(WorkspaceOptions, DesignOptions):
    """What the tables say about the populations."""

    names: Path | None = option(
        None, "A table with the columns `population` and `name`. Populations that are given one name are merged."
    )
    phenotypes: Path | None = option(
        None, "A table with the columns `name` and `signature`, which adds to the well-known phenotypes."
    )
    rare_fraction: float = option(0.03, "A population with at most this share of the events is `rare`.", gt=0, le=1)


class RegionOptions(Options):
    """Where to zoom. Give one of `signature`, `populations` and `increased_in`."""

    signature: Signature | str | None = option(
        None,
        "Channels in gating order, each `low`, `mid`, `high` or `[low, high]` in transformed units (`null`: no bound). "
        "Or a well-known name, such as `Treg`.",
        min_length=1,
    )
    populations: list[str] | None = option(None, "Populations of the parent, by name.", min_length=1)
    increased_in: str | None = option(None, "A condition: zoom into the parent's populations that rose in it.")

    @model_validator(mode="after")
    def has_one_region(self) -> Self:
        if sum(each is not None for each in (self.signature, self.populations, self.increased_in)) != 1:
            raise ValueError("a zoom takes exactly one of `signature`, `populations` and `increased_in`")
        return self


class ZoomOptions(RegionOptions):
    """One entry under `zoom:`."""

    parent: Name | None = option(None, "The zoom to look inside. By default, the whole analysis.")


class FlareOptions(EventOptions, FitOptions, TableOptions):
    """What the workflow and the Python API share."""


class FlareAnalysis(FlareOptions, EventReportOptions):
    """One entry under `flare:`."""

    samples: Path = option(..., "The sample sheet.")
    model: Path | None = option(None, "A stored `model.npz` to apply instead of training.")
    ranks: int = option(1, "MPI ranks. The result does not depend on their number.", ge=1)
    zoom: dict[Name, ZoomOptions] = option({}, "Regions to fit more finely, each under a name of your choice.")

    @model_validator(mode="after")
    def zooms_form_a_tree(self) -> Self:
        for name, zoom in self.zoom.items():
            if zoom.parent is not None and zoom.parent not in self.zoom:
                raise ValueError(
                    f'zoom "{name}" has the unknown parent "{zoom.parent}". {suggest(zoom.parent, self.zoom)[:-1]}'
                )
        for name in self.zoom:
            ancestor: str | None = name
            for _ in self.zoom:
                ancestor = ancestor and self.zoom[ancestor].parent
            if ancestor:
                raise ValueError(f'the parents of zoom "{name}" form a circle. One of them must have no `parent`')
        return self
